"""Blocks, branches and definitions."""

from __future__ import annotations

from collections.abc import Callable

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.engine import syntax
from pytest_backtest_audit.analysis.engine.core import Exits, Interpreter, executes
from pytest_backtest_audit.analysis.engine.expressions import key_of
from pytest_backtest_audit.analysis.engine.heap import Writes
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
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
            run.show(value)
    return ""


@executes(cst.Return)
def _return(run: Interpreter, node: cst.Return) -> str:
    value = NONE if node.value is None else run.evaluate(node.value)
    run.node = node
    value = run.returning(value)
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
            run.heap.delete(slots, run.slot(key_of(run, target)))
    return ""


@executes(cst.If)
def _if(run: Interpreter, node: cst.If) -> str:
    test = run.evaluate_test(node.test)
    known = run.truth(test)
    if known is not None and not run.reopens(test):
        chosen = node.body if known else node.orelse
        return run.execute([chosen]) if chosen else ""
    run.node = node.test
    run.meets_if(node)
    orelse = [node.orelse] if node.orelse else []
    return branch(
        run,
        run.condition(test),
        lambda: run.execute(node.body.body),
        lambda: run.execute(orelse),
    )


def branch(run: Interpreter, condition: Facts, then: Arm, otherwise: Arm) -> str:
    """Run both arms from the same state, and join what they leave."""
    test, guard = run.node, run.guard
    fork = run.fork(condition)
    checkpoint = run.heap.checkpoint()
    fork.enter_first()
    left_by = then()
    left_guard, left = run.guard, run.heap.undo(checkpoint)
    fork.enter_second(left_by)
    right_by = otherwise()
    right_guard, right = run.guard, run.heap.undo(checkpoint)
    run.node, run.guard = test, guard
    deciding = fork.close(left_by, right_by)
    if bool(left_by) is bool(right_by) and "raise" not in (left_by, right_by):
        run.heap.merge(left, right, deciding, optional=fork.optional)
        return left_by
    left_goes_on = not left_by or right_by == "raise"
    run.heap.redo(left if left_goes_on else right)
    gone_by, gone = (right_by, right) if left_goes_on else (left_by, left)
    if gone_by != "raise":
        _keep_for_later(run, gone_by, gone, deciding)
        if fork.outlasts(other_wrote=bool(gone)):
            run.guard = left_guard if left_goes_on else right_guard
    return left_by if left_goes_on else right_by


def _keep_for_later(run: Interpreter, leaves: str, writes: Writes, condition: Facts) -> None:
    frame = run.frames[-1]
    in_loop = leaves in ("break", "continue") and frame.loop_exits
    if writes:
        (frame.loop_exits[-1] if in_loop else frame.exits).waiting.append((writes, condition))


def rejoin(run: Interpreter, exits: Exits) -> None:
    for writes, condition in exits.waiting:
        run.heap.merge(writes, {}, condition, optional=False)
    exits.waiting.clear()
