"""What a call of the project's own function may be: an order, a trial, or code left unread."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.engine import syntax
from pytest_backtest_audit.analysis.engine.core import Frame
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.operations import dates, fates
from pytest_backtest_audit.analysis.recognise import trials
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    Data,
    External,
    Function,
    Instance,
    Method,
    Partial,
    Value,
    parts_of,
)


def meets_call(
    run: Run, node: cst.Call, function: Value, args: list[Value], kwargs: dict[str, Value]
) -> None:
    if run.ledger.conventions.order_functions and _places_orders(run, node.func, function):
        common.own_order(run, [*args, *kwargs.values()])


def called(
    run: Run, function: Function, args: list[Value], kwargs: dict[str, Value], result: Value
) -> Value:
    if (run.loops or run.ledger.trials) and not run.constructing:
        return trials.after_call(run, function.name, [*args, *kwargs.values()], result, seen=True)
    return result


def between_returns(run: Run, frame: Frame, deciding: Facts) -> Facts:
    return dates.deciding(run, run.dated.get(frame, NOTHING), deciding)


def _places_orders(run: Run, written: cst.BaseExpression, function: Value) -> bool:
    """Whether the settings name this function, as it is written here or where it is defined."""
    spellings = [syntax.dotted(written)]
    while isinstance(function, Partial):
        function = function.function
    if isinstance(function, External):
        spellings.append(function.path)
    elif isinstance(function, Function):
        module = function.scope.parsed.source.path.with_suffix("").parts
        owner = [function.owner.name] if function.owner else []
        spellings.append(".".join([*module, *owner, function.name]))
    elif isinstance(function, Method) and isinstance(function.receiver, Data):
        spellings.append(f"{function.receiver.maker}.{function.name}")
    elif isinstance(function, Method) and isinstance(function.receiver, Instance):
        cls = function.receiver.cls
        spellings += [f"{name}.{function.name}" for name in (cls.name, *cls.library_bases)]
    endings = tuple(f".{name}" for name in run.ledger.conventions.order_functions)
    return any(f".{spelling}".endswith(endings) for spelling in spellings)


def skips(run: Run, node: cst.CSTNode, values: list[Value], reason: str, is_new: bool) -> None:
    """A call that was followed before, from this place and with such settings, hides no code."""
    for value in values:
        fates.escapes(run, value, reason)
    parts = (facts for value in values for facts in parts_of(value))
    if is_new and any(facts.rows and any(root.timed for root in facts.roots) for facts in parts):
        run.ledger.unread_calls.setdefault(node, run.step(reason))
