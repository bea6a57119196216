"""A source's libcst tree, and where each node stands in the text."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import libcst as cst

from pytest_backtest_audit.findings import Evidence
from pytest_backtest_audit.sources.lexical import logical_lines
from pytest_backtest_audit.sources.limits import RECURSION_LIMIT, passed_limit
from pytest_backtest_audit.sources.line_finder import LineFinder, opening_text
from pytest_backtest_audit.sources.magics import unknown_magic
from pytest_backtest_audit.sources.positions import Positions, Span
from pytest_backtest_audit.sources.runs import Follow, Place, spliced
from pytest_backtest_audit.sources.source import NO_CHUNKS, Cell, NotPythonError, Source

_LINE_NAMED = re.compile(r"(?<= line )\d+")


class Parsed:
    """`body` holds the statements in the order in which they run.

    Those of a file that `%run` brings in stand in its place, and are located in that file.
    """

    def __init__(self, source: Source, follow: Follow) -> None:
        if source.prose:
            raise NotPythonError(NO_CHUNKS)
        # libcst recurses a few frames for each level of the tree.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
        self.source = source
        self._cells = [_ParsedCell(source, *each) for each in spliced(source, follow)]
        self.body: Sequence[cst.BaseStatement] = [
            statement for cell in self._cells for statement in cell.module.body
        ]

    def locate(self, node: cst.CSTNode, label: str) -> Evidence:
        opening = opening_text(node)
        by_line = ((each, each.finder.find(node, opening)) for each in self._cells if opening)
        by_cell = ((each, each.positions.of(node)) for each in self._cells)
        for each, span in chain(by_line, by_cell):
            if span:
                return each.cite(span, label)
        raise LookupError(f"this {type(node).__name__} is not part of {self.source.name}")


class _ParsedCell:
    def __init__(self, source: Source, cell: Cell, places: Sequence[Place] | None) -> None:
        self._source, self._cell, self._places = source, cell, places
        code = cell.code if places is None else "".join(f"{each.code}\n" for each in places)
        lines = logical_lines(code)
        if excess := passed_limit(code, lines):
            place = self._place(excess[0])
            raise place.error(source, f"{place.where} is past the limit of {excess[1]}")
        self.module = self._parse(code)
        self.finder = LineFinder(self.module, code, lines)

    @cached_property
    def positions(self) -> Positions:
        return Positions(self.module)

    def cite(self, span: Span, label: str) -> Evidence:
        first = self._place(span.line)
        # A block may end in a file that it runs.
        own = (self._place(line) for line in range(span.end_line, span.line - 1, -1))
        last = next(p for p in own if p.cell is first.cell and p.line >= first.line)
        columns = first.column(span.column), last.column(span.end_column)
        column, end_column = (None, None) if None in columns else columns
        return Evidence(
            first.source.name, first.line, last.line, label, first.cell.number, column, end_column
        )

    def _place(self, line: int) -> Place:
        if self._places is not None:
            return self._places[min(line, len(self._places)) - 1]
        return Place(self._source, self._cell, line, "".join(self._code_lines[line - 1 : line]))

    @cached_property
    def _code_lines(self) -> list[str]:
        cell = self._cell
        return cell.lines if cell.code is cell.text else cell.code.split("\n")

    def _parse(self, code: str) -> cst.Module:
        try:
            return cst.parse_module(code)
        except (cst.ParserSyntaxError, cst.CSTValidationError, ValueError) as error:
            line, cause = _syntax_error(code, error)
            place = self._place(max(line, 1))
            cause = _LINE_NAMED.sub(lambda n: str(self._place(int(n[0])).line), cause)
            above = [chunk.text for chunk in place.cell.chunks if chunk.line <= place.line]
            if magic := unknown_magic(above[-1] if above else place.cell.text):
                cause += (
                    f" (read as Python, since `%%{magic}` is not known to take another language)"
                )
            raise place.error(self._source, f"syntax error at {place.where}: {cause}") from error


def _syntax_error(code: str, error: Exception) -> tuple[int, str]:
    """Python's own account, which is the more exact; failing that, libcst's."""
    if "\0" in code:
        return code.count("\n", 0, code.index("\0")) + 1, "null byte; save the file as UTF-8"
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except SyntaxError as exact:
        return exact.lineno or 1, exact.msg
    except (ValueError, RecursionError, MemoryError):
        pass
    if isinstance(error, cst.ParserSyntaxError):
        return error.raw_line, error.message
    return 1, str(error)
