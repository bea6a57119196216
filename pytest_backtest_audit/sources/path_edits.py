"""The folders that a source adds to `sys.path`, as far as its text spells them out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from pytest_backtest_audit.sources.lexical import statement_end, without_prose
from pytest_backtest_audit.sources.source import Source

_EDIT = re.compile(r"sys\.path(?:\.(?:append|insert)\(|(?P<several>\.extend\(|[ \t]*\+=))")
_ASSIGNMENT = re.compile(r"^[ \t]*(\w+)[ \t]*=", re.MULTILINE)
_STRING_OR_NAME = re.compile(r"""'([^'\n]*)'|"([^"\n]*)"|(?<![.\w])(\w+)""")
_LONGEST_STATEMENT = 400
_MOST_EDITS = 20


def added_folders(source: Source) -> Iterator[list[str]]:
    """Each folder's names, less any `..`: `["lib"]` for `Path(__file__).parent / "../lib"`."""
    if not any("sys.path" in cell.text for cell in source.cells):
        return
    code = without_prose("\n".join(cell.program for cell in source.cells))
    for edit in islice(_EDIT.finditer(code), _MOST_EDITS):
        assigned = {each[1]: each.end() for each in _ASSIGNMENT.finditer(code, 0, edit.start())}
        strings = list(_strings(code, edit.start(), assigned))
        for folder in strings if edit["several"] else ["/".join(strings)]:
            yield [name for name in re.split(r"[/\\]", folder) if name.strip(".")]


def _strings(code: str, start: int, assigned: Mapping[str, int]) -> Iterator[str]:
    """Those in the rest of a statement, and in the assignments to the names that it uses."""
    text = code[start : start + _LONGEST_STATEMENT]
    for single, double, name in _STRING_OR_NAME.findall(text, 0, statement_end(text, 0)):
        if not name:
            yield single or double
        elif name in assigned:
            yield from _strings(code, assigned[name], {})
