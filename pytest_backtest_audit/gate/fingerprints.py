"""Identify a finding by the code at its origin and its trades, whatever the layout or wording."""

from __future__ import annotations

import ast
import re
from functools import lru_cache
from typing import NamedTuple

from pytest_backtest_audit.findings import Evidence, Finding, NotAuditedError
from pytest_backtest_audit.gate.statements import UNREADABLE, Statement, statements
from pytest_backtest_audit.secrets import mask_secrets, mask_settings
from pytest_backtest_audit.sources import Cell, Project
from pytest_backtest_audit.sources.kinds import LOADED, suffix_of

_LONGEST_STATEMENT = 300
# Python versions differ in how they quote a string when they print it.
_SPELLING = re.compile(r"""[\s'"\\]""")
_HEAD = re.compile(r"return\b|[^=(]+?(?= [-+*/]?= |\()")
_UP_TO_AN_OPEN_STRING = re.compile(r"""(?:[^'"]|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")*+""")


class Origin(NamedTuple):
    """The statements that a finding first cites, and the function or class that holds them."""

    scope: str
    code: tuple[str, ...]

    @property
    def essence(self) -> tuple[str, ...]:
        return tuple(map(essence, self.code))


class Excerpt(NamedTuple):
    """The statements under a span. `start` is the file, cell and line where the first begins."""

    start: tuple[str, int | None, int]
    scope: str = ""
    code: tuple[str, ...] = ()
    condition: str = ""


def essence(statement: str) -> str:
    return _SPELLING.sub("", concealed(statement))


def head(statement: str) -> str:
    """What it assigns to, or else its keyword or the function that it calls."""
    return found[0] if (found := _HEAD.match(statement)) else statement


@lru_cache(maxsize=4096)
def concealed(statement: str) -> str:
    """A statement without its secrets. It is the same whether or not it was concealed before."""
    # What is left of a key that the limit on length cut in two would not be recognised.
    if len(statement) == _LONGEST_STATEMENT and (whole := _UP_TO_AN_OPEN_STRING.match(statement)):
        statement = whole[0]
    if not any(mark in statement for mark in "'\"#"):
        return statement
    return mask_secrets(mask_secrets(statement))  # one mask can complete the pattern for another


class Origins:
    """Finds the code that evidence cites in one project, parsing each cell once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._statements: dict[Cell, list[Statement]] = {}

    def of(self, finding: Finding) -> Origin:
        cited = self.at(finding.evidence[0]) if finding.evidence else None
        return Origin(cited.scope, cited.code) if cited else Origin("", ())

    def at(self, span: Evidence) -> Excerpt:
        if not (cell := self._cell(span)):
            return Excerpt((span.path, None, 0))
        if suffix_of(span.path) in LOADED:
            entry = "".join(cell.lines[span.line - 1 : span.line])[span.column : span.end_column]
            if span.column is None:  # a whole line, which a model cites as it saw it
                entry = "".join(mask_settings(cell.text).split("\n")[span.line - 1 : span.line])
            return Excerpt((span.path, None, span.line), code=(entry[:_LONGEST_STATEMENT],))
        try:
            if cell not in self._statements:
                self._statements[cell] = statements(cell)
            cited = [
                each
                for each in self._statements[cell]
                if each.line <= span.end_line and span.line <= each.end_line
            ]
            if cited:
                first, code = cited[0], tuple(_printed(each.node) for each in cited)
                condition = _printed(first.condition) if first.condition else ""
                return Excerpt((span.path, span.cell, first.line), first.scope, code, condition)
        except UNREADABLE:
            pass
        lines = (each.strip() for each in cell.lines[span.line - 1 : span.end_line])
        code = tuple(each[:_LONGEST_STATEMENT] for each in lines if each)
        return Excerpt((span.path, span.cell, span.line), code=code)

    def _cell(self, span: Evidence) -> Cell | None:
        try:
            cells = self._project.read_text(span.path).cells
        except NotAuditedError:
            return None
        return next((cell for cell in cells if cell.number == span.cell), None)


def _printed(node: ast.AST) -> str:
    return ast.unparse(node).strip().replace("\n", " ")[:_LONGEST_STATEMENT]
