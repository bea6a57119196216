"""What a sum or a difference is, given what its operands are."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import ONE, Linear
from pytest_backtest_audit.analysis.domains.merging import MOST_ALTERNATIVES, blend
from pytest_backtest_audit.analysis.domains.quotes import Field, Quote
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.time import Phase
from pytest_backtest_audit.analysis.operations.prices import (
    GAINS,
    SIZED,
    as_level,
    intervals,
    is_scalar,
    negated,
    scaled_by,
)
from pytest_backtest_audit.analysis.recognise import costs, trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data


def sum_of(run: Run, op: str, a: Facts, b: Facts) -> Facts | None:
    results = (Kind.PNL, Kind.CASH, *GAINS)
    if op == "-" and _is_own_past(a, b):
        return blend(a, b, Kind.POSITION)._replace(trait=Trait.TRADED)
    for one, other in ((a, b), (b, a)):
        if op == "+" and one.number == ONE and not one.reach and _is_unplaced(other):
            return trades.assumed_return(other)._replace(kind=Kind.RATIO, raw=None, number=None)
    for gross, cost in ((a, b), (b, a)):
        if cost.kind is Kind.COST and gross.kind is not Kind.COST:
            if gross.kind in results or gross.quotes or (op == "-" and cost is b):
                costs.deduct(cost, gross)
            kind: Kind = Kind.CASH if gross.kind is Kind.PLAIN and not gross.quotes else gross.kind
            if cost is b and op == "+" and kind is not gross.kind:
                kind = Kind.COST
            return scaled_by(gross, Facts(events=cost.events))._replace(kind=kind)
    if (
        op == "-"
        and a.kind in (Kind.PNL, Kind.RETURN)
        and b.kind not in results
        and b.number != Linear(1)
        and (b.kind in SIZED or is_scalar(b))
    ):
        cost_event = costs.new_cost(run, Data(b))
        cost_event.deducted = True
        b = b._replace(events=(*b.events, cost_event))
    if op == "-" and a.kind in results and b.events and b.kind is not Kind.PNL:
        costs.deduct(b, a)
    if op == "-":
        a, b = _as_entry(a, b), _as_entry(b, a)
    if op == "-" and a.quotes and b.quotes and a.kind is b.kind and (spans := intervals(a, b)):
        kind = Kind.PNL if a.kind is Kind.CASH else Kind.RETURN
        return blend(a, b, kind)._replace(earns=spans)
    if a.kind is Kind.PLAIN and a.quotes and a.quotes[0].field is not Field.OTHER and b.earns:
        # A price that is moved by a distance between two others is a stop or a target.
        return blend(a, b)._replace(quotes=(as_level(a.quotes[0]._replace(exact=False)),))
    if Kind.PNL in (a.kind, b.kind):
        quotes = a.quotes or (negated(b).quotes if op == "-" else b.quotes)
        return blend(a, b, Kind.PNL)._replace(earns=a.earns or b.earns, quotes=quotes)
    if a.kind in GAINS or b.kind in GAINS:
        return _adjusted_gain(op, a, b)
    b = negated(b) if op == "-" else b
    if Kind.CASH in (a.kind, b.kind):
        return blend(a, b, Kind.CASH)._replace(quotes=(*a.quotes, *b.quotes)[:MOST_ALTERNATIVES])
    for price, offset in ((a, b), (b, a)):
        by_side = offset.rows is None and bool(offset.reach) and all(r.tested for r in offset.reach)
        if price.quotes and (by_side or not (offset.reach or offset.marks)):
            return scaled_by(price, offset._replace(number=None))
    if a.quotes and b.quotes and _is_share_of(b.quotes[-1], a.quotes[-1]):
        return scaled_by(a, b._replace(number=None))
    return None


def _is_own_past(position: Facts, other: Facts) -> bool:
    if position.kind is not Kind.POSITION or other.kind is not Kind.POSITION or not position.rows:
        return False
    now = [(reach.time - 1, reach.series) for reach in position.reach]
    return bool(now) and now == [(reach.time, reach.series) for reach in other.reach]


def _is_share_of(part: Quote, price: Quote) -> bool:
    """Slippage or a fee that was worked out from the very price that it is added to."""
    same = (part.time, part.field, part.series) == (price.time, price.field, price.series)
    return same and not part.exact and price.field is not Field.OTHER


def _as_entry(facts: Facts, exit_price: Facts) -> Facts:
    """What is set against the level at which an order filled is the price that it went in at."""
    if facts.quotes or not exit_price.quotes or {facts.kind, exit_price.kind} != {Kind.PLAIN}:
        return facts
    level = exit_price.quotes[0]
    given = not facts.reach and facts.number is not None and facts.number.terms
    if level.touch is None or not (given or facts.trait is Trait.ANSWER):
        return facts
    return facts._replace(quotes=(Quote(level.time - 1, Phase.UNSURE, Field.OTHER, None, False),))


def _is_unplaced(facts: Facts) -> bool:
    """An input that is known to be a series, but not of what."""
    if facts.kind is not Kind.PLAIN or len(facts.quotes) != 1 or facts.is_setting:
        return False
    quote = facts.quotes[0]
    series = quote.series
    return (
        quote.exact
        and quote.field is Field.OTHER
        and series is not None
        and (series.used or series.parent is not None)
    )


def _adjusted_gain(op: str, a: Facts, b: Facts) -> Facts:
    gain, other = (a, b) if a.kind in GAINS else (b, a)
    kind = gain.kind
    number = other.number
    about_one = (
        number is not None and not number.terms and abs(number.constant - 1) < costs.HIGHEST_RATE
    )
    if about_one or (op == "-" and a.kind is b.kind is Kind.RATIO):
        kind = Kind.RETURN if kind is Kind.RATIO else Kind.RATIO
    elif other.kind is Kind.CASH:
        kind = Kind.PNL
    elif (
        other.kind not in GAINS
        and (other.marked(Taint.STATISTIC) or gain is b)
        and (other.reach or other.marks)
    ):
        return blend(a, b)
    short = op == "-" and gain is b
    earns = (negated(gain) if short else gain).earns
    return blend(a, b, kind)._replace(earns=earns, gate=None if other.reach else gain.gate)
