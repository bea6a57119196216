"""The project's folders as a full checkout would have them, and what this one lacks."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.git import Repository
from pytest_backtest_audit.sources.kinds import may_hold_python
from pytest_backtest_audit.sources.source import MissingError

_SUBMODULE = "a submodule that is not checked out; fetch it with `git submodule update --init`"
_NOT_FETCHED = (
    "outside the sparse checkout, and this clone has not fetched it; "
    "add its folder with `git sparse-checkout add`"
)
_LEFT_BEHIND = frozenset({".git", "__pycache__", ".DS_Store"})
_SUBMODULE_PATH = re.compile(r"""^[ \t]*path[ \t]*=[ \t]*"?(.*?)"?\s*$""", re.MULTILINE)


class _Absent(NamedTuple):
    submodules: set[Path]
    files: dict[Path, tuple[Repository, str]]  # outside a sparse checkout, each with its blob


class Checkout:
    """Files outside a sparse checkout are read from git's own store. Nothing is ever fetched."""

    def __init__(self, top: Path | None) -> None:
        self._top = top
        self._deleted: dict[Path, set[str]] = {}
        self._listings: dict[Path, frozenset[str]] = {}
        self._gaps: dict[Path, tuple[Path, str] | None] = {}
        self._unfetched: dict[Repository, set[str]] = {}
        self._stored: dict[Path, bytes] = {}

    def with_deleted(self, files: Iterable[Path]) -> Checkout:
        twin = copy(self)
        twin._deleted, twin._listings = _by_folder(files), {}
        return twin

    def listing(self, folder: Path) -> frozenset[str]:
        if folder not in self._listings:
            names = {*self._absent_names.get(folder, ()), *self._deleted.get(folder, ())}
            self._listings[folder] = frozenset(names.union(_on_disk(folder)))
        return self._listings[folder]

    @property
    def absent_submodules(self) -> set[Path]:
        return self._absent.submodules

    def gap(self, path: Path) -> tuple[Path, str] | None:
        """The absent submodule or broken link that `path` is or lies in, and which it is."""
        if path not in self._gaps:
            gap = self.gap(path.parent) if path.parent != path else None
            is_link = os.path.islink(path)  # noqa: PTH114
            real = Path(os.path.realpath(path)) if is_link else path
            if not gap and any(map(real.is_relative_to, self.absent_submodules)):
                gap = path, _SUBMODULE
            elif not gap and is_link and not os.path.exists(path):  # noqa: PTH110
                gap = path, "a link to something that is not there"
            self._gaps[path] = gap
        return self._gaps[path]

    def stored(self, path: Path) -> bytes | None:
        """The content of a file that is outside the sparse checkout. None for any other."""
        if path not in self._absent.files:
            return None
        repository, _ = self._absent.files[path]
        if path not in self._stored:
            if repository not in self._unfetched:
                self._unfetched[repository] = repository.unfetched()
            # Its neighbours will be wanted next, and one request serves them all.
            near = (path.parent / name for name in self._absent_names[path.parent])
            wanted = {
                file: self._absent.files[file][1]
                for file in near
                if file in self._absent.files
                and (file == path or (may_hold_python(file.name) and file not in self._stored))
                and self._absent.files[file][1] not in self._unfetched[repository]
            }
            self._stored.update(zip(wanted, repository.blobs([*wanted.values()]), strict=True))
        if path not in self._stored:
            raise MissingError(_NOT_FETCHED)
        return self._stored[path]

    @cached_property
    def _absent_names(self) -> dict[Path, set[str]]:
        return _by_folder([*self._absent.submodules, *self._absent.files])

    @cached_property
    def _absent(self) -> _Absent:
        absent = _Absent(set(), {})
        folders = [self._top] if self._top else []
        for folder in folders:
            # An archive of a repository keeps this file, and an empty folder for each submodule.
            submodules = set(filter(Path.is_dir, _declared_submodules(folder)))
            with suppress(UsageError):
                repository = Repository(folder)
                gitlinks, skipped = repository.beyond_the_working_tree()
                submodules |= gitlinks - {folder}
                gone = (path for path in skipped if not os.path.lexists(path))
                absent.files.update({path: (repository, skipped[path]) for path in gone})
            empty = {each for each in submodules if _LEFT_BEHIND.issuperset(_on_disk(each))}
            absent.submodules.update(empty)
            folders += [each for each in submodules - empty if not each.is_symlink()]
        return absent


def _declared_submodules(folder: Path) -> list[Path]:
    file = folder / ".gitmodules"
    try:
        text = file.read_text("utf-8", "replace") if file.is_file() else ""
    except OSError:
        return []
    paths = (Path(os.path.normpath(folder / name)) for name in _SUBMODULE_PATH.findall(text))
    return [path for path in paths if folder in path.parents]


def _on_disk(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except (OSError, ValueError):
        return []


def _by_folder(paths: Iterable[Path]) -> dict[Path, set[str]]:
    names: dict[Path, set[str]] = defaultdict(set)
    for path in paths:
        for entry in (path, *path.parents[:-1]):
            if entry.name in names[entry.parent]:
                break
            names[entry.parent].add(entry.name)
    return dict(names)
