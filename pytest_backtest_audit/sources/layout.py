"""The folders from which a project's own files say that it imports."""

from __future__ import annotations

import configparser
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from pytest_backtest_audit.config import Reader

# In pytest's order of preference, with the tables that hold its settings.
_PYTEST_FILES = {
    "pytest.toml": ["pytest"],
    ".pytest.toml": ["pytest"],
    "pytest.ini": ["pytest"],
    ".pytest.ini": ["pytest"],
    "pyproject.toml": ["tool.pytest", "tool.pytest.ini_options"],
    "tox.ini": ["pytest"],
    "setup.cfg": ["tool:pytest"],
}
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements.in")
FILES = frozenset({*_PYTEST_FILES, *_REQUIREMENTS})

# `*` stands for each key of a table. A list stands for each of its items.
_PATH_DEPENDENCIES = (
    "tool.uv.sources.*.path",
    "tool.poetry.dependencies.*.path",
    "tool.poetry.dev-dependencies.*.path",
    "tool.poetry.group.*.dependencies.*.path",
    "tool.pixi.pypi-dependencies.*.path",
)
_REQUIREMENT_LISTS = (
    "project.dependencies",
    "project.optional-dependencies.*",
    "dependency-groups.*",
    "tool.pdm.dev-dependencies.*",
)
_PACKAGE_FOLDERS = (
    "tool.uv.build-backend.module-root",
    "tool.setuptools.package-dir.",
    "tool.setuptools.packages.find.where",
    "tool.poetry.packages.from",
    "tool.pdm.build.package-dir",
    "tool.maturin.python-source",
)
_LOCAL_REQUIREMENT = re.compile(
    r"""\s*(?: (?:-e|--editable)[\s=]*(?!\w+[+:]) | (?=\.) | [^#]*?(?:file:/*\$\{PROJECT_ROOT\}/
                 | \{root:uri\}/ | file:(?!/)) )(?P<path>[^\s;\#\[]+)""",
    re.VERBOSE,
)
_DEEPEST_MEMBER = 4


class Roots(NamedTuple):
    """pytest puts its folders at the front of `sys.path`. Installed projects come at the end."""

    first: tuple[Path, ...] = ()
    last: tuple[Path, ...] = ()


class Layout:
    """A file that is not valid declares nothing: the tool that owns it would refuse it.

    `reads_listed` says that `read` finds only files that are listed, as is not so for a commit.
    """

    def __init__(
        self,
        read: Reader,
        listing: Callable[[Path], frozenset[str]],
        *,
        own_settings: bool = True,
        reads_listed: bool = False,
    ) -> None:
        self._read, self._listing, self._own_settings = read, listing, own_settings
        self._reads_listed = reads_listed
        self._documents: dict[Path, Mapping[str, Any]] = {}
        self._roots: dict[Path, Roots] = {}

    def roots(self, folder: Path) -> Roots:
        """Those that the files in one folder declare, for all the code beneath it."""
        if self._reads_listed and FILES.isdisjoint(self._listing(folder)):
            return Roots()
        if folder not in self._roots:
            own = "tool.audit-backtests.import-roots" if self._own_settings else ""
            last = self._folders(folder, own)
            projects, seen = [folder], set()
            for project in projects:
                if (real := os.path.realpath(project)) in seen:
                    continue
                seen.add(real)
                projects += self._needed(project)
                last += self._folders(project, *_PACKAGE_FOLDERS)
                wheel = self._folders(project, "tool.hatch.build.targets.wheel.packages")
                last += [package.parent for package in wheel]
                if project != folder:
                    last += [project / "src", project]
            self._roots[folder] = Roots(tuple(self._pythonpath(folder)), tuple(last))
        return self._roots[folder]

    def _pythonpath(self, folder: Path) -> Iterator[Path]:
        for name, tables in _PYTEST_FILES.items():
            for table in tables:
                for holder in _values(self._document(folder / name), table.split(".")):
                    value = holder.get("pythonpath") if isinstance(holder, dict) else None
                    with suppress(ValueError):
                        names = shlex.split(value) if isinstance(value, str) else _values(value, [])
                        yield from (_join(folder, each) for each in names if isinstance(each, str))

    def _needed(self, folder: Path) -> Iterator[Path]:
        """The members of a workspace, and the projects that are installed from a path."""
        left_out = {
            member
            for pattern in self._strings(folder, "tool.uv.workspace.exclude")
            for member in self._matching(folder, pattern.split("/"))
        }
        for pattern in self._strings(folder, "tool.uv.workspace.members"):
            yield from (m for m in self._matching(folder, pattern.split("/")) if m not in left_out)
        yield from self._folders(folder, *_PATH_DEPENDENCIES)
        requirements = self._strings(folder, *_REQUIREMENT_LISTS)
        for name in _REQUIREMENTS:
            requirements += self._text(folder / name).splitlines()
        for local in filter(None, map(_LOCAL_REQUIREMENT.match, requirements)):
            yield _join(folder, local["path"])

    def _matching(self, folder: Path, pattern: list[str]) -> Iterator[Path]:
        if not pattern:
            yield folder
        elif pattern[0] == "**":
            for depth in range(_DEEPEST_MEMBER):
                found = self._matching(folder, ["*"] * depth + pattern[1:])
                yield from (each for each in found if "pyproject.toml" in self._listing(each))
        elif re.search(r"[*?\[]", pattern[0]):
            for name in sorted(self._listing(folder)):
                if fnmatchcase(name, pattern[0]) and not name.startswith("."):
                    yield from self._matching(folder / name, pattern[1:])
        else:
            yield from self._matching(_join(folder, pattern[0]), pattern[1:])

    def _folders(self, folder: Path, *keys: str) -> list[Path]:
        return [_join(folder, name) for name in self._strings(folder, *keys)]

    def _strings(self, folder: Path, *keys: str) -> list[str]:
        document = self._document(folder / "pyproject.toml")
        values = (value for key in keys for value in _values(document, key.split(".")))
        return [value for value in values if isinstance(value, str)]

    def _document(self, file: Path) -> Mapping[str, Any]:
        if file not in self._documents:
            self._documents[file] = {}
            text = self._text(file)
            with suppress(ValueError, RecursionError, configparser.Error):
                if file.suffix == ".toml":
                    self._documents[file] = tomllib.loads(text)
                elif "pythonpath" in text:
                    parser = configparser.ConfigParser(interpolation=None, strict=False)
                    parser.read_file(text.splitlines())
                    self._documents[file] = {name: dict(parser[name]) for name in parser}
        return self._documents[file]

    def _text(self, file: Path) -> str:
        return (self._read(file) or b"").decode("utf-8-sig", "replace")


def _values(value: object, keys: list[str]) -> Iterator[object]:
    if isinstance(value, list):
        for item in value:
            yield from _values(item, keys)
    elif not keys:
        yield value
    elif isinstance(value, dict):
        for inner in value.values() if keys[0] == "*" else [value.get(keys[0])]:
            yield from _values(inner, keys[1:])


def _join(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / name.replace("\\", "/").replace("\0", "")))
