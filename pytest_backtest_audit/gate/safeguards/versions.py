"""A backtest's changed files, as they are and as they were at the merge base."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pytest_backtest_audit.findings import NotAuditedError, UsageError
from pytest_backtest_audit.gate.history import History
from pytest_backtest_audit.gate.safeguards.code import Code, Line, read_lines
from pytest_backtest_audit.gate.safeguards.edits import Edits
from pytest_backtest_audit.gate.safeguards.settings import SwitchedOff, switched_off
from pytest_backtest_audit.gate.statements import UNREADABLE
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.sources.kinds import SETTINGS, may_hold_python, suffix_of
from pytest_backtest_audit.sources.project import absolute

_LEAST_KEPT_BY_A_RENAME = 0.5


class Versions:
    """Each file is read once, however many backtests import it."""

    def __init__(self, project: Project, history: History) -> None:
        self._project = project
        self._history = history
        self._changes = history.changes
        deleted = self._changes.deleted
        self._imports = project.with_deleted(deleted) if deleted else project
        self._now: dict[Path, list[Line]] = {}
        self._then: dict[Path, list[Line]] = {}
        self._edits: dict[tuple[Path, ...], Edits] = {}

    def edits(self, module: str) -> Edits:
        changed = tuple(sorted(p for p in self._files(module) if p in self._changes.paths))
        if changed not in self._edits:
            former = dict.fromkeys(filter(None, map(self._former, changed)))
            old = Code(line for path in former for line in self._old_lines(path))
            self._edits[changed] = Edits(old, Code(self._new_lines(changed)))
        return self._edits[changed]

    def unchanged(self, module: str) -> list[Line]:
        return self._new_lines(p for p in self._files(module) if p not in self._changes.paths)

    def settings(self, module: str) -> list[SwitchedOff]:
        """What the change switches off, of the settings that the module's code names."""
        path = absolute(self._project.cwd / module)
        found: list[SwitchedOff] = []
        if not any(suffix_of(each.name) in SETTINGS for each in self._changes.paths):
            return []
        named, possible, *_ = self._project.settings_of(path)
        for file in sorted(self._changes.paths.intersection((*named, *possible))):
            with suppress(NotAuditedError):
                old = Source.from_settings(file, self._project.name(file), self._old_bytes(file))
                found += switched_off(old, self._project.read_text(file))
        files = self._files(module) if found else ()
        code = "\n".join(line for each in files for line in _text(self._project, each))
        return [each for each in found if re.search(rf"\b{re.escape(each.key)}\b", code)]

    def former_name(self, module: str) -> str | None:
        path = self._former(absolute(self._project.cwd / module))
        return self._project.name(path) if path else None

    def _files(self, module: str) -> list[Path]:
        path = absolute(self._project.cwd / module)
        return [path, *self._imports.imported_paths(path)]

    def _new_lines(self, paths: Iterable[Path]) -> list[Line]:
        lines = []
        for path in paths:
            if path not in self._now:
                self._now[path] = _lines(self._project.read, path)
            lines += self._now[path]
        return lines

    def _old_lines(self, path: Path) -> list[Line]:
        if path not in self._then:
            self._then[path] = _lines(self._old_source, path)
        return self._then[path]

    def _old_source(self, path: Path) -> Source:
        return Source.from_bytes(path, self._project.name(path), self._old_bytes(path))

    def _old_bytes(self, path: Path) -> bytes:
        data = None
        with suppress(UsageError):  # it was a link that led out of the repository
            data = self._history.repository.read(self._history.merge_base, path)
        return data or b""

    def _former(self, path: Path) -> Path | None:
        """An added file may be a deleted one under a new name."""
        return self._renames.get(path) if path in self._changes.added else path

    @cached_property
    def _renames(self) -> dict[Path, Path]:
        added, deleted = (
            sorted(path for path in paths if may_hold_python(path.name))
            for paths in (self._changes.added, self._changes.deleted)
        )
        if not (added and deleted):
            return {}
        self._history.restore(deleted)
        then = self._project.mirrored(self._history.mirror)
        were = {path: _text(then, self._history.mirror(path)) for path in deleted}
        are = {path: _text(self._project, path) for path in added}
        pairs = [
            (shared / len(text | had), old.name == new.name, new, old)
            for new, text in are.items()
            for old, had in were.items()
            if had and (shared := len(text & had)) >= _LEAST_KEPT_BY_A_RENAME * len(had)
        ]
        renames: dict[Path, Path] = {}
        for *_, new, old in sorted(pairs, reverse=True):
            if new not in renames and old not in renames.values():
                renames[new] = old
        return renames


def _lines(read: Callable[[Path], Source], path: Path) -> list[Line]:
    try:
        return read_lines(read(path))
    except (NotAuditedError, *UNREADABLE):
        return []


def _text(project: Project, path: Path) -> set[str]:
    try:
        cells = project.read(path).cells
    except NotAuditedError:
        return set()
    return {line.strip() for cell in cells for line in cell.lines} - {""}
