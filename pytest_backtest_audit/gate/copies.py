"""Which backtests are one piece of code in two files: a notebook, and its pair or its export."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.sources.exports import is_saved_from_cells
from pytest_backtest_audit.sources.kinds import MODULES
from pytest_backtest_audit.sources.lexical import without_prose

# Each format spells a magic in its own way, or leaves it out.
_MAGIC = re.compile(r"pass$|get_ipython\(\)")
_PAIRED = re.compile(r"^# ?%%|^# +jupytext:", re.MULTILINE)
_SHARE_OF_LINES = 0.8  # that a pair in one folder still has in common after one of them is edited


def originals(paths: Sequence[str], project: Project) -> dict[str, str]:
    """Each copy, with the one file that stands for it."""
    if all(path.endswith(MODULES) for path in paths):
        return {}
    files = []
    for path in sorted(paths, key=lambda p: (p.endswith(MODULES), not p.endswith(".ipynb"))):
        with suppress(NotAuditedError):
            files.append(_File(path, project.read(path)))
    notebooks: dict[object, list[_File]] = defaultdict(list)  # by name, and by code
    copies: dict[_File, list[_File]] = defaultdict(list)
    for file in files:
        if (file.is_script and not (notebooks[file.stem] or file.is_export)) or not file.lines:
            continue
        likely = sorted(notebooks[file.stem], key=file.is_beside, reverse=True)
        if notebook := next(filter(file.is_copy_of, (*likely, *notebooks[file.lines])), None):
            copies[notebook].append(file)
        elif not file.is_script:
            notebooks[file.stem].append(file)
            notebooks[file.lines].append(file)
    found: dict[str, str] = {}
    for notebook, others in copies.items():
        # A paired script is edited as readily as its notebook. An export is written over.
        first = next((each for each in others if each.is_paired_script), notebook)
        found |= {each.name: first.name for each in (notebook, *others) if each is not first}
    return found


class _File:
    def __init__(self, name: str, source: Source) -> None:
        self.name, self._source = name, source
        self._path = PurePosixPath(name)
        self.is_script = name.endswith(MODULES)
        self.stem = re.sub(r"[\W_]", "", self._path.stem.lower())  # as Colab renames an export

    @cached_property
    def is_export(self) -> bool:
        return self.is_script and any(is_saved_from_cells(c.text) for c in self._source.cells)

    @cached_property
    def lines(self) -> tuple[str, ...]:
        code = "\n".join(without_prose(cell.code) for cell in self._source.cells)
        lines = map(str.strip, code.split("\n"))
        return tuple(line for line in lines if line and not _MAGIC.match(line))

    @property
    def is_paired_script(self) -> bool:
        return self.is_script and any(_PAIRED.search(cell.text) for cell in self._source.cells)

    def is_beside(self, other: _File) -> bool:
        return self.stem == other.stem and self._path.parent == other._path.parent

    def is_copy_of(self, notebook: _File) -> bool:
        if self._path.suffix == notebook._path.suffix:
            return False
        if self.lines == notebook.lines:
            return self.stem == notebook.stem or self.is_export
        # Strategies made from one template are much alike too, but do not share a name and place.
        own, theirs = set(self.lines), set(notebook.lines)
        shared = len(own & theirs) / max(len(own), len(theirs))
        return self.is_beside(notebook) and shared >= _SHARE_OF_LINES
