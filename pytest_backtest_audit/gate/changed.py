"""Which files a change reaches: those that it edits, and all that import them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.git import Changes
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.sources.imports import imported_names

_MOST_NAMES_SEARCHED = 50


def affected(changes: Changes, files: Collection[Path], project: Project) -> set[Path]:
    """Those of `files` that changed or that import a changed module, however indirectly."""
    imports = project.with_deleted(changes.deleted)
    real = _real_paths(files)
    # A submodule or a linked folder changes as one entry.
    folders = tuple(f"{path}{os.sep}" for path in changes.paths if path.is_dir())
    reached = set(changes.paths) | {Path(os.path.realpath(path)) for path in changes.paths}

    def touched(path: Path) -> bool:
        return path in reached or real.get(path) in reached or str(path).startswith(folders)

    def imports_touched(path: Path) -> bool:
        return any(
            touched(each) or each.resolve() in reached for each in imports.direct_imports(path)
        )

    fresh = {path for path in files if touched(path)}
    rest = [path for path in files if path not in fresh]
    frontier = [*fresh, *map(Path, folders), *(p for p in changes.paths if p.suffix == ".py")]
    while frontier:
        reached.update(frontier, (real[path] for path in frontier if path in real))
        frontier = list(filter(imports_touched, _may_import(frontier, rest)))
        fresh.update(frontier)
        rest = [path for path in rest if path not in fresh]
    return fresh


def _real_paths(files: Iterable[Path]) -> dict[Path, Path]:
    """Where each file that is a link, or lies behind one, really is."""
    by_folder = defaultdict(list)
    for path in files:
        by_folder[os.path.dirname(path)].append(path)  # noqa: PTH120
    real = {}
    for folder, paths in by_folder.items():
        linked = os.path.realpath(folder) != folder
        real.update({p: Path(os.path.realpath(p)) for p in paths if linked or p.is_symlink()})
    return real


def _may_import(modules: Collection[Path], files: list[Path]) -> list[Path]:
    """The files that import something of a module's name. Resolving imports costs far more."""
    packages = [path.parent for path in modules if path.name == "__init__.py"]
    named = [*packages, *(path for path in modules if path.suffix != ".ipynb")]
    names = {path.stem for path in named if path.stem.isidentifier()}
    # `from . import x` reaches a package without naming it.
    members = tuple(f"{package}{os.sep}" for package in packages)
    # A search of the raw bytes is quicker still, for a few names that have only one spelling.
    searchable = len(names) <= _MOST_NAMES_SEARCHED and all(map(str.isascii, names))
    spellings = [name.encode() for name in names] if searchable else [b""]

    def imports_a_name(path: Path) -> bool:
        try:
            data = path.read_bytes() if path.is_file() else b""
            if not any(spelling in data for spelling in spellings):
                return False
            imported = imported_names(Source.from_bytes(path, path.name, data))
            return any(module.rpartition(".")[2] in names for module, _ in imported)
        except (OSError, NotAuditedError):
            return True

    return [p for p in files if names and (str(p).startswith(members) or imports_a_name(p))]
