"""What a condition tells the code that it guards."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.merging import blend, only_marks, with_marks
from pytest_backtest_audit.analysis.domains.quotes import Touch
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.engine import syntax
from pytest_backtest_audit.analysis.joins import choose
from pytest_backtest_audit.analysis.operations import comparison, dates, fates
from pytest_backtest_audit.analysis.recognise import order_book, trades
from pytest_backtest_audit.analysis.recognise.searches import note_retry, note_threshold
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Value


def meets_if(run: Run, node: cst.If) -> None:
    if run.loops:
        run.new_extremes.update(syntax.new_extremes(node))


def conditional(run: Run, node: cst.IfExp, test: Value) -> Value:
    condition = comparison.condition(test)
    guard, touches = run.guard, run.touches
    inherited = comparison.guarding(condition)
    run.guard, run.touches = blend(guard, inherited), touches + condition.touches
    chosen = run.evaluate(node.body)
    run.touches = touches + comparison.gap_tests(condition)
    other = run.evaluate(node.orelse)
    run.guard, run.touches = guard, touches
    run.node = node
    if (price := order_book.side_by_sign(run, condition, chosen, other)) is not None:
        return price
    gate = inherited._replace(trait=condition.trait)
    decides = any(r.tested for r in gate.reach) or condition.kind is Kind.POSITION
    if decides and (held := trades.gated(run, gate, chosen, other)) is not None:
        return held
    return choose(
        chosen, other, dates.deciding(run, condition, inherited), optional=not inherited.reach
    )


class Branch:
    """The two arms of one test."""

    def __init__(self, run: Run, condition: Facts) -> None:
        self._run, self._condition, self._test = run, condition, run.node
        if run.timeline is not None:
            fates.acts(
                run, condition, "decides what is done on each bar, but no trade was found there"
            )
        inherited = comparison.guarding(condition)
        if run.engine and run.timeline is not None:
            # Elsewhere, a test of the last row alone asks whether the data is fit to use.
            inherited = with_marks(inherited, *condition.marked(Taint.LAST_ROW))
        self.optional = not inherited.reach
        self._deciding = dates.deciding(run, condition, inherited)
        self._guard = blend(run.guard, inherited) if inherited is not NOTHING else run.guard
        self._screen = _screen(run, condition)
        typed = dates.condition_on(condition) if condition.rows is None else None
        self._dates = typed and typed.detail
        self._skipping = self._guard
        if typed is not None:
            label = "path: those dates are skipped"
            excluded = dates.acted_on(run, typed, Taint.EXCLUDED_DATES, label)
            self._skipping = with_marks(self._guard, excluded)
            run.dated[run.frames[-1]] = condition
        self._outer = run.screen, run.touches, run.missed, run.ruled_out
        self._fills, self._closings, self._retries = run.fills, run.closings, run.retries

    def enter_first(self) -> None:
        run = self._run
        run.guard = self._skipping if self._dates == "outside" else self._guard
        run.screen = self._screen
        run.touches += self._condition.touches
        run.ruled_out |= self._condition.trait is Trait.FALSE_BY_DEFAULT

    def enter_second(self, first_left_by: str) -> None:
        run, condition = self._run, self._condition
        _, touches, missed, ruled_out = self._outer
        stands_aside = first_left_by in ("continue", "return") or run.closings > self._closings
        run.guard = self._skipping if self._dates == "during" and stands_aside else self._guard
        run.screen = self._screen
        run.touches = touches + comparison.gap_tests(condition)
        run.missed = missed + _ruled_out(condition, self._test)
        run.ruled_out = ruled_out or condition.trait is Trait.TRUE_BY_DEFAULT

    def close(self, first_left_by: str, second_left_by: str) -> Facts:
        run, condition = self._run, self._condition
        run.screen, run.touches, run.missed, run.ruled_out = self._outer
        if first_left_by:
            run.missed += _ruled_out(condition, self._test)
        ways_out = {first_left_by, second_left_by}
        if condition.marks and ways_out & {"break", "answer"}:
            note_threshold(run, condition, leaves_if=first_left_by in ("break", "answer"))
        if run.retries > self._retries and "answer" in ways_out:
            note_retry(run, condition)
        if run.fills > self._fills:
            # The signal was acted on; what is left is the account's state, which is no signal.
            return only_marks(self._deciding, Taint.CHOICE, Taint.DATED_SETTING)
        return self._deciding

    def outlasts(self, *, other_wrote: bool) -> bool:
        self._run.screen = self._screen
        return self._run.fills == self._fills or not other_wrote


def _ruled_out(condition: Facts, test: cst.CSTNode) -> tuple[Touch, ...]:
    """A compound test of one level may hold the other's negation, so it says nothing."""
    simple = type(test) in (cst.Comparison, cst.Name, cst.Call)
    return condition.touches if simple or len(condition.touches) > 1 else ()


def _screen(run: Run, condition: Facts) -> Facts:
    if not condition.marks or not run.loops or run.timeline or condition.reach:
        return run.screen
    passed = comparison.screening(run, condition)
    kept = only_marks(passed, Taint.CHOICE, Taint.FINAL_RANK, Taint.COMPLETE)
    return blend(run.screen, kept)
