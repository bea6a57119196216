"""Keeping the rows, or the instruments, where a condition holds."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.merging import informed, unsigned, with_marks
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Grouping, common_rows, unknown_rows
from pytest_backtest_audit.analysis.ledger import Decision
from pytest_backtest_audit.analysis.operations import coarse_bars, dates, tables, timing
from pytest_backtest_audit.analysis.operations.inputs import (
    note_time_axis,
)
from pytest_backtest_audit.analysis.recognise import selection, trades
from pytest_backtest_audit.analysis.run import Run


def masked(run: Run, facts: Facts, mask: Facts, *, alone: bool = False) -> Facts:
    facts = unsigned(facts)._replace(raw=None, number=None if facts.raw else facts.number)
    if mask.trait is Trait.LISTED:
        label = "origin: keeps only the instruments that are listed today"
        return with_marks(facts, Mark(Taint.ROSTER, (run.step(label), *run.callers)))
    if facts.rows is None or mask.rows is None:
        return informed(facts, tables.picking(mask))
    if (typed := dates.condition_on(mask)) is not None and typed.detail == "outside":
        label = "path: those dates are left out"
        return with_marks(facts, dates.acted_on(run, typed, Taint.EXCLUDED_DATES, label))
    if mask.trait is Trait.SOME_HOURS:
        facts = facts._replace(trait=mask.trait)
    if mask.selects is not None:
        note_time_axis(facts)
        if mask.trait is Trait.INSTANT:
            return informed(timing.pick(run, facts, mask.selects.first), _at(mask))
        if mask.selects.moving:
            facts = coarse_bars.as_of(run, facts, mask, mask.selects.stop - 1)
        facts = timing.take(run, facts, common_rows(mask.selects, facts.rows) or mask.selects)
    elif mask.trait is Trait.OTHER_ROWS or (not mask.reach and not mask.rows.known):
        return timing.take(run, facts, unknown_rows())
    if (
        alone
        and facts.kind is Kind.RETURN
        and facts.earns
        and mask.reach
        and not mask.earns
        and mask.kind is Kind.POSITION
        and not mask.events
    ):
        plain = facts.grouping is Grouping.CROSS_SECTION and trades.is_a_bet(mask, facts)
        return trades.earn(run, mask, facts, plain=plain)._replace(earns=facts.earns)
    if facts.kind in (Kind.DATE, Kind.INDEX):
        facts = facts._replace(sparse=True)
        return informed(facts, dates.without_condition(mask)) if alone else facts
    if run.timeline is not None:
        # The last of these may be the latest that the loop has filled in.
        facts = facts._replace(sparse=True)
    kept = [m for m in mask.marks if m.taint in selection.INHERITED and not m.detail]
    if facts.kind is Kind.PNL and _by_outcome(facts, mask):
        step = run.step("origin: rows are left out by what happened on them")
        kept.append(Mark(Taint.EXCLUDED_DATES, (*mask.reach[-1].trail[:1], step)))
    completeness = mask.marked(Taint.COMPLETE)
    gate = dates.without_condition(mask)._replace(gate=None) if mask.reach else None
    if gate is not None and facts.gate is not None:
        gate = informed(gate, facts.gate)
    return with_marks(facts, *kept, *completeness)._replace(gate=gate or facts.gate)


def _at(mask: Facts) -> Facts:
    return timing.at_position(mask, mask.selects.first) if mask.selects else NOTHING


def _by_outcome(result: Facts, mask: Facts) -> bool:
    """Whether a result's rows are picked by what was known only once they had been earned."""
    starts = [e.time for e in result.events if isinstance(e, Decision) and e.stands and e.time]
    tested = [r for r in mask.reach if r.tested and not r.doubt]
    late = [r for r in tested if starts and all((r.time - time).sign == 1 for time in starts)]
    return bool(late) and not mask.events and mask.trait is Trait.DIRECTION
