"""Which files a change reaches: those that it edits, and all that import or load them."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from pytest_backtest_audit.config import Reader
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.git import Changes
from pytest_backtest_audit.sources import Project, layout
from pytest_backtest_audit.sources.imports import imported_names
from pytest_backtest_audit.sources.kinds import LOADED, SUFFIXES, suffix_of

_MOST_NAMES_SEARCHED = 50
_IMPORTS_BY_NAME = re.compile(rb"import_module|hydra")


def affected(changes: Changes, files: Collection[Path], project: Project) -> set[Path]:
    """Those of `files` that changed or that import a changed module, however indirectly."""
    imports = project.with_deleted(changes.deleted)
    real = _real_paths(files)
    # A submodule or a linked folder changes as one entry.
    absent = changes.paths & project.checkout.absent_submodules
    folders = tuple(f"{p}{os.sep}" for p in changes.paths if p.is_dir() or p in absent)
    reached = set(changes.paths) | {Path(os.path.realpath(path)) for path in changes.paths}

    resolved = cache(Path.resolve)

    def touched(path: Path) -> bool:
        return path in reached or real.get(path) in reached or str(path).startswith(folders)

    def imports_touched(path: Path) -> bool:
        return any(touched(p) or resolved(p) in reached for p in imports.direct_imports(path))

    fresh = {path for path in files if touched(path)}
    rest = [path for path in files if path not in fresh]
    frontier = [
        *fresh,
        *map(Path, folders),
        *(p for p in changes.paths if p.suffix.lower() in SUFFIXES),
    ]
    while frontier:
        reached.update(frontier, (real[path] for path in frontier if path in real))
        # The names of the modules in an absent submodule are not known.
        suspects = rest if absent else _may_import(frontier, rest, project)
        frontier = list(filter(imports_touched, suspects))
        fresh.update(frontier)
        rest = [path for path in rest if path not in fresh]
    has_settings = folders or any(suffix_of(path.name) in LOADED for path in reached)
    # Settings may name a module that no import does.
    if has_settings or any(_IMPORTS_BY_NAME.search(project.read_bytes(p) or b"") for p in rest):
        names = _module_names(reached)
        for path in rest:
            words = (word for each in imports.settings_of(path).modules for word in each.split("."))
            if not has_settings and names.isdisjoint(words):
                continue  # seeking every word as a module is slow
            if any(touched(each) or resolved(each) in reached for each in imports.loaded(path)):
                fresh.add(path)
    return fresh


def with_other_roots(
    changes: Changes, files: Collection[Path], project: Project, former: Reader
) -> set[Path]:
    """Those of `files` whose imports are no longer sought where they were."""
    if not any(path.name in layout.FILES for path in changes.paths):
        return set()
    now, before = project.layout(project.read_bytes), project.layout(former)
    folders = {folder for path in files for folder in path.parents}
    moved = {
        f for f in folders if f.is_relative_to(project.top) and now.roots(f) != before.roots(f)
    }
    return {path for path in files if not moved.isdisjoint(path.parents)}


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


def _packages(modules: Iterable[Path]) -> list[Path]:
    return [path.parent for path in modules if path.name in ("__init__.py", "__main__.py")]


def _module_names(modules: Collection[Path]) -> set[str]:
    return {path.stem for path in (*_packages(modules), *modules)}


def _may_import(modules: Collection[Path], files: list[Path], project: Project) -> list[Path]:
    """The files that import or run something of a module's name. Resolving imports costs more."""
    names = _module_names(modules)
    # `from . import x` reaches a package without naming it.
    members = tuple(f"{package}{os.sep}" for package in _packages(modules))
    # A search of the raw bytes is quicker still, for a few names. JSON may escape any other sign.
    words = {max(re.split(r"[^0-9A-Za-z_]", name), key=len).encode() for name in names}
    spellings = words if len(words) <= _MOST_NAMES_SEARCHED else {b""}

    def imports_a_name(path: Path) -> bool:
        data = project.read_bytes(path)
        if data is not None and not any(spelling in data for spelling in spellings):
            return False
        try:
            source = project.read(path)
        except NotAuditedError:
            return True
        imported = (module.rpartition(".")[2] for module, _ in imported_names(source))
        return bool(source.runs) or not names.isdisjoint(imported)

    return [p for p in files if str(p).startswith(members) or imports_a_name(p)]
