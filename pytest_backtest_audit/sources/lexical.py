"""Tell code from strings and comments, at a small fraction of a parser's cost."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

STRING = "|".join(
    [rf"{q}{q}{q}(?:[^{q}\\]++|\\[\s\S]|{q}(?!{q}{q}))*+(?:{q}{q}{q}|\Z)" for q in "\"'"]
    + [rf"{q}(?:[^{q}\\\n]++|\\[\s\S])*+{q}?" for q in "\"'"]
)
COMMENT = r"#[^\n]*"
_STRING_OR_COMMENT = re.compile(f"{STRING}|{COMMENT}")
_STRUCTURE = re.compile(rf"{STRING}|{COMMENT}|\\\n|[()\[\]{{}}\n]")
_ORDINARY_NESTING = 4


def statement_end(code: str, start: int) -> int:
    """The offset just past the line that ends the statement: the first with no bracket open."""
    depth = 0
    for token in _STRUCTURE.finditer(code, start):
        if token[0] == "\n" and depth <= 0:
            return token.end()
        depth += (token[0] in "([{") - (token[0] in ")]}")
    return len(code)


@cache
def _ordinary_statement() -> re.Pattern[str]:
    """Blank lines, then a statement whose brackets nest no deeper than most do."""
    flat = rf"""[^()\[\]{{}}'"#\\\n]++|{STRING}|{COMMENT}|\\[\s\S]"""
    item = flat
    for _ in range(_ORDINARY_NESTING):
        item = rf"{flat}|[(\[{{](?:{item}|\n)*+[)\]}}]"
    return re.compile(rf"(?:[ \t]*+(?:{COMMENT})?+(?:\n|\Z))*+((?:{item})*+\n)?")


def logical_lines(code: str) -> list[tuple[int, int]]:
    """Where each simple statement's or block header's lines start and end."""
    spans, end, match = [], 0, _ordinary_statement().match
    while found := match(code, end):
        start, end = found.span(1)
        if start < 0:
            start = found.end()
            if start == len(code):
                break
            end = statement_end(code, start)
        spans.append((start, end))
    return spans


def comments(code: str) -> Iterator[tuple[range, str]]:
    """Each comment with the lines that it is about: its own, or the statement that it ends."""
    start, first = 0, 1
    while start < len(code):
        end = statement_end(code, start)
        for match in _STRING_OR_COMMENT.finditer(code, start, end):
            if match[0].startswith("#"):
                line = first + code.count("\n", start, match.start())
                yield range(first if match.end() >= end - 1 else line, line + 1), match[0]
        start, first = end, first + code.count("\n", start, end)


def remarks(settings: str) -> Iterator[tuple[range, str]]:
    """As `comments`, for a settings file, where a quotation mark need not open a string."""
    for number, line in enumerate(settings.split("\n"), 1):
        if found := re.search(r"(?<!\S)#.*", line):
            yield range(number, number + 1), found[0]


def without_prose(code: str) -> str:
    """The code less its comments and triple-quoted strings."""
    return _STRING_OR_COMMENT.sub(_drop_prose, code)


def _drop_prose(match: re.Match[str]) -> str:
    return "" if match[0].startswith(("#", '"""', "'''")) else match[0]
