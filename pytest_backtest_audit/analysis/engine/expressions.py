"""Evaluating expressions."""

from __future__ import annotations

import ast
import warnings

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.engine import names, syntax
from pytest_backtest_audit.analysis.engine.core import Interpreter, evaluates
from pytest_backtest_audit.analysis.values import (
    KEYS,
    NONE,
    REST,
    Const,
    Data,
    Items,
    Mapping,
    Pair,
    Slice,
    Value,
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


@evaluates(cst.Name)
def _name(run: Interpreter, node: cst.Name) -> Value:
    value = names.lookup(run, node.value)
    return run.read(node, value)


@evaluates(cst.Integer, cst.Float, cst.SimpleString)
def _literal(run: Interpreter, node: cst.Integer | cst.Float | cst.SimpleString) -> Value:
    known = run.literals.get(id(node))
    if known is None:
        held = _literal_value(node)
        step = Step(run.scope.parsed, node, "") if isinstance(held, str) else None
        run.meets_literal(held)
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
    return run.joined_text([run.evaluate(node.left), run.evaluate(node.right)])


@evaluates(cst.FormattedString)
def _formatted(run: Interpreter, node: cst.FormattedString) -> Value:
    here = Step(run.scope.parsed, node, "")
    return run.joined_text(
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
    return run.read(node, value)


def key_of(run: Interpreter, node: cst.Subscript) -> Value:
    parts: list[Value] = []
    for element in node.slice:
        part = element.slice
        if type(part) is cst.Slice:
            bounds = (part.lower, part.upper, part.step)
            parts.append(Slice(*[NONE if b is None else run.evaluate(b) for b in bounds]))
        elif type(part) is cst.Index:
            parts.append(run.evaluate(part.value))
    return parts[0] if len(parts) == 1 else Pair(parts)


@evaluates(cst.Subscript)
def _subscript(run: Interpreter, node: cst.Subscript) -> Value:
    container, key = run.evaluate(node.value), key_of(run, node)
    run.node = node
    value = run.item(container, key)
    return run.read(node, value)


@evaluates(cst.BinaryOperation)
def _binary(run: Interpreter, node: cst.BinaryOperation) -> Value:
    left, right = run.evaluate(node.left), run.evaluate(node.right)
    run.node = node
    return run.computed(node, OPERATORS.get(type(node.operator), "^"), left, right)


@evaluates(cst.UnaryOperation)
def _unary(run: Interpreter, node: cst.UnaryOperation) -> Value:
    value = run.evaluate(node.expression)
    run.node = node
    return run.unary(node, value)


@evaluates(cst.BooleanOperation)
def _boolean(run: Interpreter, node: cst.BooleanOperation) -> Value:
    left = run.evaluate(node.left)
    conjunction = type(node.operator) is cst.And
    known = run.truth(left)
    if known is not None:
        return run.evaluate(node.right) if known is conjunction else left
    right = run.evaluate(node.right)
    run.node = node
    return run.boolean(left, right, conjunction)


@evaluates(cst.Comparison)
def _comparison(run: Interpreter, node: cst.Comparison) -> Value:
    testing, run.testing = run.testing, True
    left_node, left = node.left, run.evaluate(node.left)
    result: Value | None = None
    for target in node.comparisons:
        right = run.evaluate(target.comparator)
        run.node = node
        test = run.compare(target.operator, left, right, (left_node, target.comparator))
        result = test if result is None else run.binary("&", result, test)
        left_node, left = target.comparator, right
    run.testing = testing
    return result or NONE


@evaluates(cst.IfExp)
def _conditional(run: Interpreter, node: cst.IfExp) -> Value:
    test = run.evaluate_test(node.test)
    known = run.truth(test)
    if known is not None and not run.reopens(test):
        return run.evaluate(node.body if known else node.orelse)
    return run.conditional(node, test)


@evaluates(cst.Tuple, cst.List, cst.Set)
def _items(run: Interpreter, node: cst.Tuple | cst.List | cst.Set) -> Value:
    items, more = [], False
    for element in node.elements:
        value = run.evaluate(element.value)
        if type(element) is cst.StarredElement:
            spliced, open_ended = run.unpacked(value)
            items += spliced
            more |= open_ended
        else:
            items.append(value)
    return run.listed(Step(run.scope.parsed, node, ""), Items(items, more))


@evaluates(cst.Dict)
def _dict(run: Interpreter, node: cst.Dict) -> Value:
    result = Mapping()
    for element in node.elements:
        if type(element) is cst.DictElement:
            key, value = run.evaluate(element.key), run.evaluate(element.value)
            # What a loop builds is a record, not a table of settings.
            value = value if run.timeline else named(run, value, element)
            run.node = element
            run.set_entry(result, key, value)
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
        run.extend(yields, run.evaluate(node.value.item))
    else:
        value = run.evaluate(node.value) if node.value else NONE
        run.node = node
        run.append(yields, (value,))
    return Data(NOTHING)
