"""The modules that a source names in its import statements, found without parsing it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_backtest_audit.sources.source import Source

_IMPORT = re.compile(r"import\b(?:[ \t]*\((?P<bracketed>(?:#.*|[^()#])*+)\)|(?P<bare>[^\n;#]*))")
_OPENING = re.compile(
    r"(?:[^#]*[;:])?\s*(?:from(?:\s*(?P<dots>\.+)\s*|\s+)(?P<module>[\w.]*)\s*)?(?<!\w)"
)
_NAME = re.compile(r"#.*|\bas\s+\w+|([\w.]+)")
_LONGEST_OPENING = 400


def imported_names(source: Source) -> Iterator[tuple[str, int]]:
    """Each (dotted name, count of leading dots) that may be a module, parent packages included."""
    if source.prose:
        return
    for cell in source.cells:
        code = cell.program.replace("\\\n", " ")
        for statement in _IMPORT.finditer(code):
            before = code[max(statement.start() - _LONGEST_OPENING, 0) : statement.start()]
            if opening := _OPENING.fullmatch(before.rpartition("\n")[2]):
                names = filter(
                    None, _NAME.findall(statement["bracketed"] or statement["bare"] or "")
                )
                level, package = len(opening["dots"] or ""), opening["module"] or ""
                if level:
                    yield "", level
                for name in [package, *(f"{package}.{name}" for name in names)]:
                    parts = [part for part in name.split(".") if part]
                    for length in range(1, len(parts) + 1):
                        yield ".".join(parts[:length]), level
