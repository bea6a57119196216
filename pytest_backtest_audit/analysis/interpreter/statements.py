"""Blocks, branches and definitions."""

from __future__ import annotations

from collections.abc import Callable

import libcst as cst

from pytest_backtest_audit.analysis.facts import NOTHING, Facts, Kind, Taint, Touch, Trait
from pytest_backtest_audit.analysis.heap import Writes
from pytest_backtest_audit.analysis.interpreter import syntax
from pytest_backtest_audit.analysis.interpreter.assignments import passed_here
from pytest_backtest_audit.analysis.interpreter.core import Exits, Interpreter, executes
from pytest_backtest_audit.analysis.interpreter.expressions import key_of
from pytest_backtest_audit.analysis.interpreter.searches import note_retry, note_threshold
from pytest_backtest_audit.analysis.merging import blend, only_marks, with_marks
from pytest_backtest_audit.analysis.operations import (
    comparison,
    dates,
    fates,
    indexing,
    outputs,
    trades,
)
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    changed,
    is_blank,
)

Arm = Callable[[], str]


@executes(cst.SimpleStatementLine, cst.SimpleStatementSuite, cst.IndentedBlock)
def _block(run: Interpreter, node: cst.SimpleStatementLine | cst.IndentedBlock) -> str:
    return run.execute(node.body)


@executes(cst.Else, cst.Finally)
def _clause(run: Interpreter, node: cst.Else | cst.Finally) -> str:
    return run.execute(node.body.body)


@executes(cst.Expr)
def _expression(run: Interpreter, node: cst.Expr) -> str:
    if type(node.value) is not cst.SimpleString:
        value = run.evaluate(node.value)
        if len(run.frames) == 1 and not run.loops:
            outputs.show(run, value)
    return ""


@executes(cst.Return)
def _return(run: Interpreter, node: cst.Return) -> str:
    value = NONE if node.value is None else run.evaluate(node.value)
    run.node = node
    if run.touches or (isinstance(value, Data) and value.facts.quotes):
        value = changed(value, lambda facts: trades.kept(run, facts))
    if run.touches and isinstance(value, Const) and value.value:
        value = Data(value.facts._replace(kind=Kind.POSITION, touches=run.touches))
    if isinstance(value, Data) and len(value.slots) == 1 and (function := run.frames[-1].function):
        fates.named(run, value.facts, function.name)
        value = passed_here(run, value, value.facts)
    run.frames[-1].returns.append((value, run.guard))
    run.frames[-1].last_return = node
    return "return" if isinstance(value, Const) and is_blank(value) else "answer"


@executes(cst.Raise)
def _raise(run: Interpreter, node: cst.Raise) -> str:
    if node.exc is not None and not run.frames[-1].function:
        run.evaluate(node.exc)  # `raise SystemExit(main())`
    return "raise"


@executes(cst.Break)
def _break(run: Interpreter, node: cst.Break) -> str:
    return "break"


@executes(cst.Continue)
def _continue(run: Interpreter, node: cst.Continue) -> str:
    return "continue"


@executes(cst.Global, cst.Nonlocal)
def _outer(run: Interpreter, node: cst.Global | cst.Nonlocal) -> str:
    run.scope.outer_names.update(item.name.value for item in node.names)
    return ""


@executes(cst.Del)
def _delete(run: Interpreter, node: cst.Del) -> str:
    for target in syntax.leaves(node.target):
        if type(target) is cst.Subscript:
            slots = getattr(run.evaluate(target.value), "slots", {})
            run.heap.delete(slots, indexing.key_of(key_of(run, target)))
    return ""


@executes(cst.If)
def _if(run: Interpreter, node: cst.If) -> str:
    test = run.evaluate_test(node.test)
    known = comparison.truth(test)
    if known is not None and not run.settings.reopens(test):
        chosen = node.body if known else node.orelse
        return run.execute([chosen]) if chosen else ""
    run.node = node.test
    if run.loops:
        run.new_extremes.update(syntax.new_extremes(node))
    orelse = [node.orelse] if node.orelse else []
    return branch(
        run,
        comparison.condition(test),
        lambda: run.execute(node.body.body),
        lambda: run.execute(orelse),
    )


def branch(run: Interpreter, condition: Facts, then: Arm, otherwise: Arm) -> str:
    """Run both arms from the same state, and join what they leave."""
    test = run.node
    if run.timeline is not None:
        fates.acts(run, condition, "decides what is done on each bar, but no trade was found there")
    outer = run.guard, run.screen, run.touches
    inherited = comparison.guarding(condition)
    if run.engine and run.timeline is not None:
        # Elsewhere, a test of the last row alone asks whether the data is fit to use.
        inherited = with_marks(inherited, *condition.marked(Taint.LAST_ROW))
    deciding = dates.deciding(run, condition, inherited)
    guard = blend(run.guard, inherited) if inherited is not NOTHING else run.guard
    screen = _screen(run, condition)
    typed = dates.condition_on(condition) if condition.rows is None else None
    skipping = guard
    if typed is not None:
        excluded = dates.acted_on(run, typed, Taint.EXCLUDED_DATES, "path: those dates are skipped")
        skipping = with_marks(guard, excluded)
        run.frames[-1].dated = condition

    fills, closings, retries, missed = run.fills, run.closings, run.retries, run.missed
    checkpoint = run.heap.checkpoint()
    run.guard = skipping if typed and typed.detail == "outside" else guard
    run.screen, run.touches = screen, outer[2] + condition.touches
    ruled_out = run.ruled_out
    run.ruled_out |= condition.trait is Trait.FALSE_BY_DEFAULT
    left_by = then()
    run.ruled_out = ruled_out or condition.trait is Trait.TRUE_BY_DEFAULT
    left_guard = run.guard
    left = run.heap.undo(checkpoint)
    stands_aside = left_by in ("continue", "return") or run.closings > closings
    skips = typed is not None and typed.detail == "during" and stands_aside
    run.guard, run.screen = skipping if skips else guard, screen
    run.touches = outer[2] + comparison.gap_tests(condition)
    run.missed = untouched = (*missed, *_ruled_out(condition, test))
    right_by = otherwise()
    run.ruled_out = ruled_out
    run.missed = untouched if left_by else missed
    right_guard = run.guard
    right = run.heap.undo(checkpoint)
    run.guard, run.screen, run.touches = outer
    run.node = test

    if condition.marks and (left_by in ("break", "answer") or right_by in ("break", "answer")):
        note_threshold(run, condition, leaves_if=left_by in ("break", "answer"))
    if run.retries > retries and "answer" in (left_by, right_by):
        note_retry(run, condition)
    if run.fills > fills:
        # The signal was acted on; what is left is the account's state, which is no signal.
        deciding = only_marks(deciding, Taint.CHOICE, Taint.DATED_SETTING)
    if bool(left_by) is bool(right_by) and "raise" not in (left_by, right_by):
        run.heap.merge(left, right, deciding, optional=not inherited.reach)
        return left_by
    left_goes_on = not left_by or right_by == "raise"
    run.heap.redo(left if left_goes_on else right)
    gone_by, gone = (right_by, right) if left_goes_on else (left_by, left)
    if gone_by != "raise":
        _keep_for_later(run, gone_by, gone, deciding)
        run.screen = screen
        if run.fills == fills or not gone:
            run.guard = left_guard if left_goes_on else right_guard
    return left_by if left_goes_on else right_by


def _ruled_out(condition: Facts, test: cst.CSTNode) -> tuple[Touch, ...]:
    """A compound test of one level may hold the other's negation, so it says nothing."""
    simple = type(test) in (cst.Comparison, cst.Name, cst.Call)
    return condition.touches if simple or len(condition.touches) > 1 else ()


def _screen(run: Interpreter, condition: Facts) -> Facts:
    if not condition.marks or not run.loops or run.timeline or condition.reach:
        return run.screen
    passed = comparison.screening(run, condition)
    kept = only_marks(passed, Taint.CHOICE, Taint.FINAL_RANK, Taint.COMPLETE)
    return blend(run.screen, kept)


def _keep_for_later(run: Interpreter, leaves: str, writes: Writes, condition: Facts) -> None:
    frame = run.frames[-1]
    in_loop = leaves in ("break", "continue") and frame.loop_exits
    if writes:
        (frame.loop_exits[-1] if in_loop else frame.exits).waiting.append((writes, condition))


def rejoin(run: Interpreter, exits: Exits) -> None:
    for writes, condition in exits.waiting:
        run.heap.merge(writes, {}, condition, optional=False)
    exits.waiting.clear()
