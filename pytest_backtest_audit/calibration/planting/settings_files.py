"""A project's settings files, and the backtests that may read each."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_backtest_audit.calibration.planting.vocabulary import words
from pytest_backtest_audit.findings import NotAuditedError, UsageError
from pytest_backtest_audit.git import git
from pytest_backtest_audit.sources import Project

SUFFIXES = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg")
MAX_BYTES = 100_000  # a larger file is data
_SETTINGS = words("config configuration conf cfg setting param parameter")
_OUTPUTS = words("output result report artifact artefact log run cache")


def find(project: Project) -> Iterator[tuple[Path, bytes]]:
    for path in sorted(project.root / name for name in _names(project.root)):
        with suppress(OSError):
            small = path.suffix.lower() in SUFFIXES and path.stat().st_size <= MAX_BYTES
            if small and (data := project.read_bytes(path)):
                yield path, data


def _names(root: Path) -> Iterator[str]:
    with suppress(UsageError):
        listing = git(str(root), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        if listing:
            yield from set(os.fsdecode(listing).split("\0"))
            return
    for folder, inner, files in os.walk(root):
        inner[:] = [n for n in inner if n[0] != "." and n not in ("site-packages", "node_modules")]
        yield from (os.path.relpath(f"{folder}/{file}", root) for file in files)


class Readers:
    """Told from the words in a backtest and in all that it imports."""

    def __init__(self, reach: Mapping[Path, tuple[Path, ...]], project: Project) -> None:
        self._root = project.root
        self._code: list[tuple[str, tuple[Path, ...]]] = []
        self._naming: dict[str, set[Path]] = {}
        for path, backtests in reach.items():
            with suppress(NotAuditedError):
                self._code.append(("\n".join(c.code for c in project.read(path).cells), backtests))

    def of(self, settings: Path, key: str) -> tuple[Path, ...]:
        """Those that name the file, or else the key, for a file given on a command line."""
        folder = os.path.relpath(settings.parent, self._root)
        if words(folder) & _OUTPUTS:  # a run's own copy of its settings, or its costs in total
            return ()
        by_file = self._that_name(settings.name)
        if not by_file and not words(f"{folder} {settings.stem}") & _SETTINGS:
            return ()
        by_key = self._that_name(key)
        return tuple(sorted(by_file & by_key or by_key or by_file))

    def _that_name(self, name: str) -> set[Path]:
        if name not in self._naming:
            whole = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
            self._naming[name] = {
                backtest
                for code, backtests in self._code
                if name in code and whole.search(code)
                for backtest in backtests
            }
        return self._naming[name]
