"""Code in the order in which it runs, each line with its place in the text that it came from."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_backtest_audit.sources.lexical import logical_lines


class Line(NamedTuple):
    """`number` counts within its cell. A line that has `runs` or `unread` is only a stand-in."""

    number: int
    text: str
    runs: str = ""  # the `%run` or `%load` that brings another file in here
    unread: str = ""  # why the code that runs here cannot be known


def numbered(code: str, first: int = 1) -> list[Line]:
    return [Line(*each) for each in enumerate(code.removesuffix("\n").split("\n"), first)]


def joined(lines: Iterable[Line]) -> str:
    return "".join(f"{line.text}\n" for line in lines)


def indent_of(text: str) -> str:
    return text[: len(text) - len(text.lstrip(" \t"))]


def indented(lines: Iterable[Line], indent: str) -> list[Line]:
    return [line._replace(text=indent + line.text) for line in lines]


def dedented(lines: Sequence[Line]) -> list[Line]:
    """Less the indent of the first statement, as IPython runs a cell that is indented whole."""
    code = (line.text for line in lines if line.text.strip()[:1] not in ("", "#"))
    if not (indent := indent_of(next(code, ""))):
        return list(lines)
    outer = (start for start, _ in statements(lines) if not lines[start].text.startswith(indent))
    end = next(outer, len(lines))
    moved = [line._replace(text=line.text.removeprefix(indent)) for line in lines[:end]]
    return [*moved, *lines[end:]]


def statements(lines: Sequence[Line]) -> Iterator[tuple[int, int]]:
    """The slice of `lines` that each simple statement or block header takes."""
    code, row, counted = joined(lines), 0, 0
    for start, end in logical_lines(code):
        row += code.count("\n", counted, start)
        counted = start
        yield row, row + code.count("\n", start, end)


def tree_of(code: str) -> ast.Module | None:
    """None unless this Python can parse it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
