"""Searches that end when a score is good enough."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Role
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.run import Run


def note_threshold(run: Run, condition: Facts, *, leaves_if: bool) -> None:
    """A loop that is left as soon as a score is good enough."""
    # A solver that is near enough to its answer calls no result good.
    if condition.trait is (Trait.WITHIN_TOLERANCE if leaves_if else Trait.BEYOND_TOLERANCE):
        return
    if len(run.loops) <= run.frames[-1].loops or condition.kind is not Kind.POSITION:
        return
    loop = run.loops[-1]
    if condition.rows is not None or (run.timeline is not None and not _peeks(run, condition)):
        return
    scores = condition.marked(Taint.SCORE, Taint.STATISTIC)
    for score in sorted(scores, key=lambda mark: bool(mark.hedge)):
        seeded = loop.variant is not None and loop.variant.taint is Taint.SEED
        mere_total = score.about is Kind.CASH and not _follows_a_signal(run)
        if score.about is Kind.PLAIN or mere_total or (score.about is Kind.FORECAST and not seeded):
            continue
        best_so_far = any(m.trail[0].node is run.node for m in condition.marked(Taint.CHOICE))
        if not best_so_far and any(score.trail[0].node is m.trail[0].node for m in loop.scores):
            stop = run.step("decision: the search stops once the score passes")
            tried = (loop.step._replace(label="origin: one attempt after another"),)
            run.ledger.thresholds.append(((*tried, *run.callers, score.trail[0], stop), score))
            return


def _follows_a_signal(run: Run) -> bool:
    """Prices times amounts that no signal picked add up to a turnover, which is no result."""
    decisions = run.ledger.decisions[run.loops[-1].decisions_before :]
    return not all(decision.idle for decision in decisions)


def _peeks(run: Run, condition: Facts) -> bool:
    """A loop through time that trades nothing, and tests ever longer samples for significance."""
    loop = run.loops[-1]
    measures = condition.marked(Taint.SCORE, Taint.STATISTIC)
    growing = [m for m in measures if m.rows.moving and not m.rows.first.has(Role.CLOCK)]
    is_test = len({mark.trail[0].node for mark in growing}) > 1
    is_test |= condition.trait is Trait.SIGNIFICANT
    idle = len(run.ledger.decisions) == loop.decisions_before
    return run.timeline is loop and idle and bool(growing) and is_test


def note_retry(run: Run, condition: Facts) -> None:
    """A function that calls itself again for as long as its result falls short."""
    results = [mark for mark in condition.marked(Taint.SCORE) if mark.about is Kind.PNL]
    is_test = condition.kind is Kind.POSITION and condition.rows is None
    if results and is_test and not condition.marked(Taint.CHOICE):
        score = min(reversed(results), key=lambda mark: bool(mark.hedge))
        retry = run.step("origin: tried again unless the score passes")
        run.ledger.thresholds.append(((retry, score.trail[0]), score))
