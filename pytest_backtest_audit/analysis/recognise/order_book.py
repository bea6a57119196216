"""Prices that are taken from the bid or the ask according to an order's sign."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.ledger import Sighting
from pytest_backtest_audit.analysis.operations import vocabulary
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Value, facts_of


def side_by_sign(run: Run, condition: Facts, chosen: Value, other: Value) -> Data | None:
    """`bid if quantity > 0 else ask`, which is the better price for an order of that size."""
    if condition.sign_of is None or not isinstance(chosen, Data):
        return None
    quantity, sign = condition.sign_of
    if (_side(chosen), _side(other)) != (("bid", "ask") if sign > 0 else ("ask", "bid")):
        return None
    trail = (run.step("origin: buys at the bid and sells at the ask"),)
    quote = chosen.facts.quotes[0]._replace(trail=trail, signed_by=quantity)
    return Data(chosen.facts._replace(quotes=(quote,)))


def _side(price: Value) -> str:
    quotes = facts_of(price).quotes
    series = quotes[0].series if len(quotes) == 1 else None
    return vocabulary.book_side(series.symbol.name) if series else ""


def multiplied(price: Facts, factor: Facts) -> Facts:
    """A price times the very quantity whose sign picked it."""
    quantity = price.quotes[0].signed_by if price.quotes else None
    if quantity is None or (quantity.number, quantity.reach) != (factor.number, factor.reach):
        return price
    return price._replace(quotes=(price.quotes[0]._replace(signed_by=NOTHING),))


def note_payment(run: Run, amount: Facts) -> None:
    """Taking that product from cash shows that the quantity was an order, not a holding."""
    for quote in amount.quotes:
        if quote.signed_by is NOTHING:
            paid = run.step("decision: the trade is booked at that price")
            run.sight(Sighting.EARNS_THE_SPREAD, (quote.trail[0], paid))
