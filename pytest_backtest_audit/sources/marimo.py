"""A marimo notebook as one script. Its cells share their names, and run as these require."""

from __future__ import annotations

import heapq
import re
import symtable
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_backtest_audit.sources.program import (
    Line,
    dedented,
    indent_of,
    indented,
    joined,
    statements,
)

_APP = re.compile(r"^(\w+)[ \t]*(?::[\w. ]+)?=[ \t]*(?:\w+\.)?App\(", re.MULTILINE)
_RETURN = re.compile(r"return\b")
_NAME = re.compile(r"(?<![.\w])[^\W\d]\w*")
_BOUND = re.compile(r"^\s*(?:(?:def|class)\s+(\w+)|([\w, ()]+)=(?!=))|\b(?:as|import) (\w+)", re.M)


class _Names(NamedTuple):
    defined: set[str]
    used: set[str]
    captured: set[str]  # defined here, and used by a function that may be called later


def is_notebook(code: str) -> bool:
    return "marimo" in code and bool(_APP.search(code))


def flattened(lines: Sequence[Line]) -> list[Line]:
    """What stands outside the cells runs first, as it does when the file is loaded."""
    app = _APP.findall(joined(lines))[0]
    outside: list[Line] = []
    cells: list[list[Line]] = []
    for head, *rest in _definitions(lines):
        opening = head[0].text
        if re.match(rf"@{app}\.cell\b", opening) and (body := _body(rest)):
            cells.append([line for part in body for line in part])
        elif re.match(rf"@{app}\.(?:function|class_definition)\b", opening):
            cells.append([line for part in rest for line in part])
        elif re.match(rf"(?:async )?with {app}\.setup\b", opening) and rest:
            outside += dedented([line for part in rest for line in part])
        elif opening.startswith(f"{app}._unparsable_cell("):
            outside.append(Line(head[0].number, "pass", unread="marimo could not parse this cell"))
        else:
            outside += [line for part in (head, *rest) for line in part]
    return [*outside, *in_order([dedented(cell) for cell in cells])]


def _definitions(lines: Sequence[Line]) -> Iterator[list[Sequence[Line]]]:
    """The logical lines of each statement at the top level, its decorators among them."""
    group: list[Sequence[Line]] = []
    for start, end in statements(lines):
        if group and not indent_of(lines[start].text) and not group[-1][0].text.startswith("@"):
            yield group
            group = []
        group.append(lines[start:end])
    if group:
        yield group


def _body(function: Sequence[Sequence[Line]]) -> list[Sequence[Line]]:
    """The logical lines of a cell, less the `return` with which marimo lists its names."""
    body = [part for part in function if indent_of(part[0].text)]
    if body and _RETURN.match(body[-1][0].text, len(indent_of(body[0][0].text))):
        first = body[-1][0]
        body[-1] = [first._replace(text=f"{indent_of(first.text)}pass")]
    return body


def in_order(cells: Sequence[Sequence[Line]]) -> list[Line]:
    """Each cell after those whose names it uses, and otherwise in the order of the file."""
    names = [_names(cell) for cell in cells]
    homes = defaultdict(set)
    for index, each in enumerate(names):
        for name in each.defined:
            homes[name].add(index)
    needs = [
        {home for name in each.used if not name.startswith("_") for home in homes[name]} - {index}
        for index, each in enumerate(names)
    ]
    lines: list[Line] = []
    for index in _sorted(needs):
        cell = cells[index]
        # A name that starts with `_` is its cell's own, so a later cell must not change it.
        for name in names[index].captured:
            if name.startswith("_") and len(homes[name]) > 1:
                spelling = re.compile(rf"""(?<![.\w'"]){name}\b""")
                cell = [n._replace(text=spelling.sub(f"{name}_{index}", n.text)) for n in cell]
        lines += cell
    return lines


def _sorted(needs: Sequence[set[int]]) -> list[int]:
    users = defaultdict(list)
    for index, homes in enumerate(needs):
        for home in homes:
            users[home].append(index)
    waiting = Counter({index: len(homes) for index, homes in enumerate(needs)})
    ready = [index for index, homes in enumerate(needs) if not homes]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for user in users[order[-1]]:
            waiting[user] -= 1
            if not waiting[user]:
                heapq.heappush(ready, user)
    # marimo refuses to run cells that need each other, but they are read all the same.
    return [*order, *(index for index, count in waiting.items() if count)]


def _names(cell: Sequence[Line]) -> _Names:
    """From the code itself. marimo too ignores the names that a cell's signature lists."""
    code = "async def cell():\n pass\n" + joined(indented(cell, " "))
    try:
        with warnings.catch_warnings(action="ignore"):
            scope = symtable.symtable(code, "cell", "exec").get_children()[-1]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # The parser that audits it may know newer syntax than this Python does.
        bound = set(_NAME.findall(" ".join(map(" ".join, _BOUND.findall(joined(cell))))))
        return _Names(bound, set(_NAME.findall(joined(cell))) - bound, set())
    names = _Names(
        {each.get_name() for each in scope.get_symbols() if each.is_local()}, set(), set()
    )
    scopes: list[symtable.SymbolTable] = [scope]
    for inner in scopes:
        scopes += inner.get_children()
        names.used.update(each.get_name() for each in inner.get_symbols() if each.is_global())
        names.captured.update(each.get_name() for each in inner.get_symbols() if each.is_free())
    return names
