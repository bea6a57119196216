"""Lags: `signal.shift(1)`, `signal[i - 1]`, and a fill at the next open."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator

from pytest_backtest_audit.gate.safeguards.kinds import LAG, Constants, Use
from pytest_backtest_audit.gate.safeguards.syntax import (
    ACCESSORS,
    argument,
    column,
    inputs,
    is_a_time,
    name_of,
    offset,
    option,
    receiver,
    rows,
    targets,
    terms,
    value_of,
    vocabulary,
    words,
)

LAG_WORDS = vocabulary("shift fshift tshift roll lag lagged delay delayed")
_FILLS = vocabulary("fill entry exit exec execution price px")
_POSITIONS = vocabulary("position positions pos held holdings weight weights exposure")
_LIBRARIES = ("np", "numpy", "pd", "pl", "self", "int", "float", "bool")


def uses(statement: ast.stmt, constants: Constants) -> Iterator[Use]:
    written = {word for target in targets(statement) for word in words(name_of(target))}
    reads = [read for part in inputs(statement) for read in _reads(part, 0, constants)]
    for name, when in reads:
        # A later fill is as much a lag as an earlier signal.
        yield Use(LAG, name, when > 0 if written & _FILLS and "open" in words(name) else when < 0)
    # A position that was lagged should still be, whatever it is now made of.
    if written and written <= _POSITIONS and len(lagged := {when < 0 for _, when in reads}) == 1:
        yield Use(LAG, "", lagged.pop())


def _reads(node: ast.AST, when: int, constants: Constants) -> Iterator[tuple[str, int]]:
    """Each series that is read, and whether before its own row (-1), at it, or after it (1)."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Call():
            if (moved := _movement(node, constants)) is not None:
                when, children = moved or when, [receiver(node) or node.func]
            else:
                children[:1] = [node.func.value] if isinstance(node.func, ast.Attribute) else []
                if name_of(node) == "col" and node.args and isinstance(node.args[0], ast.Constant):
                    yield str(node.args[0].value), when
        case ast.Subscript():
            index = rows(node)
            if is_a_time(index):
                when = offset(index, constants) or when
            if column(node):
                yield column(node), _moved_within(node.value, constants) or when
                return
            children = [node.value]
        case ast.Name(id=name):
            yield from () if name in _LIBRARIES else [(name, when)]
        case ast.Attribute(attr=name) if name not in ACCESSORS:
            yield name, _moved_within(node.value, constants) or when
            return
    for child in children:
        yield from _reads(child, when, constants)


def _moved_within(table: ast.expr, constants: Constants) -> int:
    """For a column of `bars.shift(1)` or of `bars.iloc[i - 1]`."""
    return next((when for _, when in _reads(table, 0, constants)), 0)


def _movement(call: ast.Call, constants: Constants) -> int | None:
    """Which way a call moves rows, if that is what it does."""
    if name_of(call) == "rolling" and option(call, "closed", constants) in ("left", "neither"):
        return -1
    if name_of(call).lower() not in LAG_WORDS or not (series := receiver(call)):
        return None
    by = argument(call, "periods", 1 if series in call.args else 0) or argument(call, "n")
    if by is None:
        return -1
    if isinstance(value := value_of(by, constants), int | float):
        return (value < 0) - (value > 0)
    return -terms(by)[0][0]


class _Unlagged(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.keywords = [each for each in node.keywords if each.arg != "closed"]
        return (_movement(node, {}) is not None and receiver(node)) or node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        node.slice = terms(node.slice)[0][1]
        return node


def without_lags(statement: ast.stmt) -> list[str]:
    return [ast.dump(_Unlagged().visit(copy.deepcopy(part))) for part in inputs(statement)]
