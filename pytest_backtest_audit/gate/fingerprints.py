"""Identify a finding by the code at its origin, so that layout and wording do not matter."""

from __future__ import annotations

import ast
import copy
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from pytest_backtest_audit.findings import Evidence, Finding, NotAuditedError
from pytest_backtest_audit.sources import Cell, Project

_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_LONGEST_STATEMENT = 300
# Python versions differ in how they quote a string when they print it.
_SPELLING = re.compile(r"""[\s'"\\]""")


class Origin(NamedTuple):
    """The statements that a finding first cites, and the function or class that holds them."""

    scope: str
    code: tuple[str, ...]

    @property
    def essence(self) -> tuple[str, ...]:
        return tuple(_SPELLING.sub("", statement) for statement in self.code)


class _Statement(NamedTuple):
    line: int
    end_line: int
    scope: str
    node: ast.stmt


class Origins:
    """Finds origins in one project, parsing each cell once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._statements: dict[Cell, list[_Statement]] = {}

    def of(self, finding: Finding) -> Origin:
        return self.with_start(finding)[0]

    def with_start(self, finding: Finding) -> tuple[Origin, tuple[int | None, int]]:
        """The origin, and the cell and line at which its first statement starts."""
        if not finding.evidence or not (cell := self._cell(finding.evidence[0])):
            return Origin("", ()), (None, 0)
        span = finding.evidence[0]
        try:
            cited = [
                each
                for each in self._parse(cell)
                if each.line <= span.end_line and span.line <= each.end_line
            ]
            code = [_printed(each.node) for each in cited]
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            # The auditor may read newer syntax than this Python does.
            cited, code = [], []
        code = code or [line.strip() for line in cell.lines[span.line - 1 : span.end_line]]
        scope, line = (cited[0].scope, cited[0].line) if cited else ("", span.line)
        origin = Origin(scope, tuple(each[:_LONGEST_STATEMENT] for each in code if each))
        return origin, (span.cell, line)

    def _cell(self, span: Evidence) -> Cell | None:
        try:
            cells = self._project.read(span.path).cells
        except NotAuditedError:
            return None
        return next((cell for cell in cells if cell.number == span.cell), None)

    def _parse(self, cell: Cell) -> list[_Statement]:
        if cell not in self._statements:
            with warnings.catch_warnings(action="ignore"):
                self._statements[cell] = list(_statements(ast.parse(cell.code), ""))
        return self._statements[cell]


def _statements(node: ast.AST, scope: str) -> Iterator[_Statement]:
    """A compound statement owns the lines of its header only."""
    children = [child for block in _BLOCKS for child in getattr(node, block, ())]
    if isinstance(node, ast.stmt):
        end_line = node.end_lineno or node.lineno
        if children:
            end_line = getattr(children[0], "pattern", children[0]).lineno - 1
        yield _Statement(node.lineno, max(node.lineno, end_line), scope, node)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        scope = f"{scope}.{node.name}".removeprefix(".")
    for child in children:
        yield from _statements(child, scope)


def _printed(statement: ast.stmt) -> str:
    header = copy.copy(statement)
    for block in _BLOCKS:
        if hasattr(header, block):
            setattr(header, block, [])
    return ast.unparse(header).strip().replace("\n", " ")
