"""A source's libcst tree, and where each node stands in the text."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import chain

import libcst as cst

from pytest_backtest_audit.findings import Evidence, NotAuditedError
from pytest_backtest_audit.sources.lexical import logical_lines
from pytest_backtest_audit.sources.limits import RECURSION_LIMIT, check_shape
from pytest_backtest_audit.sources.line_finder import LineFinder, opening_text
from pytest_backtest_audit.sources.positions import Positions
from pytest_backtest_audit.sources.source import Cell, Source

_STARTS_INDENTED = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]+[^\s#]")
_ECONOMIES = (
    (cst.CSTNode, "__post_init__", cst.CSTNode.__post_init__, tuple),  # a call that does nothing
    (cst, "SimpleWhitespace", cst.SimpleWhitespace, lru_cache(256)(cst.SimpleWhitespace)),
    (cst, "Newline", cst.Newline, lru_cache(4)(cst.Newline)),
)


class Parsed:
    """`body` holds the statements of every code cell, in order."""

    def __init__(self, source: Source) -> None:
        # libcst recurses a few frames for each level of the tree.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
        self.source = source
        self._cells = [_ParsedCell(cell) for cell in source.cells]
        self.body: Sequence[cst.BaseStatement] = [
            statement for cell in self._cells for statement in cell.body
        ]

    def locate(self, node: cst.CSTNode, label: str) -> Evidence:
        opening = opening_text(node)
        by_line = ((each, each.finder.find(node, opening)) for each in self._cells if opening)
        by_cell = ((each, each.positions.of(node)) for each in self._cells)
        for each, span in chain(by_line, by_cell):
            if span:
                return Evidence(
                    path=self.source.name,
                    cell=each.cell.number,
                    line=span.line - each.added_lines,
                    end_line=span.end_line - each.added_lines,
                    column=span.column,
                    end_column=span.end_column,
                    label=label,
                )
        raise LookupError(f"this {type(node).__name__} is not part of {self.source.name}")


class _ParsedCell:
    def __init__(self, cell: Cell) -> None:
        lines = logical_lines(cell.code)
        check_shape(cell, lines)
        self.cell = cell
        # IPython runs a cell that is indented as a whole.
        indented = cell.number is not None and _STARTS_INDENTED.match(cell.code)
        self.added_lines = 1 if indented else 0
        code = "if 1:\n" * self.added_lines + cell.code
        self._module = module = self._parse(code)
        self.finder = LineFinder(module, code, logical_lines(code) if indented else lines)
        self.body: list[cst.BaseStatement] = list(module.body)
        if indented:
            block = cst.ensure_type(module.body[0], cst.If).body
            self.body[:1] = cst.ensure_type(block, cst.IndentedBlock).body

    @cached_property
    def positions(self) -> Positions:
        return Positions(self._module)

    def _parse(self, code: str) -> cst.Module:
        try:
            with _economical():
                return cst.parse_module(code)
        except (cst.ParserSyntaxError, cst.CSTValidationError, ValueError) as error:
            line, cause = _syntax_error(code, error)
            where = self.cell.where(max(line - self.added_lines, 1))
            raise NotAuditedError(f"syntax error at {where}: {cause}") from error


@contextmanager
def _economical() -> Iterator[None]:
    """Spare libcst's parser two jobs that take a third of its time and are of no use to us.

    It checks that each node could be written out, as all can, and makes every space anew.
    """
    for owner, name, _, cheaper in _ECONOMIES:
        setattr(owner, name, cheaper)
    try:
        yield
    finally:
        for owner, name, original, _ in _ECONOMIES:
            setattr(owner, name, original)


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
