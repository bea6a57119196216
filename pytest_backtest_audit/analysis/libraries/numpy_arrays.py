"""numpy, and the array methods that pandas and polars share with it."""

from __future__ import annotations

import math
from functools import partial

from pytest_backtest_audit.analysis.facts import (
    ALL_ROWS,
    Cause,
    Facts,
    Kind,
    Rows,
    Taint,
    Trait,
    unknown_rows,
)
from pytest_backtest_audit.analysis.libraries.python import drawn_at_random, row_count
from pytest_backtest_audit.analysis.libraries.table import (
    Call,
    crosswise,
    function,
    item_getter,
    method,
    operation,
    prop,
    replace,
)
from pytest_backtest_audit.analysis.linear import LENGTH, ONE, THIS_ROW, WIDTH, ZERO, Linear, Role
from pytest_backtest_audit.analysis.merging import (
    blend,
    derived,
    either,
    informed,
    only_marks,
)
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    dates,
    learning,
    reducing,
    selection,
    storing,
    tables,
    timing,
    trades,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.inputs import new_input, use
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Items,
    Value,
    constant,
    facts_of,
    is_blank,
    is_none,
    members_of,
    number_of,
    unknown,
)

_OPERATORS = {
    "add": "+",
    "sub": "-",
    "subtract": "-",
    "mul": "*",
    "multiply": "*",
    "div": "/",
    "divide": "/",
    "truediv": "/",
    "floordiv": "//",
    "dot": "@",
    "matmul": "@",
    "inner": "@",
    "logical_and": "&",
    "logical_or": "|",
}
_TESTS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "==", "ne": "!="}


@function("numpy math torch")
def _elementwise(call: Call) -> Value:
    if "random" in call.path:
        return _simulated(call)
    held = constant(call.arg(0))
    if call.name == "sqrt" and isinstance(held, int | float) and held >= 0:
        return Const(math.sqrt(held))
    for value in call.args[:1]:
        use(facts_of(value)) if call.name not in ("sqrt", "power", "pow") else None
    inputs = call.inputs()
    return Data(
        derived(inputs, inputs.kind if inputs.kind in (Kind.SCORE, Kind.PVALUE) else Kind.PLAIN)
    )


@method(
    "normal standard_normal uniform integers choice random permutation shuffle lognormal standard_t",
    of="numpy",
)
def _simulated(call: Call) -> Value:
    """Random numbers are simulated market data if there are many, else a drawn parameter."""

    if call.name in ("permutation", "shuffle") and (dealt := _dealt(call)) is not None:
        return dealt
    if call.name in ("choice", "permutation", "shuffle") and call.inputs().reach:
        return Data(Facts(rows=unknown_rows()))
    many = call.name in ("normal", "standard_normal", "randn", "standard_t", "lognormal")
    if many and call.run.timeline is None:
        call.run.simulated = True
        return new_input(loaded=True)
    return drawn_at_random(call) or NONE


def _dealt(call: Call) -> Value | None:
    """Row numbers in a random order."""
    given = call.args[-1] if call.args else None
    facts, split = facts_of(given), tables.shuffled(call.run)
    if facts.kind is Kind.INDEX and facts.rows is not None:
        rows = facts.rows._replace(split=split)
    elif facts.rows is None and facts.number is not None and facts.number.weight(LENGTH):
        rows = Rows(ZERO, facts.number, split=split)
    else:
        return None
    order = Data(Facts(Kind.INDEX, rows=rows, number=THIS_ROW))
    if call.name == "shuffle" and isinstance(given, Data):
        replace(call.run, given, order)
    return order


@function("numpy torch", "array asarray asanyarray ascontiguousarray tensor from_numpy FloatTensor")
@function("numpy", "nan_to_num squeeze ravel reshape expand_dims round around float64 float32 copy")
@function("numpy", "atleast_1d atleast_2d floor ceil trunc transpose real")
@function("pandas", "to_numeric Index")
@function("statsmodels", "add_constant")
@method("copy astype to_numpy tolist to_list reshape flatten ravel squeeze item round to_frame")
@method("cast alias collect lazy clone to_pandas to_series numpy detach cpu to float unsqueeze")
@method("tz_localize tz_convert infer_objects convert_dtypes rename_axis droplevel swaplevel")
@method("drop_duplicates to_pydatetime to_timestamp view transpose select_dtypes contiguous")
def _same(call: Call) -> Value:
    listed = bool(call.args) and isinstance(call.args[0], Items)
    result = call.data.map(partial(tables.windows_as_rows, call.run) if listed else lambda f: f)
    result.maker = call.data.maker
    return result


@prop("values T array vbt signals str cat data_vars")
def _same_attribute(run: Run, data: Data, name: str) -> Value:
    use(data.facts)
    return data


@prop("shape")
def _shape(run: Run, data: Data, name: str) -> Value:
    return Items([Data(row_count(data.facts)), Data(Facts(number=Linear.of(WIDTH)))])


@prop("size height empty ndim dtype dtypes")
def _size(run: Run, data: Data, name: str) -> Value | None:
    if name == "size" and data.facts.rows is None:
        return None
    return Data(row_count(data.facts)) if name in ("size", "height") else unknown()


@function("numpy", "zeros ones empty full zeros_like ones_like empty_like full_like")
def _blank(call: Call) -> Value:
    if call.name.endswith("_like"):
        return Data(Facts(rows=call.data.facts.rows))
    first = next(iter(members_of(call.arg(0, "shape"))), None)
    length = number_of(first)
    timed = length is not None and (length.has(Role.LENGTH) or length.has(Role.CLOCK))
    unsure = (
        length is not None and length.terms and not length.weight(WIDTH) and call.name != "ones"
    )
    return Data(Facts(rows=ALL_ROWS if timed or unsure else None))


@function("numpy", "arange linspace logspace geomspace")
def _range(call: Call) -> Value:
    numbers = [number_of(value) for value in call.args[:2]]
    if call.name == "arange" and numbers and (stop := numbers[-1]) is not None and stop.terms:
        first = numbers[0] if len(numbers) > 1 and numbers[0] is not None else Linear(0)
        rows = ALL_ROWS._replace(first=first, stop=stop)
        return Data(Facts(Kind.INDEX, rows=rows, number=THIS_ROW, sparse=len(call.args) > 2))
    return Items([unknown(), unknown()], more=True)


@operation(" ".join(_OPERATORS))
def _arithmetic(call: Call) -> Value | None:
    other = call.arg(1, "other")
    if other is None:
        return None
    return arithmetic.binary(call.run, _OPERATORS[call.name], call.data, _array(other))


def _array(value: Value) -> Value:
    return value if isinstance(value, Const | Data) else tables.as_data(value)


@function("numpy", "einsum")
def _einsum(call: Call) -> Value | None:
    return arithmetic.binary(call.run, "@", *call.args[1:]) if len(call.args) == 3 else None


@method(" ".join(_TESTS))
def _comparison(call: Call) -> Value:
    return comparison.compare(call.run, _TESTS[call.name], call.data, call.arg(1, "other") or NONE)


@operation("abs absolute fabs", "numpy builtins math")
def _absolute(call: Call) -> Value:
    held = constant(call.arg(0))
    return Const(abs(held)) if isinstance(held, int | float) else call.each(arithmetic.absolute)


@operation("sign tanh", "numpy math")
def _sign(call: Call) -> Value:
    def sign(facts: Facts) -> Facts:
        trait = Trait.DIRECTION if facts.kind is Kind.RETURN else None
        return comparison.as_signal(call.run, derived(facts))._replace(trait=trait)

    return call.each(sign)


@operation("log log1p log10 log2 exp expm1", "numpy math")
def _logarithm(call: Call) -> Value:
    def convert(facts: Facts) -> Facts:
        use(facts)
        facts = facts._replace(raw=None, number=None)
        if facts.kind is Kind.PNL and call.name.startswith("exp"):
            trades.report(call.run, facts, compounding=True)
        if facts.earns and call.name in ("log", "exp"):
            return facts._replace(kind=Kind.RATIO if call.name == "exp" else Kind.RETURN)
        return facts

    return call.each(convert)


@operation("clip")
def _clip(call: Call) -> Value:
    bounds = call.inputs(1)
    limits = [constant(v) for v in call.values[1:]]

    floor = call.arg(1, "lower", "a_min", "min", "lower_bound")
    one_sided = is_none(call.arg(2, "upper", "a_max", "max", "upper_bound"))

    def clip(facts: Facts) -> Facts:
        facts = trades.floored(call.run, facts, floor) if one_sided else facts
        if facts.kind is Kind.RETURN and not bounds.reach and 0 not in limits:
            return informed(facts, bounds)
        sized = len(limits) == 2 and all(isinstance(n, int | float) and abs(n) <= 5 for n in limits)
        kind = facts.kind if facts.kind not in (Kind.RETURN, Kind.RATIO) else Kind.PLAIN
        return blend(facts, bounds, Kind.POSITION if sized and kind is Kind.PLAIN else kind)

    return call.data.map(clip)


@function("numpy", "minimum maximum fmin fmax")
@function("polars", "min_horizontal max_horizontal")
def _extreme(call: Call) -> Value:
    if "max" in call.name and len(call.args) == 2:
        capped = trades.floored(call.run, call.data.facts, call.args[1])
        if capped is not call.data.facts:
            return Data(capped)
    return arithmetic.extreme(call.run, "min" if "min" in call.name else "max", call.args)


def chosen_by(run: Run, condition: Value, chosen: Value, other: Value) -> Value:
    """`chosen` where the condition holds, else `other`."""
    mask = facts_of(condition)
    chosen, other = _array(chosen), _array(other)
    if mask.kind is Kind.POSITION and (held := trades.gated(run, mask, chosen, other)):
        return held
    old = tables.as_data(other)
    if (
        capped := trades.floored(run, old.facts, chosen)
    ) is not old.facts and mask.trait is Trait.DIRECTION:
        return Data(capped)
    if isinstance(chosen, Data) and len(chosen.slots) > 1:
        return chosen.map(lambda facts: informed(facts, dates.without_condition(mask)))
    new, before = (
        arithmetic.settled(f) if f.is_setting else f for f in (facts_of(chosen), old.facts)
    )
    if is_blank(other) and not is_blank(chosen) and dates.condition_on(mask):
        mask, chosen, new, before = dates.inverted(mask), other, before, new
    if all(isinstance(value, Const) for value in (chosen, other)) or (new.kind, before.kind) == (
        Kind.PLAIN,
        Kind.POSITION,
    ):
        new = new._replace(kind=Kind.POSITION)
    merged = either(before, storing.under_mask(run, before, new, mask, chosen))
    rows = blend(blend(new, before), mask).rows
    if mask.trait is Trait.DIRECTION and isinstance(chosen, Const):
        merged = merged._replace(trait=mask.trait)
    return Data(merged._replace(rows=rows, raw=None, number=None, bar=mask.bar or merged.bar))


@function("numpy", "where")
def _where(call: Call) -> Value:
    return chosen_by(call.run, *call.args) if len(call.args) == 3 else _nonzero(call, wrapped=True)


@operation("flatnonzero nonzero argwhere")
def _nonzero(call: Call, wrapped: bool = False) -> Value:
    facts = call.data.facts
    rows = facts.rows
    where = derived(facts, Kind.INDEX if rows is not None else Kind.NAME)
    if rows is not None:
        where = where._replace(number=THIS_ROW - rows.first, sparse=not facts.reach)
    return Items([Data(where)]) if wrapped or call.name == "nonzero" else Data(where)


@function("numpy", "select")
def _select(call: Call) -> Value:
    result = call.arg(2, "default") or Const(0)
    conditions, choices = members_of(call.arg(0, "condlist")), members_of(call.arg(1, "choicelist"))
    for condition, choice in zip(conditions, choices, strict=False):
        result = chosen_by(call.run, condition, choice, result)
    return result


@method("where mask")
def _keep_where(call: Call) -> Value | None:
    condition, other = call.arg(1, "cond"), call.arg(2, "other") or Const(math.nan)
    if condition is None:
        return None
    if not isinstance(condition, Data):
        condition = call.run.call(condition, [call.data])
    pair = (call.data, other) if call.name == "where" else (other, call.data)
    return chosen_by(call.run, condition, *pair)


@operation("isna isnull isnan notna notnull isfinite isinf", "numpy pandas math")
@method("is_null is_not_null is_nan is_not_nan is_finite")
def _presence(call: Call) -> Value:
    present = "not" in call.name or "finite" in call.name
    data = call.data
    facts = data.facts if data.facts.rows else facts_of(data)
    use(facts)
    departure = isinstance(data.name, str) and vocabulary.is_departure(data.name)
    if facts.trait is Trait.DELISTED or (departure and facts.rows is not None):
        listing = Trait.DELISTED if present else Trait.LISTED
        return Data(Facts(Kind.POSITION, rows=facts.rows, trait=listing))
    last = tuple([m._replace(taint=Taint.FINAL_RANK) for m in facts.marked(Taint.LAST_ROW)])
    # Where a mark is set only on some rows, having one is the signal.
    reach = tuple([r for r in facts.reach if r.cause is Cause.WINDOW])
    trait = Trait.PRESENT if present else Trait.MISSING
    return Data(Facts(Kind.PRESENCE, reach, last, facts.rows, facts.roots, trait=trait))


@operation("mean nanmean average std nanstd var nanvar median nanmedian sum nansum prod nanprod")
@operation("min max nanmin nanmax amin amax ptp any all")
@method("product skew kurt kurtosis sem mad count nunique n_unique mode describe value_counts")
def _statistic(call: Call) -> Value:
    return reduced(call, crosswise(call, 1))


@operation("quantile nanquantile percentile nanpercentile")
def _quantile(call: Call) -> Value:
    return reduced(call, crosswise(call, 2))


def reduced(call: Call, across: bool) -> Value:
    run, data = call.run, call.data
    listed = (
        call.args
        and isinstance(call.args[0], Items)
        and call.args[0].contents.presence.rows is None
    )
    if listed and call.name in reducing.EXTREMES and not facts_of(data).marked(Taint.SCORE):
        return arithmetic.extreme(run, call.name[-3:], list(members_of(call.args[0])))
    if across or listed:
        if call.name in reducing.EXTREMES and len(data.slots) > 1 and not data.facts.reach:
            return arithmetic.extreme(run, call.name[-3:], [Data(f) for f in data.columns.values()])
        return Data(reducing.across(run, facts_of(data), call.name))
    return call.each(lambda facts: reducing.statistic(run, facts, call.name))


@operation("cov corr corrcoef corrwith autocorr histogram")
@function("numpy", "norm svd eig eigh")
def _joint_statistic(call: Call) -> Value:
    inputs = call.inputs()
    use(call.data.facts)
    if crosswise(call):
        return Data(reducing.across(call.run, derived(inputs), call.name))
    kind = Kind.RETURN if timing.lead(inputs) or call.name != "cov" else Kind.PLAIN
    return Data(reducing.statistic(call.run, derived(inputs, kind), call.name))


@function("numpy", "polyfit lstsq")
@function("scipy", "linregress lstsq theilslopes")
def _regression(call: Call) -> Value:
    x, y = facts_of(call.arg(0, "x")), facts_of(call.arg(1, "y"))
    return Data(learning.regression(call.run, x, y))


@operation("argmax argmin nanargmax nanargmin")
@method("idxmax idxmin arg_max arg_min")
def _best(call: Call) -> Value:
    facts = facts_of(call.data)
    if facts.rows is None:
        return Data(selection.winner(call.run, facts))
    if crosswise(call, 1) or facts.grouping is not None:
        return Data(derived(facts, Kind.POSITION)._replace(grouping=None))
    found = reducing.over_time(call.run, derived(facts), call.name if facts.quotes else "argmax")
    kind = Kind.DATE if call.name.startswith("idx") else Kind.INDEX
    offset = Linear.fresh("several") + (facts.rows.first if kind is Kind.DATE else 0)
    return Data(Facts(kind, marks=found.marks, number=offset))


@operation("argsort")
@function("numpy", "sort")
@function("scipy", "rankdata")
def _order(call: Call) -> Value:
    facts = facts_of(call.data)
    if facts.rows is None:
        return Data(derived(selection.rank(call.run, facts), Kind.NAME))
    if facts.kind is Kind.DATE:
        return call.data
    if crosswise(call, 1) or call.option(None, "axis") == -1:
        return Data(derived(facts))
    ranks = reducing.ranked(call.run, facts, call.name)
    return Data(
        ranks
        if call.name == "rankdata" or not facts.rows.moving
        else derived(ranks)._replace(rows=unknown_rows())
    )


@operation("unique")
def _unique(call: Call) -> Value:
    facts = call.data.facts
    if facts.kind in (Kind.DATE, Kind.NAME):
        return call.data
    return Data(Facts(Kind.NAME, marks=only_marks(facts, *selection.INHERITED).marks))


@operation("cumsum nancumsum cumprod nancumprod")
@method("cummax cummin cum_sum cum_prod cum_max cum_min cum_count cumcount")
@function("numpy", "accumulate")
def _running(call: Call) -> Value:
    how = "prod" if "prod" in call.name else "sum" if "sum" in call.name else "max"
    if "count" in call.name:
        return Data(Facts(rows=call.data.facts.rows))
    return call.each(lambda facts: reducing.accumulate(call.run, facts, how))


@function("numpy", "diff ediff1d")
def _difference(call: Call) -> Value:
    padded = "prepend" in call.kwargs or "to_begin" in call.kwargs

    def difference(facts: Facts) -> Facts:
        changes = arithmetic.change(call.run, facts, ONE, relative=False)
        if not padded and ("append" in call.kwargs or "to_end" in call.kwargs):
            return timing.shift(call.run, changes, Linear(-1))
        rows = changes.rows
        return (
            changes
            if padded or rows is None
            else changes._replace(rows=rows._replace(first=rows.first + 1))
        )

    return call.each(difference)


@function("numpy", "roll")
def _roll(call: Call) -> Value:
    if crosswise(call, 2):
        return call.data
    return call.each(lambda facts: timing.shift(call.run, facts, call.size(1, "shift")))


@function("numpy", "flip flipud")
@method("reverse")
def _flip(call: Call) -> Value:
    return call.data if crosswise(call, 1) else call.each(partial(timing.turned, call.run))


@function("numpy", "gradient")
def _gradient(call: Call) -> Value:
    return call.each(lambda facts: timing.read_ahead(call.run, facts, ONE, Cause.WINDOW))


@function("numpy scipy", "convolve fftconvolve")
def _convolve(call: Call) -> Value:
    mode = call.option(2, "mode")
    if mode == "valid" and (rows := call.data.facts.rows) is not None:
        lost = Linear.fresh("the kernel's length")
        return Data(derived(call.data.facts)._replace(rows=rows._replace(first=rows.first + lost)))
    if mode != "same":
        return Data(derived(call.data.facts)._replace(rows=unknown_rows(), reach=()))
    return call.each(lambda f: timing.windowed(call.run, f, Linear.fresh("window"), centred=True))


@function("numpy", "sliding_window_view")
def _sliding(call: Call) -> Value:
    size = call.size(1, "window_shape")

    def windows(facts: Facts) -> Facts:
        rows = facts.rows and facts.rows._replace(first=facts.rows.first + size - 1)
        return derived(facts)._replace(rows=rows)

    return call.each(windows)


@function("numpy", "interp")
def _interpolate(call: Call) -> Value:
    known = facts_of(call.arg(2, "fp"))
    label = "origin: interpolation leans on the next known value"
    between = timing.hindsight(call.run, derived(known), Taint.BACKFILL, label)
    return Data(blend(between, facts_of(call.arg(0, "x"))))


@function("numpy", "concatenate vstack append hstack insert pad")
def _concatenate(call: Call) -> Value:
    parts = list(call.args[:2] if call.name == "append" else members_of(call.arg(0)))
    if crosswise(call) or (call.name == "hstack" and not _pads_one(parts)):
        return _column_stack(call)
    if call.name == "pad":
        before, *after = [constant(width) for width in members_of(call.arg(1, "pad_width"))] or [1]
        if after and 0 in (before, after[0]):
            return end_to_end(call.run, [call.data, NONE] if before == 0 else [NONE, call.data])
    if call.name in ("insert", "pad"):
        return _unplaced(call.data)
    return end_to_end(call.run, parts)


def _pads_one(parts: list[Value]) -> bool:
    return len(parts) == 2 and sum(bool(facts_of(part).reach) for part in parts) == 1


@item_getter("numpy.r_")
def _row_wise(run: Run, key: Value) -> Value:
    return end_to_end(run, list(members_of(key)))


def end_to_end(run: Run, parts: list[Value]) -> Data:
    arrays = [tables.as_data(part) for part in parts]
    timed = [array for array in arrays if array.facts.rows is not None and array.facts.reach]
    if len(timed) != 1 or len(arrays) > 2:
        return tables.stacked(arrays)
    rows = timed[0].facts.rows
    if len(arrays) == 1 or rows is None:
        return timed[0]
    # Padding one end of a shortened array moves it to the other end of the rows.
    padded_first = arrays[0] is not timed[0]
    bars = ALL_ROWS.stop - rows.stop if padded_first else rows.first * -1
    if bars.sign is None or bars.has(Role.LENGTH):
        return _unplaced(timed[0])
    return timed[0].map(lambda facts: timing.shift(run, facts._replace(rows=ALL_ROWS), bars))


def _unplaced(array: Data) -> Data:
    if array.facts.rows is not None and array.facts.rows.moving:
        return array
    return array.map(
        lambda facts: timing.retimed(facts, lambda t: t + Linear.fresh("k", Role.UNKNOWN))
    )


@function("numpy", "column_stack stack dstack")
def _column_stack(call: Call) -> Value:
    listed = call.arg(0)
    if isinstance(listed, Items) and not listed.contents.more:
        return tables.from_columns(enumerate(listed.contents.items))
    return call.data.map(partial(tables.windows_as_rows, call.run))


@function("numpy", "digitize")
@function("pandas", "cut")
def _bins(call: Call) -> Value:
    edges = call.arg(1, "bins")
    if isinstance(constant(edges), int):
        return call.each(lambda facts: reducing.ranked(call.run, facts, "cut", Kind.POSITION))
    return Data(derived(call.inputs(), Kind.POSITION))


@function("numpy", "fft rfft")
def _spectrum(call: Call) -> Value:
    label = "origin: a Fourier transform mixes every row into every other"
    return call.each(lambda f: timing.hindsight(call.run, derived(f), Taint.SMOOTHED, label))
