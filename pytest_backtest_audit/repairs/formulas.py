"""Which expressions compute the very same thing. An edit must not set one against itself."""

from __future__ import annotations

from collections.abc import Hashable

import libcst as cst

from pytest_backtest_audit.analysis.values import Const, Data, Value, number_of
from pytest_backtest_audit.sources.sites import called, column_of, receiver

_OFF = hash(repr(False))  # an option that is off is as good as left out


class Formulas:
    """Gives each evaluated expression a number, which equal computations share."""

    def __init__(self) -> None:
        self.idle: set[cst.CSTNode] = set()  # comparisons, differences and ratios of equals
        self._of: dict[cst.CSTNode | None, int] = {}
        self._named: dict[Hashable, int] = {}

    def evaluated(self, node: cst.BaseExpression, value: Value) -> None:
        self._of[node] = hash(self._parts(node, value))
        match node:
            case cst.Comparison(
                left, [cst.ComparisonTarget(comparator=right)]
            ) | cst.BinaryOperation(left, cst.Subtract() | cst.Divide(), right) if type(
                value
            ) is Data and self._of.get(left, 0) == self._of.get(right):
                self.idle.add(node)

    def assigned(self, target: cst.BaseExpression, value: Value, statement: cst.CSTNode) -> None:
        is_plain = type(statement) is cst.Assign and statement.targets[0].target is target
        is_whole = type(target) is not cst.Subscript or len(target.slice) == 1
        given = self._of.get(getattr(statement, "value", None)) if is_plain and is_whole else None
        self._named[_name(target, value)] = given or hash((target, len(self._of)))

    def _parts(self, node: cst.BaseExpression, value: Value) -> Hashable:
        of = self._of.get
        if type(value) is Const:
            return repr(value.value)
        if (number := number_of(value)) is not None:
            return number
        if known := self._named.get(_name(node, value)):
            return known
        match node:
            case cst.Call(args=args):
                options = ((getattr(a.keyword, "value", ""), of(a.value)) for a in args)
                given = tuple(option for option in options if option[1] != _OFF)
                return called(node), of(receiver(node)), given
            case cst.Subscript(whole, [cst.SubscriptElement(cst.Index(key))]):
                return of(whole), column_of(node) or of(key)
            case cst.Attribute(whole, attr):
                return of(whole), attr.value
            case cst.BinaryOperation(left, operator, right):
                return of(left), type(operator), of(right)
        return id(value) if type(node) is cst.Name else node


def _name(node: cst.BaseExpression, value: Value) -> Hashable:
    """A variable, while it holds this value, or a column by its table's name."""
    if type(node) is cst.Name:
        return node.value, id(value)
    table = getattr(node, "value", None)
    table = table.value if type(table) is cst.Attribute and table.attr.value == "loc" else table
    return (
        (table.value, column) if type(table) is cst.Name and (column := column_of(node)) else node
    )
