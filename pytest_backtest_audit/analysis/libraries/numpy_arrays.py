"""numpy, and the array methods that pandas and polars share with it."""

from __future__ import annotations

import math
from functools import partial

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import (
    END,
    LENGTH,
    THIS_ROW,
    WIDTH,
    ZERO,
    Linear,
    Role,
)
from pytest_backtest_audit.analysis.domains.merging import (
    blend,
    blend_all,
    derived,
    either,
    informed,
    only_marks,
)
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Rows, unknown_rows
from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.libraries.python import row_count
from pytest_backtest_audit.analysis.libraries.standard_library import drawn_at_random
from pytest_backtest_audit.analysis.libraries.table import (
    Call,
    function,
    method,
    operation,
    prop,
    replace,
)
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    dates,
    storing,
    tables,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.inputs import new_input, use
from pytest_backtest_audit.analysis.recognise import selection, trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Items,
    Value,
    constant,
    facts_of,
    influenced,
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
def _elementwise(call: Call) -> Value | None:
    if "random" in call.path:
        return _simulated(call)
    held = constant(call.arg(0))
    if call.name == "sqrt" and isinstance(held, (int, float)) and held >= 0:
        return Const(math.sqrt(held))
    if call.name not in ("sqrt", "power", "pow"):
        use(facts_of(call.arg(0)))
    inputs = call.inputs()
    return Data(
        derived(inputs, inputs.kind if inputs.kind in (Kind.SCORE, Kind.PVALUE) else Kind.PLAIN)
    )


@method("normal standard_normal standard_t lognormal uniform integers random", of="numpy")
@method("choice permutation shuffle dirichlet rand randn randint binomial poisson", of="numpy")
def _simulated(call: Call) -> Value:
    """Random numbers are simulated market data if there are many, else a drawn parameter."""
    ledger = call.run.ledger
    reorders = call.name in ("permutation", "shuffle") or call.inputs().reach
    if reorders and ledger.searched and call.run.repeating and call.run.timeline is None:
        ledger.resamples = True
    if call.name in ("permutation", "shuffle") and (dealt := _dealt(call)) is not None:
        return dealt
    if call.name in ("choice", "permutation", "shuffle") and call.inputs().reach:
        return Data(Facts(rows=unknown_rows()))
    many = call.name in ("normal", "standard_normal", "randn", "standard_t", "lognormal")
    if many and call.run.timeline is None:
        call.run.ledger.makes_up_data = True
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
    return tables.noting_layers(call.args[0], result) if listed else result


@method("transpose", first=True)
def _transpose(call: Call) -> Value | None:
    is_table = isinstance(call.args[0], Data) and len(call.values) == 1
    return _transposed(call.run, call.data, call.name) if is_table else None


@prop("T")
def _transposed(run: Run, data: Data, name: str) -> Value:
    use(data.facts)
    result = data.map(lambda facts: facts)
    result.maker = {"": tables.TRANSPOSED, tables.TRANSPOSED: ""}.get(data.maker, data.maker)
    return result


@prop("values array vbt signals str cat data_vars")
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
    trait = Trait.FULL_LENGTH if length == END else None
    return Data(Facts(rows=ALL_ROWS if timed or unsure else None, trait=trait))


@function("numpy", "arange linspace logspace geomspace")
def _range(call: Call) -> Value:
    numbers = [number_of(value) for value in call.args[:2]]
    if call.name == "arange" and numbers and (stop := numbers[-1]) is not None and stop.terms:
        first = numbers[0] if len(numbers) > 1 and numbers[0] is not None else Linear(0)
        rows = ALL_ROWS._replace(first=first, stop=stop)
        return Data(Facts(Kind.INDEX, rows=rows, number=THIS_ROW, sparse=len(call.args) > 2))
    measured = only_marks(blend_all(map(facts_of, call.args[:2])), Taint.STATISTIC)
    return Items([influenced(unknown(), measured) for _ in range(2)], more=True)


@operation(" ".join(_OPERATORS))
def _arithmetic(call: Call) -> Value | None:
    other = call.arg(1, "other")
    if other is None:
        return None
    return arithmetic.binary(call.run, _OPERATORS[call.name], call.data, _array(other))


def _array(value: Value) -> Value:
    return value if isinstance(value, (Const, Data)) else tables.as_data(value)


@function("numpy", "einsum")
def _einsum(call: Call) -> Value | None:
    return arithmetic.binary(call.run, "@", *call.args[1:]) if len(call.args) == 3 else None


@operation(" ".join(_TESTS), "operator")
def _comparison(call: Call) -> Value:
    return comparison.compare(call.run, _TESTS[call.name], call.data, call.arg(1, "other") or NONE)


@operation("abs absolute fabs", "numpy builtins math")
def _absolute(call: Call) -> Value:
    held = constant(call.arg(0))
    return Const(abs(held)) if isinstance(held, (int, float)) else call.each(arithmetic.absolute)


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
        is_count = facts.number and not facts.reach and facts.number.nominal > 2
        facts = facts._replace(raw=None, number=None)
        if call.name == "log" and is_count and call.run.ledger.searched:
            # The best of n trials gains about the root of 2 log n by luck.
            return selection.counting_trials(call.run, facts)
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
        if facts.kind is Kind.INDEX:
            return facts  # it is only kept from running off an end
        facts = trades.floored(call.run, facts, floor) if one_sided else facts
        if facts.kind is Kind.RETURN and not bounds.reach and 0 not in limits:
            return informed(facts, bounds)
        sized = len(limits) == 2 and all(
            isinstance(n, (int, float)) and abs(n) <= 5 for n in limits
        )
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
    elif is_blank(other) and mask.rows and not (mask.reach or mask.marks or mask.selects):
        merged = merged._replace(trait=Trait.SOME_HOURS)
    return Data(merged._replace(rows=rows, raw=None, number=None, bar=mask.bar or merged.bar))


@function("numpy", "where")
def _where(call: Call) -> Value:
    return (
        chosen_by(call.run, *call.args)
        if len(call.args) == 3
        else Items([_positions(call.data.facts)])
    )


@operation("flatnonzero nonzero argwhere")
def _nonzero(call: Call) -> Value:
    found = _positions(call.data.facts)
    return Items([found]) if call.name == "nonzero" else found


def _positions(mask: Facts) -> Data:
    if mask.rows is None:
        return Data(derived(mask, Kind.NAME))
    where = derived(mask, Kind.INDEX)
    return Data(where._replace(number=THIS_ROW - mask.rows.first, sparse=not mask.reach))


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
    history = frozenset() if facts.kind is Kind.FORECAST else facts.roots
    return Data(Facts(Kind.PRESENCE, reach, last, facts.rows, history, trait=trait))
