"""Coarse bars that are read from a finer clock, on which the latest of them is still forming."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import THIS_ROW, ZERO, Linear
from pytest_backtest_audit.analysis.domains.merging import with_marks
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import Bar
from pytest_backtest_audit.analysis.domains.time import Phase
from pytest_backtest_audit.analysis.run import Run

DAY_MINUTES = 1440


def unclosed(facts: Facts) -> bool:
    """Whether a row of coarse bars holds what is known only when that bar ends."""
    if facts.bar is None or not facts.bar.stamped_at_start:
        return False
    return any(
        (r.time - THIS_ROW).sign == 0 and r.phase is not Phase.OPEN and not r.doubt
        for r in facts.reach
    )


def is_finer(facts: Facts, than: Bar) -> bool:
    return facts.bar is None or 0 < facts.bar.minutes < than.minutes


def _as_requested(facts: Facts, other: Facts) -> Bar | None:
    """Tables that were requested at different intervals. Vendors stamp a bar at its start."""
    if len(facts.roots) != 1 or not other.roots or facts.rows is None:
        return None
    (root,) = facts.roots
    if root.from_file and all(reach.phase is Phase.UNSURE for reach in facts.reach):
        return None  # a file of readings every few hours is no file of bars
    longer = all(0 < theirs.minutes < root.minutes for theirs in other.roots)
    return Bar(root.requested, True, root.minutes) if longer and root.requested else None


def spread(run: Run, facts: Facts, onto: Facts | None = None, last: Linear | None = None) -> Facts:
    """Lay coarse bars over finer ones. Given `last`, only that row is still forming."""
    if facts.bar is None and onto is not None and (bar := _as_requested(facts, onto)) is not None:
        facts = facts._replace(bar=bar)
    if facts.bar is None or (onto and (onto.rows is None or not is_finer(onto, facts.bar))):
        return facts
    finer = facts._replace(bar=onto.bar if onto else None)
    looked_up_elsewhere = onto and onto.kind is Kind.DATE and onto.number not in (None, THIS_ROW)
    if looked_up_elsewhere or not unclosed(facts):
        return finer
    label = "path: laid over the finer bars inside that period"
    mark = run.mark(Taint.UNCLOSED, label, facts, last)
    if onto and _may_be_as_coarse(facts, facts.bar, onto):
        mark = mark._replace(hedge="the other table's bars may be as long")
    roots = facts.roots | (onto.roots if onto else frozenset())
    return with_marks(finer, mark._replace(trail=(facts.bar.step, *mark.trail), roots=roots))


def _may_be_as_coarse(facts: Facts, bar: Bar, onto: Facts) -> bool:
    """Ticks or news that are gathered by day are mostly joined to a table of days."""
    by_day = bar.minutes == DAY_MINUTES or bar.grouped
    unplaced = onto.bar is None and not any(root.minutes for root in onto.roots)
    return by_day and unplaced and bool(onto.roots) and onto.roots.isdisjoint(facts.roots)


def as_of(run: Run, facts: Facts, moment: Facts, last: Linear) -> Facts:
    """Coarse bars up to the row `last`, which was looked up by a moment."""
    if moment.bar is not None and (facts.bar is None or not is_finer(moment, facts.bar)):
        return facts
    loop = run.loop_of(last.anchor)
    if loop is not None and (last - loop.now - (loop.base or ZERO)).terms:
        return facts._replace(bar=None)  # moved back by a length of time, perhaps a whole bar
    walked = frozenset(run.ledger.walks.get(last.anchor, ())) if last.anchor else frozenset()
    return spread(run, facts, Facts(rows=facts.rows, roots=walked - facts.roots), last)


def read_through(facts: Facts, row: Linear) -> Facts:
    """Rows that end before the bar that is still forming are all closed."""
    marks = [
        mark
        for mark in facts.marks
        if not (isinstance(mark.detail, Linear) and (row - mark.detail).sign == -1)
    ]
    return facts if len(marks) == len(facts.marks) else facts._replace(marks=tuple(marks))
