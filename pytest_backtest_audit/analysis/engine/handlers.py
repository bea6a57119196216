"""`try` and `with` statements."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.engine.assignments import assign
from pytest_backtest_audit.analysis.engine.core import Interpreter, executes
from pytest_backtest_audit.analysis.joins import element
from pytest_backtest_audit.analysis.values import (
    Contents,
    Function,
    Instance,
    Items,
    Value,
    is_behaviour,
    parts_of,
)


@executes(cst.With)
def _with(run: Interpreter, node: cst.With) -> str:
    for item in node.items:
        value = run.evaluate(item.item)
        run.node = item.item
        if isinstance(value, Instance) and isinstance(value.cls.find("__enter__"), Function):
            value = run.call(run.attribute(value, "__enter__"), [])
        elif isinstance(value, Items):
            value = element(value)  # what a generator under `contextmanager` yields
        if item.asname is not None:
            assign(run, item.asname.name, value, item)
    return run.execute(node.body.body)


@executes(cst.Try, cst.TryStar)
def _try(run: Interpreter, node: cst.Try | cst.TryStar) -> str:
    """A handler that works its value out another way counts as run. One that gives up does not."""
    frame = run.frames[-1]
    returns = len(frame.returns)
    leaves = run.execute([node.body, *([node.orelse] if node.orelse else [])])
    guard, answered = run.guard, len(frame.returns)
    for handler in node.handlers:
        checkpoint = run.heap.checkpoint()
        handled = run.execute(handler.body.body)
        run.guard = guard
        if leaves == "raise":
            leaves = handled
            continue
        writes = run.heap.undo(checkpoint)
        worked_out = {place: each for place, each in writes.items() if _is_worked_out(each[1])}
        if worked_out and not handled:
            run.heap.merge(worked_out, {}, NOTHING, optional=False)
            leaves = ""
    if answered > returns:
        frame.returns[answered:] = [r for r in frame.returns[answered:] if _is_worked_out(r[0])]
    return (run.execute([node.finalbody]) if node.finalbody else "") or leaves


def _is_worked_out(held: object) -> bool:
    if isinstance(held, Contents):
        return any(map(_is_worked_out, held.items))
    if isinstance(held, Facts):
        return bool(held.reach) and (held.raw is None or held.has_hindsight)
    if isinstance(held, Value):
        return is_behaviour(held) or any(map(_is_worked_out, parts_of(held)))
    return False
