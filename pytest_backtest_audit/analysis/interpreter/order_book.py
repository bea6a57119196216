"""Prices that are taken from the bid or the ask according to an order's sign."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.facts import Facts
from pytest_backtest_audit.analysis.interpreter import syntax
from pytest_backtest_audit.analysis.ledger import Sighting
from pytest_backtest_audit.analysis.operations import vocabulary
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Value, facts_of


def side_by_sign(run: Run, node: cst.IfExp, chosen: Value, other: Value) -> Data | None:
    """`bid if quantity > 0 else ask`, which is the better price for whoever holds `quantity`."""
    test = node.test
    if not isinstance(test, cst.Comparison) or not isinstance(chosen, Data):
        return None
    comparator, operator = test.comparisons[0].comparator, test.comparisons[0].operator
    if not isinstance(comparator, cst.Integer) or comparator.value != "0":
        return None
    better = ("bid", "ask") if isinstance(operator, cst.GreaterThan) else ("ask", "bid")
    ordered = isinstance(operator, cst.GreaterThan | cst.LessThan)
    if not ordered or (_side(chosen), _side(other)) != better:
        return None
    trail = (run.step("origin: buys at the bid and sells at the ask"),)
    quote = chosen.facts.quotes[0]._replace(trail=trail, signed_by=syntax.dotted(test.left))
    return Data(chosen.facts._replace(quotes=(quote,)))


def _side(price: Value) -> str:
    quotes = facts_of(price).quotes
    series = quotes[0].series if len(quotes) == 1 else None
    return vocabulary.book_side(series.symbol.name) if series else ""


def note_payment(run: Run, node: cst.AugAssign, amount: Facts) -> None:
    """`cash -= quantity * price` shows that the quantity was an order, not a holding."""
    factors = {syntax.dotted(operand) for operand in syntax.operands(node.value)}
    for quote in amount.quotes if isinstance(node.operator, cst.SubtractAssign) else ():
        if quote.signed_by and quote.signed_by in factors:
            paid = run.step("decision: the trade is booked at that price")
            run.sight(Sighting.EARNS_THE_SPREAD, (quote.trail[0], paid))
