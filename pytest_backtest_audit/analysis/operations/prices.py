"""Amounts that are proportional to a price, and the returns between two prices."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import MOST_ALTERNATIVES, blend
from pytest_backtest_audit.analysis.domains.quotes import Field, Interval, Quote
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.recognise import costs

SIZED = (Kind.POSITION, Kind.QUANTITY, Kind.TURNOVER)


LARGEST_STOP = 0.3
GAINS = (Kind.RETURN, Kind.RATIO)


def is_scalar(facts: Facts) -> bool:
    return not facts.reach and facts.rows is None and facts.kind not in SIZED


def as_level(quote: Quote) -> Quote:
    """A price that is set apart from the market's, as a stop, a target or a limit is."""
    placed = quote.field not in (Field.OTHER, Field.VOLUME)
    return quote._replace(field=Field.LEVEL) if placed else quote


def _is_a_distance(factor: Linear | None) -> bool:
    """Further from 1 than any slippage, and nearer than any quantity."""
    if factor is None or factor.terms:
        return False
    return costs.HIGHEST_RATE < abs(factor.constant - 1) <= LARGEST_STOP


def scaled_by(facts: Facts, by: Facts) -> Facts:
    quotes = facts.quotes
    if quotes and (by.number is None or by.number != Linear(1)):
        flip = -1 if by.number is not None and by.number.sign == -1 else 1
        quotes = tuple([q._replace(exact=False, sign=q.sign * flip) for q in quotes])
        if facts.kind is Kind.PLAIN and _is_a_distance(by.number):
            quotes = tuple(map(as_level, quotes))
    if by.kind is Kind.COST and (quotes or facts.kind in (Kind.CASH, Kind.PNL, *GAINS)):
        costs.deduct(by, facts)
    kind = Kind.PLAIN if facts.kind is Kind.TOTAL and by.reach else facts.kind
    return blend(facts, by, kind)._replace(quotes=quotes, earns=facts.earns)


def intervals(later: Facts, earlier: Facts) -> tuple[Interval, ...]:
    """The spans between two prices, if they are prices of one instrument at two moments."""
    found = []
    for end in later.quotes:
        for start in earlier.quotes:
            if _same_instrument(start, end):
                distance = end.time - start.time
                order = distance.nominal or end.phase - start.phase
                if end.touch or start.touch:
                    order = distance.nominal or (1 if end.touch else -1)
                elif not distance.nominal and not (start.phase and end.phase):
                    order = 0
                if order or distance.terms:
                    found.append(
                        Interval(start, end) if order >= 0 else Interval(end, start, False)
                    )
    return tuple(found[:MOST_ALTERNATIVES])


def _same_instrument(a: Quote, b: Quote) -> bool:
    if Field.VOLUME in (a.field, b.field):
        return False
    if a.touch or b.touch or a.series is b.series or a.signal or b.signal:
        return True
    return Field.OTHER not in (a.field, b.field)


def negated(facts: Facts) -> Facts:
    return facts._replace(
        quotes=tuple([q._replace(sign=-q.sign) for q in facts.quotes]),
        earns=tuple([i._replace(long=not i.long) for i in facts.earns]),
        number=facts.number and facts.number * -1,
    )
