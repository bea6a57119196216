"""numpy: running totals, filters, and moving rows by cutting and padding."""

from __future__ import annotations

from functools import partial

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import ONE, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import blend, derived
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, unknown_rows
from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.libraries.table import (
    Call,
    crosswise,
    function,
    item_getter,
    method,
    operation,
)
from pytest_backtest_audit.analysis.operations import arithmetic, reducing, tables, timing
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Data,
    Items,
    Value,
    constant,
    facts_of,
    members_of,
)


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
    bars = call.size(1, "shift")
    if bars.terms and call.run.repeating and call.run.timeline is None:
        # Turned by one amount after another, it is a null for a permutation test.
        return Data(Facts(rows=unknown_rows()))
    return call.each(lambda facts: timing.shift(call.run, facts, bars, stated=True))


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
    if mode in (None, "full") and (rows := call.data.facts.rows) is not None:
        longer = rows._replace(stop=rows.stop + Linear.fresh("the kernel's length"))
        return Data(derived(call.data.facts)._replace(rows=longer))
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
def _concatenate(call: Call) -> Value | None:
    parts = list(call.args[:2] if call.name == "append" else members_of(call.arg(0)))
    if crosswise(call) or (call.name == "hstack" and not _pads_one(parts)):
        return _column_stack(call)
    if call.name == "pad":
        before, *after = [constant(width) for width in members_of(call.arg(1, "pad_width"))] or [1]
        if after and 0 in (before, after[0]):
            return end_to_end(call.run, [call.data, NONE] if before == 0 else [NONE, call.data])
    if call.name == "insert" and call.data.facts.rows is None:
        return Data(call.inputs())
    if call.name in ("insert", "pad"):
        return _unplaced(call.data)
    if call.name == "vstack" and len({facts_of(part).rows for part in parts}) == 1:
        return tables.noting_layers(call.arg(0), tables.stacked(list(map(tables.as_data, parts))))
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
    if array.facts.rows is None or array.facts.rows.moving:
        return array
    return array.map(
        lambda facts: timing.retimed(facts, lambda t: t + Linear.fresh("k", Role.UNKNOWN))
    )


@function("numpy", "column_stack stack dstack")
def _column_stack(call: Call) -> Value:
    listed = call.arg(0)
    if isinstance(listed, Items) and not listed.contents.more:
        array = tables.from_columns(enumerate(listed.contents.items))
    else:
        array = call.data.map(partial(tables.windows_as_rows, call.run))
    return tables.noting_layers(listed, array) if call.name == "stack" else array


@function("numpy", "fft rfft")
def _spectrum(call: Call) -> Value:
    label = "origin: a Fourier transform mixes every row into every other"
    return call.each(lambda f: timing.hindsight(call.run, derived(f), Taint.SMOOTHED, label))
