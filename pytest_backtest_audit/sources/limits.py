"""Refuse code whose shape would crash or stall libcst, before libcst sees it."""

from __future__ import annotations

import re

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources.lexical import COMMENT, STRING
from pytest_backtest_audit.sources.source import Cell

MAX_BRACKET_DEPTH = 60
MAX_CHAIN = 500
MAX_BRANCHES = 500
MAX_INDENTS = 100
MAX_ITEMS = 30_000
RECURSION_LIMIT = 10_000

_TOKEN = re.compile(
    rf"""(?P<newline>\n[ \t]*+(?=[^\s#])(?P<branch>elif\b)?)
      | (?P<open>[(\[{{]) | (?P<close>[)\]}}]) | (?P<comma>[,;])
      | (?P<link>[-+*/%@&|^~<>]|\.(?!\d)|\b(?:and|or|not|if|for|lambda|await)\b)
      | (?P<string>{STRING}) | \{COMMENT} | \\\n""",
    re.VERBOSE,
)


def check_shape(cell: Cell) -> None:
    shape = _Shape()
    for token in _TOKEN.finditer(cell.code):
        if excess := shape.feed(token):
            line = cell.code.count("\n", 0, token.end()) + 1
            raise NotAuditedError(f"{cell.where(line)} is past the limit of {excess}")


class _Shape:
    """An estimate of the syntax tree's depth and width, from tokens alone."""

    def __init__(self) -> None:
        self.chain = 0  # operators and calls between the statement and this token
        self.brackets: list[int] = []  # `chain` at each open bracket
        self.items = 0
        self.blocks: list[list[int]] = []  # the indent and the run of `elif`s of each open block

    def feed(self, token: re.Match[str]) -> str | None:
        """Take one token, and name the limit if it passes one."""
        kind = token.lastgroup
        if kind == "link":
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
            self.items += 1
            if self.items > MAX_ITEMS:
                return f"{MAX_ITEMS:,} items in one statement; keep data in a data file"
        elif kind == "newline" and not self.brackets:
            return self._start_statement(token)
        if self.chain > MAX_CHAIN:
            return f"{MAX_CHAIN} chained operators and calls in one expression"
        return None

    def _start_statement(self, token: re.Match[str]) -> str | None:
        self.chain = self.items = 0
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
