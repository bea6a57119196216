"""pandas: shifting, differencing and filling through time."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import (
    derived,
    hedged,
    informed,
    unsigned,
    with_marks,
)
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.libraries.table import Call, crosswise, function, method
from pytest_backtest_audit.analysis.operations import arithmetic, reducing, timing
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Value, facts_of, is_none, text_of


@method("shift fshift bshift tshift")
def _shift(call: Call) -> Value:
    if crosswise(call):
        return call.data
    bars = call.size(1, "periods", "n") * (-1 if call.name == "bshift" else 1)
    bars = timing.as_size(call.run, timing.least(call.run, bars))
    if "freq" in call.kwargs and bars.sign != -1:
        bars = Linear.fresh("k")
    return _by_row(call, lambda facts: timing.shift(call.run, facts, bars, stated=True))


def _by_row(call: Call, change: Callable[[Facts], Facts]) -> Data:
    """Groups give a plain series back. Inside `apply`, it is still one group's rows."""
    result = call.each(change)
    if call.data.maker != "groups":
        return result
    return result.map(lambda facts: facts._replace(grouping=None))


@method("pct_change diff")
def _change(call: Call) -> Value:
    bars = timing.as_size(call.run, call.size(1, "periods", "n"))
    relative = call.name == "pct_change"
    if crosswise(call):
        return Data(derived(facts_of(call.data)))
    return _by_row(call, lambda f: arithmetic.change(call.run, f, bars, relative=relative))


def filled(run: Run, facts: Facts, how: object) -> Facts:
    forward = how in ("ffill", "pad", "forward", "forward_fill")
    backward = how in ("bfill", "backfill", "backward", "backward_fill", "nearest")
    if not (forward or backward or how == "interpolate"):
        return facts
    if forward is (facts.backwards is None) and how != "interpolate":
        return facts._replace(filled=True)
    if facts.kind in (Kind.NAME, Kind.DATE):
        return facts
    label = "origin: gaps are filled from later rows"
    # After a forward fill or a window, only the first rows can still be empty.
    return timing.hindsight(
        run, facts, Taint.WARM_UP_FILL if facts.filled else Taint.BACKFILL, label
    )


@method("ffill pad bfill backfill forward_fill backward_fill interpolate")
def _fill(call: Call) -> Value:
    how = call.option(None, "method") if call.name == "interpolate" else None
    if crosswise(call):
        return call.data
    limited = not is_none(call.arg(None, "limit")) and not call.data.facts.filled
    if call.name.startswith("b") and limited:
        bars = call.size(None, "limit")
        return call.each(lambda f: informed(f, timing.shift(call.run, f, bars * -1, Cause.WINDOW)))
    return _by_row(
        call, lambda f: filled(call.run, f, how if how in ("pad", "ffill") else call.name)
    )


@method("fillna fill_null fill_nan replace combine_first")
def _fill_with(call: Call) -> Value:
    how = call.option(None, "method", "strategy")
    filler = call.arg(2 if call.name == "replace" else 1, "value", "other")
    given = facts_of(filler)
    if how in ("mean", "max", "min"):
        return call.each(
            lambda f: with_marks(f, *reducing.statistic(call.run, derived(f), how).marks)
        )
    if how is not None:
        return _by_row(call, lambda facts: filled(call.run, facts, how))

    def fill(facts: Facts, name: Hashable) -> Facts:
        by = filler.slots.get(name, filler.facts) if isinstance(filler, Data) else given
        facts = unsigned(facts) if call.name == "replace" else facts
        if by.is_setting or facts.kind is Kind.DATE:
            return facts
        if by.trait is Trait.FIRST_VALUE:
            return timing.hindsight(
                call.run, facts, Taint.BACKFILL, "origin: gaps get the first value that comes later"
            )
        if facts.filled:
            by = hedged(by, "it only stands in for the first rows", Taint.STATISTIC)
        return informed(
            facts,
            by if by.rows is None else by._replace(reach=tuple(r for r in by.reach if r.cause)),
        )

    result = Data(NOTHING)
    result.slots = {name: fill(facts, name) for name, facts in call.data.slots.items()}
    return result


@method("rank qcut")
@function("pandas", "qcut")
def _rank(call: Call) -> Value:
    kind = Kind.PLAIN if call.name == "rank" else Kind.POSITION
    if call.name == "rank" and crosswise(call, 1 if not text_of(call.arg(1)) else None):
        return Data(derived(facts_of(call.data)))
    return _by_row(call, lambda facts: reducing.ranked(call.run, facts, call.name, kind))
