"""Find a node by writing out only the lines that hold its text, not the whole module."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter

import libcst as cst

from pytest_backtest_audit.sources.positions import Head, Positions, Span

_WITHIN_A_LINE = (
    cst.BaseExpression,
    cst.BaseSmallStatement,
    cst.Arg,
    cst.Param,
    cst.DictElement,
    cst.WithItem,
)
_NO_MODULE = cst.Module([])


def opening_text(node: cst.CSTNode) -> str:
    """How a node that lies within one logical line begins. Nothing for any other node."""
    if not isinstance(node, _WITHIN_A_LINE):
        return ""
    return _NO_MODULE.code_for_node(node).partition("\n")[0]


class LineFinder:
    """It may miss a node, but never misplaces one: each line is checked against the code."""

    def __init__(self, module: cst.Module, code: str, lines: Sequence[tuple[int, int]]) -> None:
        self._module, self._code, self._lines = module, code, lines
        self._written: set[int] = set()
        self._homes: dict[int, tuple[Positions, int]] = {}  # by the identity of a node
        self._searched_to: dict[str, int] = {}

    def find(self, node: cst.CSTNode, opening: str) -> Span | None:
        while id(node) not in self._homes:
            offset = self._code.find(opening, self._searched_to.get(opening, 0))
            if offset < 0 or not 0 < len(self._heads) == len(self._lines):
                return None
            place = max(bisect_right(self._lines, offset, key=itemgetter(0)) - 1, 0)
            self._searched_to[opening] = max(self._lines[place][1], offset + 1)
            if place not in self._written:
                self._write(place)
        positions, lines_above = self._homes[id(node)]
        return positions.of(node, lines_above)

    @cached_property
    def _heads(self) -> list[Head]:
        return list(_heads(self._module.body, "", self._module.default_indent))

    @cached_property
    def _last_lines(self) -> list[int]:
        numbers, line, counted = [], 1, 0
        for _, end in self._lines:
            line += self._code.count("\n", counted, end - 1)
            numbers.append(line)
            counted = end - 1
        return numbers

    def _write(self, place: int) -> None:
        self._written.add(place)
        positions = Positions(self._module, self._heads[place])
        start, end = self._lines[place]
        text = positions.text.removesuffix("\n")
        if text.endswith(self._code[start:end].removesuffix("\n")):
            home = positions, self._last_lines[place] - text.count("\n") - 1
            self._homes.update(dict.fromkeys(positions.tokens_by_id, home))


def _heads(body: Iterable[cst.CSTNode], indent: str, step: str) -> Iterator[Head]:
    for node in body:
        if type(node) is cst.SimpleStatementLine:
            yield Head(node, indent)
            continue
        yield from (Head(decorator, indent) for decorator in getattr(node, "decorators", ()))
        for clause in _clauses(node):
            yield Head(clause, indent, type(clause) is cst.If and clause is not node)
            block = getattr(clause, "body", clause)
            if isinstance(block, cst.IndentedBlock | cst.Match):
                inner = block.cases if isinstance(block, cst.Match) else block.body
                yield from _heads(inner, indent + (block.indent or step), step)


def _clauses(statement: cst.CSTNode) -> Iterator[cst.CSTNode]:
    yield statement
    yield from getattr(statement, "handlers", ())
    clause: cst.CSTNode | None = statement
    while clause := getattr(clause, "orelse", None):
        yield clause
    if clause := getattr(statement, "finalbody", None):
        yield clause
