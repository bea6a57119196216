"""What operators make of market data."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.engine.expressions import OPERATORS
from pytest_backtest_audit.analysis.joins import join
from pytest_backtest_audit.analysis.operations import arithmetic, comparison, dates, fates
from pytest_backtest_audit.analysis.operations.deferring import defer
from pytest_backtest_audit.analysis.recognise import accounts, costs
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    Const,
    Data,
    Deferred,
    Value,
    facts_of,
    is_none,
    is_setting,
)

TRADING_DAYS_A_YEAR = 252


def meets_literal(run: Run, value: object) -> None:
    run.ledger.trading_days |= value == TRADING_DAYS_A_YEAR


def computed(run: Run, node: cst.BinaryOperation, op: str, left: Value, right: Value) -> Value:
    result = arithmetic.binary(run, op, left, right)
    if isinstance(result, Data) and result.facts.kind in (Kind.QUANTITY, Kind.CASH):
        accounts.note_exchange(run, node, left, right)
    if op in "*/":
        costs.note_named(run, node.left, left)
        costs.note_named(run, node.right, right)
    fates.combined(run, (left, right), result)
    return result


def unary(run: Run, node: cst.UnaryOperation, value: Value) -> Value:
    if isinstance(value, Deferred):
        return defer(run, lambda operand: _applied_to(node, operand), [value])
    return _applied_to(node, value)


def _applied_to(node: cst.UnaryOperation, value: Value) -> Value:
    if type(node.operator) is cst.Minus:
        return arithmetic.negate(value)
    if type(node.operator) is cst.Plus:
        return value
    return _by(value, comparison.negation(value, elementwise=type(node.operator) is cst.BitInvert))


def _by(operand: Value, test: Value) -> Value:
    """The outcome of a test of a setting is a setting."""
    if isinstance(test, Const) and isinstance(operand, Const) and is_setting(operand):
        return Const(test.value, operand.step, test.facts)
    return test


def boolean(run: Run, left: Value, right: Value, conjunction: bool) -> Value:
    known = comparison.truth(right)
    is_test = isinstance(left, Data) and left.facts.kind in (Kind.POSITION, Kind.PRESENCE)
    if not is_test and not conjunction and facts_of(right).kind is not Kind.POSITION:
        fallback = isinstance(left, Data) and isinstance(right, Const) and not is_setting(right)
        return left if fallback else join(left, right)
    if known is not None and known is not conjunction and is_test:
        return right
    a, b = comparison.condition(left), comparison.condition(right)
    return Data(dates.both(run, "&" if conjunction else "|", a, b))


def compare(
    run: Run,
    operator: cst.BaseCompOp,
    left: Value,
    right: Value,
    written: tuple[cst.BaseExpression, cst.BaseExpression],
) -> Value:
    op = type(operator)
    if op in OPERATORS:
        test = comparison.compare(run, OPERATORS[op], left, right, written)
    elif op in (cst.In, cst.NotIn):
        test = comparison.contains(run, left, right, negated=op is cst.NotIn)
        if isinstance(test, Const) and run.settings.reopens(right):
            test = Data(Facts(Kind.POSITION))
    else:
        test = _identity(left, right, negated=op is cst.IsNot)
    test = _by(left, _by(right, test))
    fates.combined(run, (left, right), test)
    return test


def _identity(left: Value, right: Value, *, negated: bool) -> Value:
    if isinstance(left, Const) and isinstance(right, Const):
        return Const((left.value is right.value) is not negated)
    known = comparison.guarding(comparison.condition(left))
    if is_none(right) and isinstance(left, Data) and left.facts.rows and not left.facts.raw:
        return (
            Const(negated) if left.facts.marks or left.facts.events else Data(Facts(Kind.POSITION))
        )
    reach = tuple([r for r in known.reach if r.tested]) if known.rows is None else ()
    return Data(Facts(Kind.POSITION, reach))
