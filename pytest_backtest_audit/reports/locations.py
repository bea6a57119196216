"""Places as a code host counts them: paths from the repository's root, and lines of the file."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from pytest_backtest_audit.findings import Evidence, NotAuditedError
from pytest_backtest_audit.sources import Project

_SOURCE_KEY = re.compile(r'"(?:source|input)"\s*:\s*')


class Location(NamedTuple):
    """Columns count from 1, and `end_column` is exclusive."""

    path: str
    line: int
    end_line: int
    column: int | None = None
    end_column: int | None = None


class Locations:
    def __init__(self, project: Project) -> None:
        self._project = project
        cwd = project.cwd.resolve()
        self._root = next((f for f in (cwd, *cwd.parents) if (f / ".git").exists()), cwd)
        self._cells: dict[str, dict[int | None, range]] = {}

    def path(self, name: str) -> str:
        given = self._project.cwd.resolve() / name
        real = Path(os.path.realpath(given))
        shown = real if real.is_relative_to(self._root) else given
        return Path(os.path.relpath(shown, self._root)).as_posix()

    def of(self, span: Evidence) -> Location:
        path = self.path(span.path)
        if span.cell is not None:
            rows = self._rows(span.path).get(span.cell, range(1, 2))
            return Location(
                path, *(rows[min(n, len(rows)) - 1] for n in (span.line, span.end_line))
            )
        if span.column is None or span.end_column is None:
            return Location(path, span.line, span.end_line)
        return Location(path, span.line, span.end_line, span.column + 1, span.end_column + 1)

    def _rows(self, name: str) -> dict[int | None, range]:
        """The lines of a notebook's JSON on which each code cell's text stands."""
        if name not in self._cells:
            try:
                source = self._project.read(name)
            except NotAuditedError:
                return {}
            data = self._project.read_bytes(source.path) or b""
            places = _texts_in(data.decode("utf-8-sig", errors="replace"))
            self._cells[name] = {
                cell.number: places[cell.text].pop(0) for cell in source.cells if places[cell.text]
            }
        return self._cells[name]


def _texts_in(notebook: str) -> dict[str, list[range]]:
    places = defaultdict(list)
    decoder = json.JSONDecoder()
    line, counted = 1, 0
    for key in _SOURCE_KEY.finditer(notebook):
        line += notebook.count("\n", counted, key.end())
        counted = key.end()
        try:
            value, end = decoder.raw_decode(notebook, counted)
            text = "".join(value).replace("\r\n", "\n")
        except (ValueError, TypeError):
            continue
        # Jupyter writes each line of a cell on a line of its own, between the brackets.
        height = notebook.count("\n", counted, end)
        places[text].append(range(line + 1, line + height) or range(line, line + 1))
    return places
