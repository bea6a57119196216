"""Noting what becomes of each origin as the program runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import ROW, THIS_ROW, ZERO, Linear
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.time import Cause, Reach
from pytest_backtest_audit.analysis.operations import vocabulary
from pytest_backtest_audit.analysis.origins import Origin
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Value, parts_of

_FIGURES = (Kind.SCORE, Kind.PVALUE, Kind.PNL, Kind.CASH, Kind.COST, Kind.DATE, Kind.NAME)


def _present(run: Run, time: Linear) -> Linear:
    anchor = time.anchor
    if anchor is None or anchor is ROW:
        return THIS_ROW
    loop = run.loop_of(anchor)
    return loop.now + (loop.base or ZERO) if loop else Linear.of(anchor)


def _is_ahead(run: Run, reach: Reach) -> bool:
    return (reach.time - _present(run, reach.time)).sign == 1


def is_outcome(run: Run, facts: Facts) -> bool:
    """A price, or the return from now on: what trades are paid, and what models learn."""
    if facts.earns:
        start, _, later_over_earlier = facts.earns[0]
        ahead = (start.time - _present(run, start.time)).sign != -1
        # A trailing change whose lag is flipped has today's price on top. So has a short sale.
        return ahead and (later_over_earlier or facts.rows is None)
    return bool(facts.quotes) and facts.kind in (Kind.PLAIN, Kind.CASH)


def _sets_rows_against(run: Run, mark: Mark, facts: Facts) -> bool:
    """Whether each row or bar of a value is worked out from a statistic of the whole sample."""
    if not mark.rows.reach_the_end or facts.kind in _FIGURES or mark.about in _FIGURES:
        return False
    if not facts.reach or not any(root.timed for root in mark.roots):
        return False
    if facts.rows is None:
        return run.timeline is not None
    return bool(facts.roots & mark.roots) and mark.rows.covers(facts.rows)


def combined(run: Run, operands: Sequence[Value], result: Value) -> None:
    """A statistic is a mere figure until an operation brings it back to the rows of a series."""
    for facts in result.slots.values() if isinstance(result, Data) else ():
        for mark in facts.marked(Taint.STATISTIC):
            origin = run.ledger.origins.get(mark.trail[0].node)
            if origin and not origin.spread and facts.reach:
                parts = (f for v in operands if isinstance(v, Data) for f in v.slots.values())
                series = (part for part in parts if part.reach and not part.is_setting)
                origin.spread = any(all(m is not mark for m in part.marks) for part in series)


def broadcast(run: Run, table: Value, figure: Value) -> None:
    """A figure that is stored as a column stands on every row."""
    if isinstance(table, Data) and isinstance(figure, Data) and figure.facts.rows is None:
        for mark in figure.facts.marked(Taint.STATISTIC):
            origin = run.ledger.origins.get(mark.trail[0].node)
            if origin and table.facts.reach and table.facts.roots & mark.roots:
                origin.spread = True


def _reading_ahead(run: Run, facts: Facts) -> Iterator[Origin]:
    origins = run.ledger.origins
    for reach in facts.reach:
        if reach.cause and (origin := origins.get(reach.trail[0].node)) and _is_ahead(run, reach):
            yield origin
            if reach.via & run.ledger.origin_bits != origin.bit:
                # Of two values that are combined, only the one that reads furthest is cited.
                yield from (o for o in origins.values() if o.bit & reach.via and not o.lagged)


def _exposed(run: Run, facts: Facts) -> list[Origin]:
    """The origins whose knowledge of the future this value could hand to a trade."""
    found: list[Origin] = []
    if any(reach.cause for reach in facts.reach):
        moved = all(r.cause in (None, Cause.SHIFT, Cause.INDEX) for r in facts.reach)
        # Later rows are read by position to fill orders and score them; a test makes a signal.
        untested = all(r.cause is Cause.INDEX and not r.tested for r in facts.reach if r.cause)
        when = facts.kind in (Kind.INDEX, Kind.DATE) and moved  # the time of an exit
        if not (untested or when or (moved and is_outcome(run, facts))):
            found += _reading_ahead(run, facts)
    for mark in facts.marks:
        origin = run.ledger.origins.get(mark.trail[0].node)
        if origin and (
            not origin.whole_sample or (origin.spread and _sets_rows_against(run, mark, facts))
        ):
            found.append(origin)
    for origin in found:
        origin.exposed = True
    return found


def _held(run: Run, value: Value) -> Iterator[Origin]:
    for facts in parts_of(value) if run.ledger.origins else ():
        if facts.reach or facts.marks:
            yield from _exposed(run, facts)


def stored(run: Run, facts: Facts, name: str, place: str) -> None:
    """A value gets a name. `place` is how a message speaks of what now holds it."""
    named(run, facts, name)
    for origin in _exposed(run, facts):
        origin.lagged = False
        origin.kept = run.step(f"stored in {place}, and what reads that could not be followed")
        run.ledger.holders[origin] = name


def named(run: Run, facts: Facts, name: str) -> None:
    """A name says nothing of what is traded, but it can say that looking ahead is intended."""
    if not any(reach.cause for reach in facts.reach):
        return
    is_signal = vocabulary.is_signal(name)
    for origin in _reading_ahead(run, facts):
        origin.label |= vocabulary.is_about_the_future(name)
        origin.signal |= is_signal
        origin.exposed |= is_signal


def learnt(run: Run, label: Facts) -> None:
    moved = tuple([reach for reach in label.reach if reach.cause is not Cause.WINDOW])
    for origin in _reading_ahead(run, Facts(reach=moved)):
        origin.label = True


def shown(run: Run, value: Value) -> None:
    for origin in _held(run, value):
        origin.shown = True


def printed(run: Run, value: Value) -> None:
    """A glance at a whole table says nothing of what each column is for."""
    if not (isinstance(value, Data) and len(value.slots) > 1 and value.facts.reach):
        shown(run, value)


def escapes(run: Run, value: Value, reason: str) -> None:
    for origin in _held(run, value):
        origin.escape = origin.escape or run.step(reason)


def acts(run: Run, facts: Facts, reason: str) -> None:
    """The value does what a signal does. That is a loss unless a trade turns out to be seen."""
    for origin in _exposed(run, facts):
        if not (origin.unrecognised or origin.whole_sample):
            origin.unrecognised = run.step(reason)
