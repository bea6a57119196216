"""Which files a change reaches: those that it edits, and all that import them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from pytest_backtest_audit.git import Changes
from pytest_backtest_audit.sources import Project

_MOST_NAMES_SEARCHED = 50  # past this, reading every file's imports is the quicker way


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
    """The files that mention a module's name, at a fraction of the cost of reading imports."""
    packages = [path.parent for path in modules if path.name == "__init__.py"]
    names = {path.stem for path in modules if path.suffix != ".ipynb"}
    names |= {package.name for package in packages}
    names = {name for name in names if name.isidentifier() and name != "__init__"}
    # How a non-ASCII name is spelt in bytes depends on the file.
    if len(names) > _MOST_NAMES_SEARCHED or not all(map(str.isascii, names)):
        return files
    spellings = [name.encode() for name in names]
    # `from . import x` reaches a package without naming it.
    members = tuple(f"{package}{os.sep}" for package in packages)
    return [path for path in files if str(path).startswith(members) or _mentions(path, spellings)]


def _mentions(path: Path, words: Collection[bytes]) -> bool:
    try:
        data = path.read_bytes() if words and path.is_file() else b""
    except OSError:
        return False
    return any(word in data for word in words)
