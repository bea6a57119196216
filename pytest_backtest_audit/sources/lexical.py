"""Tell code from strings and comments, at a small fraction of a parser's cost."""

from __future__ import annotations

import re
from collections.abc import Iterator

STRING = "|".join(
    [rf"{q}{q}{q}(?:[^{q}\\]++|\\[\s\S]|{q}(?!{q}{q}))*+(?:{q}{q}{q}|\Z)" for q in "\"'"]
    + [rf"{q}(?:[^{q}\\\n]++|\\[\s\S])*+{q}?" for q in "\"'"]
)
COMMENT = r"#[^\n]*"
_STRING_OR_COMMENT = re.compile(f"{STRING}|{COMMENT}")
_STRUCTURE = re.compile(rf"{STRING}|{COMMENT}|\\\n|[()\[\]{{}}\n]")


def statement_end(code: str, start: int) -> int:
    """The offset just past the line that ends the statement: the first with no bracket open."""
    depth = 0
    for token in _STRUCTURE.finditer(code, start):
        if token[0] == "\n" and depth <= 0:
            return token.end()
        depth += (token[0] in "([{") - (token[0] in ")]}")
    return len(code)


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


def without_prose(code: str) -> str:
    """The code less its comments and triple-quoted strings."""
    return _STRING_OR_COMMENT.sub(_drop_prose, code)


def _drop_prose(match: re.Match[str]) -> str:
    return "" if match[0].startswith(("#", '"""', "'''")) else match[0]
