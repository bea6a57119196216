"""Expressions that are written before their table is known."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Deferred, Value


def on(table: Data, value: Value) -> Value:
    return value.evaluate(table) if isinstance(value, Deferred) else value


def defer(run: Run, operation: Callable[..., Value], operands: Sequence[Value]) -> Deferred:
    """Do the operation once there is a table, but cite it where it was written."""
    written = run.scope, run.node
    results: dict[int, tuple[Data, Value]] = {}

    def evaluate(table: Data) -> Value:
        if id(table) not in results:
            values = [on(table, operand) for operand in operands]
            here = run.scope, run.node
            run.scope, run.node = written
            results[id(table)] = table, operation(*values)
            run.scope, run.node = here
        return results[id(table)][1]

    first = next((operand for operand in operands if isinstance(operand, Deferred)), None)
    return Deferred(evaluate, first.name if first else None)
