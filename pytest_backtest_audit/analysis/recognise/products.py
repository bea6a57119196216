"""What a product or a ratio is, given what its operands are."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import THIS_ROW
from pytest_backtest_audit.analysis.domains.merging import blend, hedged, informed, without_marks
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.operations.prices import (
    GAINS,
    SIZED,
    intervals,
    is_scalar,
    scaled_by,
)
from pytest_backtest_audit.analysis.recognise import costs, order_book, selection, trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Const, Value


def _is_price(facts: Facts) -> bool:
    return bool(facts.quotes) and facts.quotes[0].field not in (Field.VOLUME, Field.OTHER)


def product_of(run: Run, x: Facts, y: Facts, factor: Value) -> Facts | None:
    """What `x * y` is, judged by `x`."""
    if x.kind is Kind.RETURN and x.earns and (held := _earning(run, x, y)) is not None:
        return held
    if x.trait in (Trait.TRADED, Trait.NETTED) and x.rows is not None and costs.is_rate(factor):
        return costs.charged_on_signed(run, x, factor)
    chargeable = x.kind in (Kind.TURNOVER, Kind.CASH) or (x.quotes and x.rows is None)
    if chargeable and costs.is_rate(factor):
        return costs.charged_on(run, x, factor)
    if (
        x.kind is Kind.TURNOVER
        and x.rows is not None
        and is_scalar(y)
        and y.kind is Kind.PLAIN
        and not isinstance(factor, Const)
    ):
        return costs.charged_on(run, x, factor)
    if x.quotes and x.kind in (Kind.PLAIN, Kind.CASH):
        return _priced(run, order_book.multiplied(x, y), y)
    is_price = y.quotes and (y.rows is not None or y.quotes[0].exact)
    if x.kind is Kind.RATIO and y.kind not in (Kind.POSITION, Kind.RETURN) and not is_price:
        return scaled_by(x, y)._replace(kind=y.kind if y.kind in (Kind.CASH, Kind.PNL) else x.kind)
    if x.kind is Kind.PNL and x.quotes and y.kind is Kind.QUANTITY and x.rows is not None:
        return trades.earn(run, y, trades.valued(x), assumed=True)
    if x.kind is Kind.PNL and x.earns:
        return scaled_by(x, y)
    if is_scalar(y) and y.kind in (Kind.PLAIN, Kind.COST) and not is_scalar(x):
        return scaled_by(x, y) if not y.marks or x.kind not in GAINS else None
    return None


def _priced(run: Run, price: Facts, y: Facts) -> Facts | None:
    quote = price.quotes[0]
    if y.kind in (Kind.RETURN, Kind.PNL, Kind.RATIO) or quote.field is Field.VOLUME:
        return None
    if y.quotes and (y.quotes[0].field is not Field.OTHER or not _is_price(price)):
        return blend(price, y)
    if (
        quote.field is Field.OTHER
        and quote.exact
        and y.kind is Kind.POSITION
        and price.kind is Kind.PLAIN
        and (price.rows is not None or not y.touches)
    ):
        held = trades.earn(run, y, trades.assumed_return(price), assumed=True)
        return held._replace(quotes=scaled_by(price, y).quotes, earns=())
    scaled = scaled_by(price, y)
    is_sized = y.kind in SIZED or (bool(y.reach) and all(reach.tested for reach in y.reach))
    if price.rows is not None and is_sized and (y.reach or y.marks):
        held = trades.earn(run, y, trades.valued(price), plain=False)
        return held._replace(kind=Kind.CASH, quotes=scaled.quotes)
    if y.kind in SIZED or (y.kind is Kind.PLAIN and y.number and y.number.nominal >= 2):
        return scaled._replace(kind=Kind.CASH)
    return scaled if y.rows is None or not y.reach else blend(price, y)


def _earning(run: Run, returns: Facts, y: Facts) -> Facts | None:
    start, end, _ = returns.earns[0]
    if returns.rows is None and (start.signal or start.touch or end.touch or end.signal):
        return scaled_by(returns, y)._replace(kind=Kind.PNL)
    trailing = (end.time - start.time - 1).sign == 1 and (end.time - THIS_ROW).sign in (0, -1)
    if returns.rows is not None and end.field not in trades.PRICES:
        return None
    if returns.rows is not None and trailing and y.kind is not Kind.POSITION:
        return None
    if y.kind is Kind.PNL and returns.rows is not None:
        y = trades.as_weight(y)
    if y.kind in (*GAINS, Kind.SCORE, Kind.COST, Kind.PNL, Kind.DATE, Kind.PRESENCE):
        return None
    if y.quotes and y.quotes[0].field is not Field.OTHER:
        return None
    within_a_bar = returns.rows is None and start.time == end.time and len(returns.earns) == 1
    if y.kind is Kind.QUANTITY and within_a_bar and run.timeline is not None:
        return trades.earn(run, informed(y, trades.guarding(run.guard, returns.earns[0])), returns)
    if y.kind in (Kind.POSITION, Kind.QUANTITY, Kind.FORECAST):
        return trades.earn(run, y, returns)
    if not y.reach:
        if y.marks and not y.marked(*selection.INHERITED, Taint.MODEL_MEMORY, Taint.STATISTIC):
            return None
        if y.marked(Taint.STATISTIC) and y.rows is None:
            return trades.earn(run, y, returns, plain=False)._replace(earns=returns.earns)
        return trades.earn(run, y, returns) if y.marks or y.rows is not None else None
    own_bar = any((r.time - end.time).sign == 0 and not (r.cause or r.tested) for r in y.reach)
    return trades.earn(run, y, returns, plain=not own_bar or y.raw is not None)


def _as_a_cap(divisor: Facts) -> Facts:
    """Capital over the highest price is a fixed lot that can always be paid for."""
    highest = all(mark.detail == "max" for mark in divisor.marked(Taint.STATISTIC))
    return hedged(divisor, "it only sets a fixed size", Taint.STATISTIC) if highest else divisor


def ratio_of(run: Run, a: Facts, b: Facts, divisor: Value) -> Facts | None:
    if (
        a.kind is Kind.TURNOVER
        and isinstance(divisor, Const)
        and b.number is not None
        and b.number.constant >= 100
    ):
        return costs.charged_on(run, a, Const(1 / b.number.constant))
    if a.earns and a.kind is not Kind.RATIO and (b.quotes or b.kind is Kind.CASH):
        return blend(a, b, a.kind)._replace(earns=a.earns)
    if (
        a.quotes
        and b.quotes
        and (a.kind is Kind.CASH) is (b.kind is Kind.CASH)
        and (spans := intervals(a, b))
    ):
        return blend(a, b, Kind.RATIO)._replace(earns=spans)
    if b.quotes and b.kind is Kind.PLAIN and b.quotes[0].field is not Field.VOLUME:
        if a.kind in (Kind.CASH, Kind.PNL, *SIZED) or not (a.reach and a.kind is Kind.PLAIN):
            return blend(a, b, Kind.QUANTITY)
        return blend(a, b, Kind.QUANTITY) if a.rows is None and not a.quotes else None
    if is_scalar(a) and not a.marks and b.rows is None and b.marked(Taint.STATISTIC):
        return blend(a, _as_a_cap(b), Kind.QUANTITY)
    if b.kind is Kind.TOTAL and a.roots and not any(root.timed for root in a.roots):
        # Amounts over their sum are weights, and nothing has shown their rows to be dates.
        return blend(a, without_marks(b, Taint.STATISTIC), Kind.POSITION)
    if b.kind is Kind.TOTAL and a.kind not in (Kind.TOTAL, Kind.PNL, Kind.SCORE, *GAINS):
        return blend(a, b, Kind.POSITION)
    if b.kind is Kind.TOTAL and a.kind is Kind.RETURN and b.rows is not None:
        return blend(a, b, Kind.POSITION)
    if b.kind is Kind.TURNOVER and a.kind is not Kind.PNL:
        return blend(a, b, Kind.POSITION)
    if is_scalar(b) and not b.marks and not is_scalar(a):
        return scaled_by(a, b)
    if a.kind is Kind.CASH and b.kind is Kind.CASH:
        return blend(a, b, Kind.PNL)
    return None
