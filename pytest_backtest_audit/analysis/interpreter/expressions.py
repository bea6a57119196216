"""Evaluating expressions."""

from __future__ import annotations

import ast
import warnings

import libcst as cst

from pytest_backtest_audit.analysis.facts import NOTHING, Facts, Field, Kind, Phase, Quote, Step
from pytest_backtest_audit.analysis.heap import choose, join
from pytest_backtest_audit.analysis.interpreter import names, syntax
from pytest_backtest_audit.analysis.interpreter.core import Exchange, Interpreter, evaluates
from pytest_backtest_audit.analysis.merging import blend
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    dates,
    fates,
    indexing,
    iteration,
    order_book,
    prices,
    storing,
    text,
    trades,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.deferring import defer
from pytest_backtest_audit.analysis.values import (
    KEYS,
    NONE,
    REST,
    Const,
    Data,
    Deferred,
    Items,
    Mapping,
    Slice,
    Value,
    facts_of,
    is_none,
    is_setting,
    unknown,
)

OPERATORS: dict[type, str] = {
    **dict.fromkeys([cst.Add, cst.AddAssign], "+"),
    **dict.fromkeys([cst.Subtract, cst.SubtractAssign], "-"),
    **dict.fromkeys([cst.Multiply, cst.MultiplyAssign], "*"),
    **dict.fromkeys([cst.Divide, cst.DivideAssign], "/"),
    **dict.fromkeys([cst.FloorDivide, cst.FloorDivideAssign], "//"),
    **dict.fromkeys([cst.Modulo, cst.ModuloAssign], "%"),
    **dict.fromkeys([cst.Power, cst.PowerAssign], "**"),
    **dict.fromkeys([cst.MatrixMultiply, cst.MatrixMultiplyAssign], "@"),
    **dict.fromkeys([cst.BitAnd, cst.BitAndAssign], "&"),
    **dict.fromkeys([cst.BitOr, cst.BitOrAssign], "|"),
    cst.LessThan: "<",
    cst.LessThanEqual: "<=",
    cst.GreaterThan: ">",
    cst.GreaterThanEqual: ">=",
    cst.Equal: "==",
    cst.NotEqual: "!=",
}
TRADING_DAYS_A_YEAR = 252


@evaluates(cst.Name)
def _name(run: Interpreter, node: cst.Name) -> Value:
    value = names.lookup(run, node.value)
    return _at_level(run, node, value) if run.touches else value


def _at_level(run: Interpreter, node: cst.BaseExpression, value: Value) -> Value:
    """Under `if low <= stop:`, `stop` is the price at which that order is said to fill."""
    if not isinstance(value, Data):
        return value
    for touch in run.touches:
        if touch.side is Field.OPEN:
            if not run.testing and _is_open(value.facts):
                run.ledger.handles_gaps = True
                value = _after_a_gap(run, value)
        elif syntax.same_expression(node, touch.level):
            trail = (touch.step, Step(run.scope.parsed, node, "path: filled at the level itself"))
            earlier = [missed for missed in run.missed if missed.time == touch.time]
            if earlier and all(missed.side not in (touch.side, Field.OPEN) for missed in earlier):
                touch = touch._replace(after=earlier[-1].step)
            if type(node) is not cst.Name:
                field = syntax.dotted(node).rpartition(".")[2]
                touch = touch._replace(is_stop=vocabulary.is_stop(field))
            same_bar = (r for r in value.facts.reach if r.time == touch.time and not r.tested)
            touch = touch._replace(set_by=next((r for r in same_bar if r.phase > Phase.OPEN), None))
            quote = Quote(touch.time, Phase.DURING, Field.LEVEL, None, False, None, trail, touch)
            return Data(Facts(reach=value.facts.reach, marks=value.facts.marks, quotes=(quote,)))
    return value


def _after_a_gap(run: Interpreter, opened: Data) -> Data:
    """An order that the bar's range fills, but at the open because that lies beyond its level."""
    reached = next((touch for touch in run.touches if touch.side is not Field.OPEN), None)
    if reached is None:
        return opened
    quote = Quote(reached.time, Phase.DURING, Field.LEVEL, None, False, touch=reached)
    return Data(opened.facts._replace(quotes=(quote,)))


def _is_open(facts: Facts) -> bool:
    return any(quote.field is Field.OPEN for quote in facts.quotes)


@evaluates(cst.Integer, cst.Float, cst.SimpleString)
def _literal(run: Interpreter, node: cst.Integer | cst.Float | cst.SimpleString) -> Value:
    known = run.literals.get(id(node))
    if known is None:
        held = _literal_value(node)
        step = Step(run.scope.parsed, node, "") if isinstance(held, str) else None
        run.ledger.trading_days |= held == TRADING_DAYS_A_YEAR
        known = run.literals[id(node)] = Const(held, step)
    return known


def _literal_value(node: cst.Integer | cst.Float | cst.SimpleString) -> object:
    source = node.value
    if isinstance(node, cst.Float):
        return float(source)
    if isinstance(node, cst.Integer):
        return int(source, 0) if len(source) < 40 and source.strip("0_") else 0
    if "\\" not in source:
        quoted = source.lstrip("bBrRuU")
        return quoted[3:-3] if quoted.startswith(('"""', "'''")) else quoted[1:-1]
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.literal_eval(source)
        except (SyntaxError, ValueError):
            return node.raw_value


@evaluates(cst.Ellipsis)
def _ellipsis(run: Interpreter, node: cst.Ellipsis) -> Value:
    return Const(Ellipsis)


@evaluates(cst.ConcatenatedString)
def _concatenated(run: Interpreter, node: cst.ConcatenatedString) -> Value:
    return text.joined([run.evaluate(node.left), run.evaluate(node.right)])


@evaluates(cst.FormattedString)
def _formatted(run: Interpreter, node: cst.FormattedString) -> Value:
    here = Step(run.scope.parsed, node, "")
    return text.joined(
        [
            run.evaluate(part.expression)
            if type(part) is cst.FormattedStringExpression
            else Const(getattr(part, "value", ""), here)
            for part in node.parts
        ]
    )


@evaluates(cst.Attribute)
def _attribute(run: Interpreter, node: cst.Attribute) -> Value:
    owner = run.evaluate(node.value)
    run.node = node
    value = names.attribute(run, owner, node.attr.value)
    return _at_level(run, node, value) if run.touches else value


def key_of(run: Interpreter, node: cst.Subscript) -> Value:
    parts: list[Value] = []
    for element in node.slice:
        part = element.slice
        if type(part) is cst.Slice:
            bounds = (part.lower, part.upper, part.step)
            parts.append(Slice(*[NONE if b is None else run.evaluate(b) for b in bounds]))
        elif type(part) is cst.Index:
            parts.append(run.evaluate(part.value))
    return parts[0] if len(parts) == 1 else indexing.Pair(parts)


@evaluates(cst.Subscript)
def _subscript(run: Interpreter, node: cst.Subscript) -> Value:
    container, key = run.evaluate(node.value), key_of(run, node)
    run.node = node
    value = run.item(container, key)
    return _at_level(run, node, value) if run.touches else value


@evaluates(cst.BinaryOperation)
def _binary(run: Interpreter, node: cst.BinaryOperation) -> Value:
    left, right = run.evaluate(node.left), run.evaluate(node.right)
    run.node = node
    result = arithmetic.binary(run, OPERATORS.get(type(node.operator), "^"), left, right)
    if isinstance(result, Data) and result.facts.kind in (Kind.QUANTITY, Kind.CASH):
        _note_exchange(run, node, left, right)
    fates.combined(run, (left, right), result)
    return result


def _note_exchange(run: Interpreter, node: cst.BinaryOperation, left: Value, right: Value) -> None:
    buying = isinstance(node.operator, (cst.Divide, cst.FloorDivide))
    if not buying and type(node.operator) is not cst.Multiply:
        return
    sides = [(right, node.left)] if buying else [(right, node.left), (left, node.right)]
    for price, given in sides:
        facts = price.facts if isinstance(price, Data) else NOTHING
        if facts.quotes and facts.rows is None and facts.kind is Kind.PLAIN:
            quotes = (prices.negated(facts) if buying else facts).quotes
            run.exchange = Exchange(quotes, node, given, run.guard, run.scope)
            return


@evaluates(cst.UnaryOperation)
def _unary(run: Interpreter, node: cst.UnaryOperation) -> Value:
    value = run.evaluate(node.expression)
    run.node = node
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


@evaluates(cst.BooleanOperation)
def _boolean(run: Interpreter, node: cst.BooleanOperation) -> Value:
    left = run.evaluate(node.left)
    conjunction = type(node.operator) is cst.And
    known = comparison.truth(left)
    if known is not None:
        return run.evaluate(node.right) if known is conjunction else left
    right = run.evaluate(node.right)
    run.node = node
    known = comparison.truth(right)
    is_test = isinstance(left, Data) and left.facts.kind in (Kind.POSITION, Kind.PRESENCE)
    if not is_test and not conjunction and facts_of(right).kind is not Kind.POSITION:
        fallback = isinstance(left, Data) and isinstance(right, Const) and not is_setting(right)
        return left if fallback else join(left, right)
    if known is not None and known is not conjunction and is_test:
        return right
    a, b = comparison.condition(left), comparison.condition(right)
    return Data(dates.both(run, "&" if conjunction else "|", a, b))


@evaluates(cst.Comparison)
def _comparison(run: Interpreter, node: cst.Comparison) -> Value:
    testing, run.testing = run.testing, True
    left_node, left = node.left, run.evaluate(node.left)
    result: Value | None = None
    for target in node.comparisons:
        right = run.evaluate(target.comparator)
        run.node = node
        op = type(target.operator)
        if op in OPERATORS:
            test = comparison.compare(
                run, OPERATORS[op], left, right, (left_node, target.comparator)
            )
        elif op in (cst.In, cst.NotIn):
            test = comparison.contains(run, left, right, negated=op is cst.NotIn)
            if isinstance(test, Const) and run.settings.reopens(right):
                test = Data(Facts(Kind.POSITION))
        else:
            test = _identity(left, right, negated=op is cst.IsNot)
        test = _by(left, _by(right, test))
        fates.combined(run, (left, right), test)
        result = test if result is None else arithmetic.binary(run, "&", result, test)
        left_node, left = target.comparator, right
    run.testing = testing
    return result or NONE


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


@evaluates(cst.IfExp)
def _conditional(run: Interpreter, node: cst.IfExp) -> Value:
    test = run.evaluate_test(node.test)
    known = comparison.truth(test)
    if known is not None and not run.settings.reopens(test):
        return run.evaluate(node.body if known else node.orelse)
    condition = comparison.condition(test)
    guard, touches = run.guard, run.touches
    inherited = comparison.guarding(condition)
    run.guard, run.touches = blend(guard, inherited), touches + condition.touches
    chosen = run.evaluate(node.body)
    run.touches = touches + comparison.gap_tests(condition)
    other = run.evaluate(node.orelse)
    run.guard, run.touches = guard, touches
    run.node = node
    if (price := order_book.side_by_sign(run, condition, chosen, other)) is not None:
        return price
    gate = inherited._replace(trait=condition.trait)
    decides = any(r.tested for r in gate.reach) or condition.kind is Kind.POSITION
    if decides and (held := trades.gated(run, gate, chosen, other)) is not None:
        return held
    return choose(
        chosen, other, dates.deciding(run, condition, inherited), optional=not inherited.reach
    )


@evaluates(cst.Tuple, cst.List, cst.Set)
def _items(run: Interpreter, node: cst.Tuple | cst.List | cst.Set) -> Value:
    items, more = [], False
    for element in node.elements:
        value = run.evaluate(element.value)
        if type(element) is cst.StarredElement:
            spliced, open_ended = iteration.unpacked(run, value)
            items += spliced
            more |= open_ended
        else:
            items.append(value)
    return text.noting_tickers(Step(run.scope.parsed, node, ""), Items(items, more))


@evaluates(cst.Dict)
def _dict(run: Interpreter, node: cst.Dict) -> Value:
    result = Mapping()
    for element in node.elements:
        if type(element) is cst.DictElement:
            key, value = run.evaluate(element.key), run.evaluate(element.value)
            # What a loop builds is a record, not a table of settings.
            value = value if run.timeline else named(run, value, element)
            run.node = element
            storing.set_entry(run, result, key, value)
        elif isinstance(spliced := run.evaluate(element.value), Mapping):
            result.slots.update(spliced.slots)
        else:
            result.slots.setdefault(REST, spliced)
            result.slots.setdefault(KEYS, unknown())
    return result


def named(run: Interpreter, value: Value, node: cst.CSTNode) -> Value:
    """A constant remembers where it was given a name, to be cited as a setting."""
    if isinstance(value, Const) and value.step is None and value.value is not None:
        return Const(value.value, Step(run.scope.parsed, node, ""), value.facts, value.fallback)
    return value


@evaluates(cst.NamedExpr)
def _walrus(run: Interpreter, node: cst.NamedExpr) -> Value:
    value = run.evaluate(node.value)
    names.bind(run, syntax.dotted(node.target), value)
    return value


@evaluates(cst.Await)
def _await(run: Interpreter, node: cst.Await) -> Value:
    return run.evaluate(node.expression)


@evaluates(cst.Yield)
def _yield(run: Interpreter, node: cst.Yield) -> Value:
    frame = run.frames[-1]
    frame.yields = yields = frame.yields or Items([], more=True)
    if isinstance(node.value, cst.From):
        iteration.extend(run, yields, run.evaluate(node.value.item))
    else:
        value = run.evaluate(node.value) if node.value else NONE
        run.node = node
        storing.append(run, yields, (value,))
    return Data(NOTHING)
