"""Assignments, and the bookkeeping of trades that they amount to."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.facts import NOTHING, Facts, Field, Kind
from pytest_backtest_audit.analysis.heap import element
from pytest_backtest_audit.analysis.interpreter import names, syntax
from pytest_backtest_audit.analysis.interpreter.core import Exchange, Interpreter, executes
from pytest_backtest_audit.analysis.interpreter.definitions import SETTER
from pytest_backtest_audit.analysis.interpreter.expressions import OPERATORS, key_of, named
from pytest_backtest_audit.analysis.libraries import table
from pytest_backtest_audit.analysis.linear import ROW, THIS_ROW
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    costs,
    fates,
    iteration,
    order_book,
    outputs,
    prices,
    storing,
    timing,
    trades,
)
from pytest_backtest_audit.analysis.operations.inputs import candle_field, new_input
from pytest_backtest_audit.analysis.values import (
    Class,
    Const,
    Data,
    Instance,
    Items,
    Method,
    Module,
    OneOf,
    Value,
    constant,
    facts_of,
    influenced,
    members_of,
)


@executes(cst.Assign)
def _assign(run: Interpreter, node: cst.Assign) -> str:
    is_test = type(node.value) is cst.Comparison
    value = run.evaluate_test(node.value) if is_test else run.evaluate(node.value)
    run.node = node
    target = node.targets[0].target
    if isinstance(value, Data) and syntax.is_self_update(target, node.value):
        value = _updated(run, value, target, node.value)
    elif type(target) is cst.Tuple and type(node.value) is cst.Tuple:
        value = _each_updated(run, value, target, node.value)
    elif run.loops and type(target) is cst.Name:
        _note_fresh(run, target.value)
    for assigned in node.targets:
        assign(run, assigned.target, named(run, value, node), node)
    return ""


def _updated(
    run: Interpreter, value: Data, target: cst.BaseExpression, source: cst.BaseExpression
) -> Data:
    if not syntax.is_factor(target, source):
        is_average = not (value.facts.earns or value.facts.events) and syntax.is_faded(
            target, source
        )
        return value if is_average else _accumulated(run, value, "+", target)
    if type(target) is not cst.Name or _grows(names.lookup(run, target.value), value):
        return _accumulated(run, value, "*", target)
    return value


def _each_updated(run: Interpreter, values: Value, targets: cst.Tuple, sources: cst.Tuple) -> Value:
    """`cash, held = cash + proceeds, 0`."""
    if not len(members_of(values)) == len(targets.elements) == len(sources.elements):
        return values
    updated = []
    for value, to, of in zip(members_of(values), targets.elements, sources.elements, strict=True):
        if isinstance(value, Data) and syntax.is_self_update(to.value, of.value):
            value = _updated(run, value, to.value, of.value)
        updated.append(value)
    return Items(updated)


@executes(cst.AnnAssign)
def _annotated(run: Interpreter, node: cst.AnnAssign) -> str:
    if node.value is not None:
        assign(run, node.target, named(run, run.evaluate(node.value), node), node)
    return ""


@executes(cst.AugAssign)
def _augmented(run: Interpreter, node: cst.AugAssign) -> str:
    old, operand = run.evaluate(node.target), run.evaluate(node.value)
    run.node = node
    op = OPERATORS.get(type(node.operator), "^")
    if isinstance(old, Items) and op in "+|":
        iteration.extend(run, old, operand)
        return ""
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
    assign(run, node.target, value, node)
    return ""


def _grows(old: Value, new: Data) -> bool:
    """Whether the factor brought a gain in. Scaling a total does not compound it."""
    before = facts_of(old)
    return (before.earns, before.events) != (new.facts.earns, new.facts.events)


def _note_fresh(run: Interpreter, name: str) -> None:
    """Note the loops in which a name starts afresh on every pass."""
    outer = run.loops[: run.frames[-1].loops] if trades.is_signal(run.guard) else run.loops
    if outer:
        run.scope.fresh_in[name] = tuple(outer)


def _is_valuation(run: Interpreter, target: cst.BaseExpression) -> bool:
    """A total that starts afresh on each bar is no account: nothing is paid into it."""
    return run.timeline in run.scope.fresh_in.get(syntax.dotted(target), ())


def _accumulated(run: Interpreter, total: Data, op: str, target: cst.BaseExpression) -> Data:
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


def _all_in(run: Interpreter, exchange: Exchange, target: cst.BaseExpression) -> None:
    """`shares = cash / price` and then `cash = 0` is a purchase at that price; so for a sale."""
    if exchange.guard is not run.guard or exchange.scope is not run.scope:
        return
    spent = any(syntax.same_expression(target, part) for part in syntax.operands(exchange.given))
    if spent or (exchange.quotes[0].sign < 0 and facts_of(run.evaluate(target)).kind is Kind.CASH):
        run.node = exchange.node
        trades.pay(run, NOTHING, tuple([q._replace(exact=False) for q in exchange.quotes]))
        run.exchange = None


def assign(run: Interpreter, target: cst.BaseExpression, value: Value, at: cst.CSTNode) -> None:
    if type(target) is cst.Tuple or type(target) is cst.List:
        _unpack(run, target, value, at)
        return
    run.node = at
    if run.exchange is not None and constant(value, 1) == 0:
        _all_in(run, run.exchange, target)
        run.node = at
    if isinstance(value, Data) and len(value.slots) == 1:
        value = _traced(run, value, target)
    if type(target) is cst.Name:
        names.bind(run, target.value, value)
    elif type(target) is cst.Attribute:
        owner = run.evaluate(target.value)
        run.node = at
        set_attribute(run, owner, target.attr.value, value)
    elif type(target) is cst.Subscript:
        container, key = run.evaluate(target.value), key_of(run, target)
        run.node = at
        if isinstance(container, Instance) and container.cls.find("__setitem__"):
            run.call_method(container, "__setitem__", [key, value], {})
        elif not table.set_item(run, container, key, value):
            checkpoint = run.heap.checkpoint()
            storing.store(run, container, key, value)
            fates.broadcast(run, container, value)
            storing.share(run, container, checkpoint)
            outputs.stored(run, container, key)
            _write_through(run, target.value, container)


def set_attribute(run: Interpreter, owner: Value, name: str, value: Value) -> None:
    if isinstance(owner, OneOf):
        for option in owner.options:
            set_attribute(run, option, name, value)
    elif isinstance(owner, Instance) and (setter := owner.cls.find(SETTER.format(name))):
        run.call(setter, [owner, value])
    elif isinstance(owner, (Instance, Class)):
        run.heap.write(owner.slots, name, value)
    elif isinstance(owner, Module):
        run.heap.write(owner.scope.slots, name, value)
    else:
        table.set_attribute(run, owner, name, value)


def _traced(run: Interpreter, value: Data, target: cst.BaseExpression) -> Data:
    """Add this assignment to the trail of whatever in the value may become evidence."""
    facts = value.facts
    traced = trades.kept(run, facts) if facts.quotes else facts
    if facts.reach and any(reach.trail for reach in facts.reach):
        traced = _with_step(run, traced, target)
    elif facts.rows is None and facts.quotes and facts.quotes[0].field is Field.CLOSE:
        trail = (run.step("origin: this bar's close is read"),)
        traced = traced._replace(reach=tuple([r._replace(trail=trail) for r in facts.reach]))
    if facts.rows is None and len(traced.quotes) == 1 and not traced.quotes[0].trail:
        priced = traced.quotes[0]._replace(trail=(run.step("path: the price of the trade"),))
        traced = traced._replace(quotes=(priced,))
    if facts.has_hindsight:
        name = syntax.last_name(target)
        fates.stored(run, facts, name, f"`{name}`")
    return passed_here(run, value, traced)


def passed_here(run: Interpreter, value: Data, facts: Facts) -> Data:
    """The value with these facts, noting that it has come through this statement."""
    if facts.reach and facts.raw is None:
        bit = run.ledger.statement_bit(run.step(""))
        facts = facts._replace(reach=tuple([r._replace(via=r.via | bit) for r in facts.reach]))
    if facts is value.facts:
        return value
    result = value.map(lambda _: facts)
    result.maker, result.members = value.maker, value.members
    if value.facts.rows is not None and facts.quotes and facts.quotes[0].field is Field.OTHER:
        result.stands_for = value.stands_for or (value,)  # it may be a table with two names
    return result


def _with_step(run: Interpreter, facts: Facts, target: cst.BaseExpression) -> Facts:
    name = f"`{target.value}`" if type(target) is cst.Name else "this"
    reach = []
    for r in facts.reach:
        if r.trail and (r.cause or facts.kind is Kind.POSITION):
            ahead = r.time.weight(ROW) and (r.time - THIS_ROW).sign == 1
            label = f"path: {name} inherits {r.time if ahead else 'it'}"
            r = r._replace(trail=timing.extended(run, r.trail, label))
        reach.append(r)
    return facts._replace(reach=tuple(reach))


def _unpack(run: Interpreter, target: cst.Tuple | cst.List, value: Value, at: cst.CSTNode) -> None:
    places = target.elements
    star = next((i for i, e in enumerate(places) if type(e) is cst.StarredElement), None)
    parts: list[Value]
    if isinstance(value, Instance) and len(value.cls.fields) == len(places):
        value = Items([run.attribute(value, name) for name in value.cls.fields], False, value.facts)
    if isinstance(value, Items) and not value.contents.more and value.contents.items:
        items, _, presence = value.contents
        parts = [influenced(item, presence) for item in items]
        if star is not None:
            tail = len(parts) - (len(places) - star - 1)
            parts[star:tail] = [Items(parts[star:tail])]
    elif isinstance(value, Data) and len(places) > 4 and candle_field(value.facts, 0):
        fields = [candle_field(value.facts, place) or "#" for place in range(len(places))]
        parts = [table.attribute(run, value, field) for field in fields]
    elif isinstance(value, Data) and len(value.slots) == len(places) + 1:
        parts = [Data(facts) for facts in value.columns.values()]
    elif isinstance(value, Data) and value.facts.raw is not None:
        loaded = value.facts.raw.root.loaded
        rows = value.facts.rows
        parts = [
            table.attribute(run, value, f"#{i}") if loaded or not rows else new_input(rows=rows)
            for i in range(len(places))
        ]
    elif isinstance(value, Data) and any(reach.doubt for reach in value.facts.reach):
        # Unknown code that returns several tables may have split the one that it was given.
        parts = [value.map(_some_rows) for _ in places]
    else:
        parts = [element(value) if isinstance(value, Items) else value] * len(places)
    parts += [Data(NOTHING)] * (len(places) - len(parts))
    for place, part in zip(places, parts, strict=False):
        assign(run, place.value, named(run, part, at) if isinstance(part, Const) else part, at)


def _write_through(run: Interpreter, column: cst.BaseExpression, written: Value) -> None:
    """`table["signal"][rows] = 1` was meant for the table, and older pandas puts it there."""
    if isinstance(written, Method) and type(column) is cst.Attribute:
        column, written = column.value, written.receiver
    if not isinstance(written, Data) or not isinstance(column, (cst.Subscript, cst.Attribute)):
        return
    at = run.node
    owner = run.evaluate(column.value)
    run.node = at
    if isinstance(owner, Data) and written.name is not None and written.name in owner.slots:
        run.heap.write(owner.slots, written.name, written.facts)
        outputs.stored(run, owner, Const(written.name))


def _some_rows(facts: Facts) -> Facts:
    return facts._replace(rows=facts.rows and facts.rows._replace(known=False))
