"""The commits that a run answers to: the one that sets its rules, and the merge base."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from pytest_backtest_audit.config import Reader, read_file
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.git import Changes, Repository
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.sources import layout
from pytest_backtest_audit.sources.kinds import LOADED, SUFFIXES, suffix_of
from pytest_backtest_audit.sources.project import absolute
from pytest_backtest_audit.sources.settings_search import looks_like_settings

_MAY_RUN_A_FILE = re.compile(rb"%(?:run|load)\b|_magic\(|\.magic\(|\{\{<|child|ipynb")


class History:
    def __init__(self, repository: Repository, base_ref: str, trusted_ref: str | None) -> None:
        self.repository = repository
        self._base_ref = base_ref
        self._trusted = None if trusted_ref is None else repository.commit(trusted_ref)
        self._exported: set[Path] = set()
        self._has_notebooks = False
        self._files = cache(repository.files)

    @classmethod
    def for_run(cls, options: Options, *folders: Path) -> History | None:
        """None if the run names no commit."""
        refs = [ref for ref in (options.changed_since, options.config_from) if ref is not None]
        if "" in refs:
            raise UsageError("the commit to compare with is empty; is a variable unset?")
        return cls(Repository.around(*folders), refs[0], options.config_from) if refs else None

    @cached_property
    def merge_base(self) -> str:
        return self.repository.merge_base(self._base_ref)

    @cached_property
    def changes(self) -> Changes:
        return self.repository.changes(self.merge_base)

    def read_policy(self, file: Path) -> bytes | None:
        """A file that shapes the verdict. No change can edit one outside the repository."""
        if self._trusted and file.is_relative_to(self.repository.root):
            return self.repository.read(self._trusted, file)
        return read_file(file)

    @property
    def trusted_reader(self) -> Reader | None:
        return self.reader(self._trusted) if self._trusted else None

    def reader(self, commit: str) -> Reader:
        """Reads many files that are seldom there. One outside the repository is read as it is."""
        root = self.repository.root

        @cache
        def read(file: Path) -> bytes | None:
            with suppress(UsageError):
                if not file.is_relative_to(root):
                    return read_file(file)
                if file.relative_to(root).as_posix() in self._files(commit):
                    return self.repository.read(commit, file)
            return None

        return read

    def trusted_settings_files(self) -> set[Path]:
        """Each `pyproject.toml` of the trusted commit, though the change may have deleted it."""
        names = self._files(self._trusted) if self._trusted else ()
        return {self.repository.root / name for name in names if name.endswith("/pyproject.toml")}

    def trusted_version(self, path: Path) -> Path:
        """`path`, or if the change has edited what is there, a copy from the trusted commit."""
        path = absolute(path)
        if not (self._trusted and path.is_relative_to(self.repository.root)):
            return path
        edited = self.repository.changes(self._trusted).paths
        if not any(each.is_relative_to(path) or path.is_relative_to(each) for each in edited):
            return path
        copy = self._scratch / "trusted"
        self.repository.export(self._trusted, copy, lambda file: file.is_relative_to(path))
        return copy / path.relative_to(self.repository.root)

    def trusts_cache(self, folder: Path) -> bool:
        """A change that may not set the rules may not bring its own verdicts either."""
        real = Path(os.path.realpath(folder))
        return not (self._trusted and any(map(self.repository.supplies, {folder, real})))

    def mirror(self, path: Path) -> Path:
        """Where `restore` puts a path. Every relative name stays the same there."""
        return self._scratch / "merge-base" / path.relative_to(path.anchor)

    def restore(self, files: Collection[Path]) -> None:
        """Write out `files`, and all that they may import or run, as at the merge base."""
        first = not self._exported
        if not (fresh := set(files) - self._exported):
            return
        self._exported |= fresh
        if first or any(path.suffix != ".py" or path.is_symlink() for path in fresh):
            wanted = fresh | {path.resolve() for path in fresh}
            self._export(lambda path: path in wanted or (first and self._is_needed(path)))
        # Notebooks are large, and seldom run by another.
        copies = (copy for copy in map(self.mirror, fresh) if copy.is_file())
        if not self._has_notebooks and any(_MAY_RUN_A_FILE.search(c.read_bytes()) for c in copies):
            self._has_notebooks = True
            self._export(lambda path: path.suffix != ".py" and path.suffix.lower() in SUFFIXES)

    def _is_needed(self, path: Path) -> bool:
        """Code, and any settings that it may have loaded then and no longer does."""
        if path.suffix == ".py" or path.name in layout.FILES:
            return True
        if suffix_of(path.name) not in LOADED:
            return False
        # A repository may hold a great deal of data as JSON.
        is_called = any(map(looks_like_settings, path.parts[-2:]))
        return path.suffix != ".json" or is_called or path in self.changes.deleted

    def _export(self, wanted: Callable[[Path], bool]) -> None:
        self.repository.export(self.merge_base, self.mirror(self.repository.root), wanted)

    @cached_property
    def _scratch(self) -> Path:
        import shutil
        import tempfile

        folder = os.path.realpath(tempfile.mkdtemp(prefix="audit-backtests-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)
