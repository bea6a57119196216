"""Find code whose shape would crash or stall libcst, before libcst sees it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pytest_backtest_audit.sources.lexical import COMMENT, STRING

MAX_BRACKET_DEPTH = 60
MAX_CHAIN = 500
MAX_BRANCHES = 500
MAX_INDENTS = 100
MAX_ADJACENT_STRINGS = 2_000
MAX_ITEMS = 30_000
MAX_ITEMS_IN_ALL = 120_000
RECURSION_LIMIT = 10_000

_TOKEN = re.compile(
    rf"""(?P<newline>\n[ \t]*+(?=[^\s#])(?P<branch>elif\b)?)
      | (?P<open>[(\[{{]) | (?P<close>[)\]}}]) | (?P<comma>[,;])
      | (?P<link>[-+*/%@&|^~<>]|\.(?!\d)|\b(?:and|or|not|if|for|await)\b|\blambda\b[\w\s,*]*)
      | (?P<string>{STRING}) | \{COMMENT} | \\\n""",
    re.VERBOSE,
)
_DEEP_INDENT = re.compile(rf"\n[ \t]{{{MAX_INDENTS}}}")
_FORMAT_PREFIX = re.compile(r"\b(?:[ft]r?|r[ft])$", re.IGNORECASE)
_FORMAT_FIELD = re.compile(r"\{\{|(\{[^}]*)")


def passed_limit(code: str, lines: Sequence[tuple[int, int]]) -> tuple[int, str] | None:
    """The first line that is past a limit, and the limit. `lines` are the logical lines."""
    for start, end in _worth_measuring(code, lines):
        if excess := _first_excess(code, start, end):
            offset, limit = excess
            return code.count("\n", 0, offset) + 1, limit
    return None


def _worth_measuring(code: str, lines: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The spans that hold enough characters to pass a limit."""
    if (
        code.count(",") + code.count(";") > MAX_ITEMS_IN_ALL
        or code.count("elif") > MAX_BRANCHES
        or _DEEP_INDENT.search(code)
    ):
        return [(0, len(code))]
    return [
        (start, end)
        for start, end in lines
        if end - start > MAX_BRACKET_DEPTH
        and (end - start > MAX_CHAIN or _openings(code[start:end]) > MAX_BRACKET_DEPTH)
    ]


def _openings(code: str) -> int:
    return code.count("(") + code.count("[") + code.count("{")


def _first_excess(code: str, start: int, end: int) -> tuple[int, str] | None:
    shape = _Shape()
    for token in _TOKEN.finditer(code, start, end):
        if limit := shape.feed(token):
            return token.end(), limit
        if token.lastgroup == "string" and len(token[0]) > MAX_CHAIN:
            for field in _format_fields(code, *token.span()):
                if excess := _first_excess(code, *field):
                    return excess
    return None


def _format_fields(code: str, start: int, end: int) -> list[tuple[int, int]]:
    """The spans of code inside a string, if it is an f-string."""
    if not _FORMAT_PREFIX.search(code[max(start - 3, 0) : start]):
        return []
    return [field.span() for field in _FORMAT_FIELD.finditer(code, start, end) if field[1]]


class _Shape:
    """An estimate of the syntax tree's depth and width, from tokens alone."""

    def __init__(self) -> None:
        self.chain = 0  # operators and calls between the statement and this token
        self.brackets: list[int] = []  # `chain` at each open bracket
        self.items = 0
        self.items_in_all = 0
        self.strings = 0  # written one after another
        self.blocks: list[list[int]] = []  # the indent and the run of `elif`s of each open block

    def feed(self, token: re.Match[str]) -> str | None:
        """Take one token, and name the limit if it passes one."""
        kind = token.lastgroup
        if kind == "string":
            self.strings += 1
            if self.strings > MAX_ADJACENT_STRINGS:
                return f"{MAX_ADJACENT_STRINGS:,} adjacent strings"
        elif kind == "link":
            self.chain += 1
        elif kind == "open":
            self.chain += 1
            self.brackets.append(self.chain)
            if len(self.brackets) > MAX_BRACKET_DEPTH:
                return f"{MAX_BRACKET_DEPTH} nested brackets"
        elif kind == "close" and self.brackets:
            self.chain = self.brackets.pop()
        elif kind == "comma":
            self.chain = self.brackets[-1] if self.brackets else 0
            self.strings = 0
            self.items += 1
            self.items_in_all += 1
            if self.items_in_all > MAX_ITEMS_IN_ALL:
                return f"{MAX_ITEMS_IN_ALL:,} items in one module; keep data in a data file"
            if self.items > MAX_ITEMS:
                return f"{MAX_ITEMS:,} items in one statement; keep data in a data file"
        elif kind == "newline" and not self.brackets:
            return self._start_statement(token)
        if self.chain > MAX_CHAIN:
            return f"{MAX_CHAIN} chained operators and calls in one expression"
        return None

    def _start_statement(self, token: re.Match[str]) -> str | None:
        self.chain = self.items = self.strings = 0
        indent = len(token[0].removesuffix("elif"))
        while self.blocks and self.blocks[-1][0] > indent:
            self.blocks.pop()
        if not self.blocks or self.blocks[-1][0] < indent:
            self.blocks.append([indent, 0])
        block = self.blocks[-1]
        block[1] = block[1] + 1 if token["branch"] else 0
        if block[1] > MAX_BRANCHES:
            return f"{MAX_BRANCHES} elif branches in one statement"
        return f"{MAX_INDENTS} nested blocks" if len(self.blocks) > MAX_INDENTS else None
