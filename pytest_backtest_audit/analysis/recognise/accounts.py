"""Totals that are updated from their own values: cash that is paid, and gains that are booked."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.engine import names, syntax
from pytest_backtest_audit.analysis.operations import arithmetic, fates, prices
from pytest_backtest_audit.analysis.recognise import costs, order_book, trades
from pytest_backtest_audit.analysis.run import Exchange, Run
from pytest_backtest_audit.analysis.values import Const, Data, Items, Value, facts_of, members_of


def updated(
    run: Run, target: cst.BaseExpression, source: cst.BaseExpression, value: Value
) -> Value:
    if isinstance(value, Data) and syntax.is_self_update(target, source):
        value = _updated(run, value, target, source)
    elif type(target) is cst.Tuple and type(source) is cst.Tuple:
        value = _each_updated(run, value, target, source)
    elif run.loops and type(target) is cst.Name:
        _note_fresh(run, target.value)
    if run.exchange is not None and run.timeline is not None:
        _round_trip(run, run.exchange, target, source)
    return value


def augmented(run: Run, node: cst.AugAssign, op: str, old: Value, operand: Value) -> Value:
    if isinstance(old, Data) and isinstance(operand, (Data, Const)) and old.facts.rows is None:
        if isinstance(operand, Data):
            costs.tally(operand.facts)
        if op == "-":
            order_book.note_payment(run, operand.facts)
        old = Data(old.facts._replace(quotes=(), earns=())) if op in "+-" else old
    value = arithmetic.binary(run, op, old, operand)
    fates.combined(run, (old, operand), value)
    if isinstance(value, Data):
        if isinstance(operand, Data) and op in "+-" and not value.facts.quotes:
            signed = prices.negated(operand.facts) if op == "-" else operand.facts
            value = Data(value.facts._replace(quotes=signed.quotes), value.columns)
        is_average = syntax.is_subtracted(node.target, node.value)
        if not is_average and (op in "+-" or _grows(old, value)):
            value = _accumulated(run, value, op, node.target)
    return value


def _updated(run: Run, value: Data, target: cst.BaseExpression, source: cst.BaseExpression) -> Data:
    if not syntax.is_factor(target, source):
        is_average = not (value.facts.earns or value.facts.events) and syntax.is_faded(
            target, source
        )
        return value if is_average else _accumulated(run, value, "+", target)
    if type(target) is not cst.Name or _grows(names.lookup(run, target.value), value):
        return _accumulated(run, value, "*", target)
    return value


def _each_updated(run: Run, values: Value, targets: cst.Tuple, sources: cst.Tuple) -> Value:
    """`cash, held = cash + proceeds, 0`."""
    if not len(members_of(values)) == len(targets.elements) == len(sources.elements):
        return values
    updated = []
    for value, to, of in zip(members_of(values), targets.elements, sources.elements, strict=True):
        if isinstance(value, Data) and syntax.is_self_update(to.value, of.value):
            value = _updated(run, value, to.value, of.value)
        updated.append(value)
    return Items(updated)


def _grows(old: Value, new: Data) -> bool:
    """Whether the factor brought a gain in. Scaling a total does not compound it."""
    before = facts_of(old)
    return (before.earns, before.events) != (new.facts.earns, new.facts.events)


def _note_fresh(run: Run, name: str) -> None:
    """Note the loops in which a name starts afresh on every pass."""
    outer = run.loops[: run.frames[-1].loops] if trades.is_signal(run.guard) else run.loops
    if outer:
        run.scope.fresh_in[name] = tuple(outer)


def _is_valuation(run: Run, target: cst.BaseExpression) -> bool:
    """A total that starts afresh on each bar is no account: nothing is paid into it."""
    return run.timeline in run.scope.fresh_in.get(syntax.dotted(target), ())


def _accumulated(run: Run, total: Data, op: str, target: cst.BaseExpression) -> Data:
    """`total` has just been updated from its own earlier value."""
    facts = total.facts
    if facts.rows is not None and not facts.is_setting:
        if op in "+-":
            trades.pay(run, NOTHING, tuple([quote for quote in facts.quotes if quote.touch]))
        return total
    if facts.quotes and op in "+-" and facts.kind not in (Kind.INDEX, Kind.DATE):
        if _is_valuation(run, target) and not facts.earns:
            return total
        trades.pay(run, facts, facts.quotes)
        facts = facts._replace(kind=Kind.CASH if facts.kind is Kind.PLAIN else facts.kind)
    elif not facts.earns and not facts.events:
        return total
    facts = trades.book(
        run, facts, trades.Booking.ADDED if op in "+-" else trades.Booking.COMPOUNDED
    )
    kind = Kind.PNL if facts.kind in (Kind.RETURN, Kind.RATIO) and facts.events else facts.kind
    kind = Kind.PLAIN if kind in (Kind.RETURN, Kind.RATIO) else kind
    untested = tuple([r._replace(tested=False) for r in facts.reach])
    return Data(facts._replace(kind=kind, quotes=(), earns=(), number=None, reach=untested))


def all_in(run: Run, exchange: Exchange, target: cst.BaseExpression) -> None:
    """`shares = cash / price` and then `cash = 0` is a purchase at that price; so for a sale."""
    if not _is_at_hand(run, exchange):
        return
    spent = _is_part_of(exchange.given, target)
    if spent or (exchange.quotes[0].sign < 0 and facts_of(run.evaluate(target)).kind is Kind.CASH):
        _settle(run, exchange)


def _round_trip(
    run: Run, sale: Exchange, target: cst.BaseExpression, source: cst.BaseExpression
) -> None:
    """`shares = cash / price` and then `cash = shares * later_price` is a purchase and a sale."""
    bought = sale.purchase
    if bought is None or not (_is_at_hand(run, bought) and _is_at_hand(run, sale)):
        return
    is_proceeds = _is_part_of(source, sale.given) and not _is_part_of(source, target)
    if is_proceeds and _is_part_of(bought.given, target):
        at = run.node
        _settle(run, bought)
        _settle(run, sale)
        run.node = at


def _is_part_of(whole: cst.BaseExpression, part: cst.BaseExpression) -> bool:
    return any(syntax.same_expression(part, each) for each in syntax.operands(whole))


def _is_at_hand(run: Run, exchange: Exchange) -> bool:
    return exchange.guard is run.guard and exchange.scope is run.scope


def _settle(run: Run, exchange: Exchange) -> None:
    run.node = exchange.node
    trades.pay(run, NOTHING, tuple([q._replace(exact=False) for q in exchange.quotes]))
    run.exchange = None


def note_exchange(run: Run, node: cst.BinaryOperation, left: Value, right: Value) -> None:
    buying = isinstance(node.operator, (cst.Divide, cst.FloorDivide))
    if not buying and type(node.operator) is not cst.Multiply:
        return
    sides = [(right, node.left)] if buying else [(right, node.left), (left, node.right)]
    for price, given in sides:
        facts = price.facts if isinstance(price, Data) else NOTHING
        if facts.quotes and facts.rows is None and facts.kind is Kind.PLAIN:
            quotes = (prices.negated(facts) if buying else facts).quotes
            kinds = (side.facts.kind for side in (left, right) if isinstance(side, Data))
            sells_shares = not buying and Kind.QUANTITY in kinds
            last = run.exchange
            purchase = last if sells_shares and last and last.quotes[0].sign < 0 else None
            run.exchange = Exchange(quotes, node, given, run.guard, run.scope, purchase)
            return
