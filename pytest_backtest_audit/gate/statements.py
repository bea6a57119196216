"""A cell's statements one by one, read with `ast`, which is far quicker than the analyzer."""

from __future__ import annotations

import ast
import copy
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from pytest_backtest_audit.sources import Cell

# An auditor may read newer syntax, or deeper nesting, than this Python's `ast` does.
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")


class Statement(NamedTuple):
    """Of a compound statement, `node` and the lines are the header's alone.

    `scope` names the function or class that holds it, and `condition` is the nearest `if` there.
    """

    node: ast.stmt
    cell: int | None
    line: int
    end_line: int
    scope: str
    condition: ast.expr | None


def statements(cell: Cell) -> list[Statement]:
    with warnings.catch_warnings(action="ignore"):
        return list(_within(ast.parse(cell.code), cell.number, "", None))


def _within(
    node: ast.AST, cell: int | None, scope: str, condition: ast.expr | None
) -> Iterator[Statement]:
    children = [child for block in _BLOCKS for child in getattr(node, block, ())]
    if isinstance(node, ast.stmt):
        header, end_line = node, node.end_lineno or node.lineno
        if children:
            header = copy.copy(node)
            for block in filter(vars(node).__contains__, _BLOCKS):
                setattr(header, block, [])
            end_line = getattr(children[0], "pattern", children[0]).lineno - 1
        yield Statement(header, cell, node.lineno, max(node.lineno, end_line), scope, condition)
    if isinstance(node, DEFINITIONS):
        scope, condition = f"{scope}.{node.name}".removeprefix("."), None
    elif isinstance(node, ast.If):
        condition = node.test
    for child in children:
        yield from _within(child, cell, scope, condition)
