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
_SHARE_OF_LINES = 0.8  # that a pair in one folder still has in common after one of them is edited


def originals(paths: Sequence[str], project: Project) -> dict[str, str]:
    """Each copy, with the one file that stands for it. That is the script, if there is one."""
    if all(path.endswith(MODULES) for path in paths):
        return {}
    files = []
    for path in sorted(paths, key=lambda path: not path.endswith(MODULES)):
        with suppress(NotAuditedError):
            files.append(_File(path, project.read(path)))
    stems = {file.stem for file in files if not file.is_script}
    found: dict[str, str] = {}
    kept: dict[object, list[_File]] = defaultdict(list)
    for file in files:
        if not (file.stem in stems or file.is_export) or not file.lines:
            continue
        likely = (*kept[file.stem], *kept[file.lines])
        if original := next(filter(file.is_copy_of, likely), None):
            found[file.name] = original.name
        else:
            kept[file.stem].append(file)
            kept[file.lines].append(file)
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

    def is_copy_of(self, other: _File) -> bool:
        if self._path.suffix == other._path.suffix:
            return False
        if self.lines == other.lines:
            return self.stem == other.stem or other.is_export
        # Strategies made from one template are much alike too, but do not share a name and place.
        own, theirs = set(self.lines), set(other.lines)
        paired = self.stem == other.stem and self._path.parent == other._path.parent
        return paired and len(own & theirs) >= _SHARE_OF_LINES * max(len(own), len(theirs))
