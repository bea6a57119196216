"""Which files under a folder are backtests."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_backtest_audit.cache import Cache, cache_key, own_code
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import NotAuditedError, UsageError
from pytest_backtest_audit.git import git
from pytest_backtest_audit.sources.checkout import Checkout
from pytest_backtest_audit.sources.kinds import (
    LFS_POINTER,
    MODULES,
    SUFFIXES,
    holds_python,
    is_python,
    may_hold_python,
)
from pytest_backtest_audit.sources.project import Project
from pytest_backtest_audit.sources.recognition import backtest_signs
from pytest_backtest_audit.sources.source import MAX_CODE_BYTES, MissingError, NotPythonError

_TOOL_FOLDERS = frozenset(
    {".git", ".hg", ".tox", ".nox", ".eggs", ".ipynb_checkpoints", ".virtual_documents"}
    | {"__pycache__", "__pypackages__", "__MACOSX", "node_modules", "site-packages"}
)
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_SETTINGS_FILE = f"{os.sep}pyproject.toml"
TEST_MODULE = re.compile(r"(test_.*|.*_test|conftest)\.py")

Matcher = Callable[[str], bool]


class Choice(NamedTuple):
    path: Path
    picked: bool
    reason: str


class Search:
    """The files under each folder that a run looks at, listed once."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._visible: dict[Path, list[str]] = {}

    def candidates(self, folder: Path, settings: Settings) -> list[Path]:
        """The files of Python that git tracks, that nothing ignores, or that `include` names."""
        found = set(self._files(folder))
        if settings.include or any(each.include for each in settings.nested):
            found.update(filter(_included(settings), _walk(str(folder), ignores=None)))
        return [Path(file) for file in sorted(found) if self._is_code(file)]

    def files(self, folder: Path) -> set[Path]:
        """Those of any kind that git tracks or that nothing ignores."""
        return set(map(Path, self._files(folder)))

    def settings_files(self, folder: Path) -> set[Path]:
        return {Path(file) for file in self._files(folder) if file.endswith(_SETTINGS_FILE)}

    def _files(self, folder: Path) -> list[str]:
        if folder not in self._visible:
            self._visible[folder] = list(_visible(str(folder)))
        return self._visible[folder]

    def _is_code(self, file: str) -> bool:
        if file.endswith((".py", os.sep)):
            return True
        if not (may_hold_python(file) or os.access(file, os.X_OK)):
            return False
        path = Path(file)
        if path.is_symlink() and path.suffix != Path(os.path.realpath(path)).suffix:
            return path.suffix.lower() in SUFFIXES  # any other is a command's name for a module
        try:
            stored = self._checkout.stored(path)
        except MissingError:
            return path.suffix.lower() in SUFFIXES
        return holds_python(path) if stored is None else is_python(path.name, stored)


def choose(
    paths: Iterable[Path], project: Project, settings: Settings, cache: Cache | None = None
) -> Iterator[Choice]:
    excluded, included = excluder(project, settings), _included(settings)
    content = _Content(project, cache or Cache())
    for path in paths:
        if excluded(path):
            yield Choice(path, False, "matches `exclude`")
        elif included(str(path)) and (path.suffix.lower() in SUFFIXES or holds_python(path)):
            yield Choice(path, True, "matches `include`")
        else:
            yield content.choice(path)


def excluder(project: Project, settings: Settings) -> Callable[[Path], bool]:
    """Whether a file matches `exclude`. A relative path is taken from the project's `cwd`."""
    matches = _matcher(settings.exclude, str(settings.root))
    return lambda path: matches(str(project.cwd / path))


def _included(settings: Settings) -> Matcher:
    """Nested settings can only add to a search, so their `exclude` trims just their `include`."""
    own = _matcher(settings.include, str(settings.root))
    nested = [
        (folder, _matcher(each.include, folder), _matcher(each.exclude, folder))
        for each in settings.nested
        for folder in [f"{settings.root / each.folder}{os.sep}"]
    ]
    return lambda path: (
        own(path)
        or any(
            path.startswith(folder) and included(path) and not excluded(path)
            for folder, included, excluded in nested
        )
    )


class _Content:
    """Judges files by what they hold, weighing each once."""

    def __init__(self, project: Project, cache: Cache) -> None:
        self._project = project
        self._cache = cache
        self._weighed: dict[Path, str] = {}

    def choice(self, path: Path) -> Choice:
        try:
            signs = self._signs(path) or self._runs_a_backtest(path)
        except NotPythonError as error:
            return Choice(path, False, str(error))
        except NotAuditedError as error:
            signs = None if _plainly_unrelated(path) else f"may be a backtest: {error}"
        return Choice(path, bool(signs), signs or "no sign of a backtest")

    def _signs(self, path: Path) -> str:
        if path not in self._weighed:
            source, root = self._project.read(path), self._project.root
            if source.prose:
                raise NotPythonError("ordinary Markdown")
            name = str(path.relative_to(root)) if path.is_relative_to(root) else path.name
            key = cache_key("signs", own_code(), name, source.digest)
            if (signs := self._cache.get(key)) is None:
                signs = backtest_signs("\n".join(cell.program for cell in source.cells), name) or ""
                self._cache.put(key, signs)
            self._weighed[path] = signs
        return self._weighed[path]

    def _runs_a_backtest(self, path: Path) -> str | None:
        """A script with no trading words may still hand a backtest the flawed argument."""
        if path.name == "__init__.py" or TEST_MODULE.fullmatch(path.name):
            return None
        imports = self._project.direct_imports(path)
        for imported in imports:
            with suppress(NotAuditedError):
                if imported.name != "__init__.py" and self._signs(imported):
                    return f"imports {self._project.name(imported)}"
        lack = self._project.lack(imports)
        return lack and f"may be a backtest: {lack}"


def _plainly_unrelated(path: Path) -> bool:
    """Whether a module that is too large or wrongly encoded can be passed over all the same."""
    if path.suffix not in ("", *MODULES) or path.is_symlink() or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            data = file.read(10 * MAX_CODE_BYTES)
    except OSError:
        return False
    is_text = b"\0" not in data and not data.startswith(LFS_POINTER)
    return is_text and not backtest_signs(data.decode(errors="replace"), path.name)


def _matcher(patterns: Sequence[str], base: str) -> Matcher:
    """Match absolute paths against gitignore-style patterns that are relative to `base`."""
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(
            pattern.removeprefix(".") if pattern.startswith("./") else pattern
            for pattern in patterns
        )
    except ValueError as error:
        raise UsageError(f"`include` or `exclude` has a bad pattern: {error}") from error
    return lambda path: spec.match_file(os.path.relpath(path, base))


def _is_tooling(folder: str) -> bool:
    return os.path.split(folder)[1] in _TOOL_FOLDERS or any(
        os.path.lexists(f"{folder}/{marker}") for marker in _ENVIRONMENT_MARKERS
    )


def _visible(folder: str) -> Iterator[str]:
    listing = _git(folder, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    # Git lists nothing in a folder that it ignores, but the user has asked for this one.
    if not listing:
        yield from _walk(folder, ignores=[])
        return
    tooling: dict[str, bool] = {"": False}

    def under_tooling(relative: str) -> bool:
        if relative not in tooling:
            parent = relative.rpartition("/")[0]
            tooling[relative] = under_tooling(parent) or _is_tooling(f"{folder}/{relative}")
        return tooling[relative]

    for entry in filter(None, listing.split("\0")):
        untracked, name = entry[0] == "?", entry[2:]
        path = os.path.normpath(f"{folder}/{name}")
        if untracked and under_tooling(name.rpartition("/")[0]):
            continue
        if not os.path.isdir(path):  # noqa: PTH112
            if entry[0] == "S" or os.path.lexists(path):  # a sparse checkout leaves files out
                yield path
        elif path != folder and os.path.lexists(f"{path}/.git") and not Path(path).is_symlink():
            yield from _visible(path)  # a submodule, or a repository inside this one


def _git(folder: str, *arguments: str) -> str | None:
    try:
        return os.fsdecode(git(folder, *arguments))
    except UsageError:
        return None


def _walk(folder: str, ignores: list[Matcher] | None) -> Iterator[str]:
    """Search without git, honouring `.gitignore` files unless `ignores` is None."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        yield folder + os.sep  # it may hold backtests, so it is reported as unreadable
        return
    if ignores is not None and any(entry.name == ".gitignore" for entry in entries):
        ignores = [*ignores, _gitignore(folder)]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            hidden = any(ignored(f"{entry.path}/") for ignored in ignores or ())
            if not hidden and not _is_tooling(entry.path):
                yield from _walk(entry.path, ignores)
        elif not any(ignored(entry.path) for ignored in ignores or ()):
            yield entry.path


def _gitignore(folder: str) -> Matcher:
    from pathspec import GitIgnoreSpec

    try:
        text = Path(folder, ".gitignore").read_text("utf-8-sig", errors="replace")
        spec = GitIgnoreSpec.from_lines(text.splitlines())
    except (OSError, ValueError):
        return lambda path: False
    return lambda path: spec.match_file(path.removeprefix(folder))
