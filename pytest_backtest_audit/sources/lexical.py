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


def comments(code: str) -> Iterator[tuple[int, str]]:
    """Each comment with its line number."""
    line, counted = 1, 0
    for match in _STRING_OR_COMMENT.finditer(code):
        if match[0].startswith("#"):
            line += code.count("\n", counted, match.start())
            counted = match.start()
            yield line, match[0]


def without_prose(code: str) -> str:
    """The code less its comments and triple-quoted strings."""
    return _STRING_OR_COMMENT.sub(_drop_prose, code)


def _drop_prose(match: re.Match[str]) -> str:
    return "" if match[0].startswith(("#", '"""', "'''")) else match[0]
