"""Which file an import or a `%run` names."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources.checkout import Checkout
from pytest_backtest_audit.sources.layout import Layout
from pytest_backtest_audit.sources.path_edits import added_folders
from pytest_backtest_audit.sources.recognition import LIBRARIES
from pytest_backtest_audit.sources.runs import Target
from pytest_backtest_audit.sources.source import Source

_IMPORTS_NOTEBOOKS = re.compile(r"import_ipynb|nbimporter|importnb|ipynb\.fs")
_NOTEBOOK_PACKAGE = re.compile(r"ipynb\.fs\.(?:full|defs)\.")
_ROOTED = re.compile(r"[/~$]|[A-Za-z]:|\{")


class Lookup:
    """Seeks imports by one account of the project's layout, no higher than `top`."""

    def __init__(
        self,
        top: Path,
        import_roots: Sequence[Path],
        layout: Layout,
        checkout: Checkout,
        read: Callable[[Path], Source],
    ) -> None:
        self._top, self._import_roots, self._layout = top, import_roots, layout
        self._listing, self._gap, self._read = checkout.listing, checkout.gap, read
        self._search_paths: dict[Path, list[tuple[Path, frozenset[str]]]] = {}
        self._absent_roots: dict[Path, list[Path]] = {}

    def module(self, importer: Path, module: str, level: int) -> Path | None:
        """A module's file, or else the place where it may be if the checkout lacks that."""
        parts = module.split(".") if module else []
        top = module.partition(".")[0]
        if level:
            folders = list(importer.parents)[level - 1 : level]
        else:
            file, notebook = f"{top}.py", f"{top}.ipynb"
            folders = [
                folder
                for folder, names in self._search_path(importer)
                if (top in names or file in names or notebook in names)
                # Inside a package, `import signal` means the standard library's.
                and not (top in sys.stdlib_module_names and "__init__.py" in names)
            ]
        for folder in folders:
            path = self._module_in(folder, parts)
            # A script named after the library that it imports does not mean itself.
            if path and (level or path != importer):
                return path
        if not level and (top in sys.stdlib_module_names or top in LIBRARIES):
            return None
        if top == "ipynb" and (package := _NOTEBOOK_PACKAGE.match(module)):
            return self._notebook(importer, [importer.parent], module[package.end() :].split("."))
        found = self._notebook(importer, folders, parts) or self._gap_in(folders, parts)
        if found or level or folders:
            return found
        return next((root / top for root in self._absent_roots[importer]), None)

    def script(self, runner: Path, target: Target) -> Path | None:
        """The file that `%run` names. A kernel starts in its notebook's folder, or in one above."""
        if target.is_module:
            main = self.module(runner, f"{target.name}.__main__", 0)
            return main or self.module(runner, target.name, 0)
        names = [name for name in target.name.split("/") if name]
        # The start of a path may be computed, or be a place on the author's own machine.
        starts = range(len(names)) if _ROOTED.match(target.name) else range(bool(names))
        for start in starts:
            for folder in self._ancestors(runner):
                path = Path(os.path.normpath(folder.joinpath(*names[start:])))
                for name in (path.name, f"{path.name}.py", f"{path.name}.ipynb"):
                    if name in self._listing(path.parent) and not self._listing(path.parent / name):
                        return path.parent / name
                if self._gap(path):
                    return path
        return None

    def _ancestors(self, importer: Path) -> list[Path]:
        lineage = list(importer.parents)
        top = self._top if self._top in lineage else self._top_of_foreign_project(lineage)
        return lineage[: len(importer.parts) - len(top.parts)]

    def _search_path(self, importer: Path) -> list[tuple[Path, frozenset[str]]]:
        """The folders in which an absolute import is sought, each with the names in it."""
        if importer not in self._search_paths:
            ancestors = self._ancestors(importer)
            declared = [self._layout.roots(each) for each in ancestors]
            folders = [
                *ancestors[:1],
                *self._added_to_path(importer, ancestors),
                *(folder for roots in declared for folder in roots.first),
                *ancestors[1:],
                *(each / "src" for each in ancestors if "src" in self._listing(each)),
                *self._import_roots,
                *(folder for roots in declared for folder in roots.last),
            ]
            listed = {each: self._listing(each) for each in folders}
            self._search_paths[importer] = [each for each in listed.items() if each[1]]
            self._absent_roots[importer] = [f for f in listed if not listed[f] and self._gap(f)]
        return self._search_paths[importer]

    def _added_to_path(self, importer: Path, ancestors: list[Path]) -> Iterator[Path]:
        """The nearest folder of the project that ends as each addition to `sys.path` does.

        Its start may be computed, or be a place on the author's own machine.
        """
        with suppress(NotAuditedError):
            for names in added_folders(self._read(importer)):
                endings = (names[start:] for start in range(len(names)))
                guesses = (
                    folder.joinpath(*ending)
                    for ending in endings
                    for folder in ancestors
                    if ending[0] in self._listing(folder)
                )
                yield from islice((g for g in guesses if self._listing(g) or self._gap(g)), 1)

    def _top_of_foreign_project(self, lineage: list[Path]) -> Path:
        marked = (f for f in lineage if not self._listing(f).isdisjoint({".git", "pyproject.toml"}))
        above_packages = (f for f in lineage if "__init__.py" not in self._listing(f))
        return next(marked, None) or next(above_packages, lineage[0])

    def _module_in(self, folder: Path, parts: list[str]) -> Path | None:
        for package in parts[:-1]:
            if package not in self._listing(folder):
                return None
            folder /= package
        if not parts or parts[-1] in self._listing(folder):
            package_folder = folder.joinpath(*parts[-1:])
            if "__init__.py" in self._listing(package_folder):
                return package_folder / "__init__.py"
        if parts and f"{parts[-1]}.py" in self._listing(folder):
            return folder / f"{parts[-1]}.py"
        return None

    def _notebook(self, importer: Path, folders: list[Path], parts: list[str]) -> Path | None:
        """With one of a few packages loaded, a notebook can be imported."""
        for folder in folders if parts else ():
            path = folder.joinpath(*parts[:-1], f"{parts[-1]}.ipynb")
            if path != importer and path.name in self._listing(path.parent):
                with suppress(NotAuditedError):
                    if any(_IMPORTS_NOTEBOOKS.search(c.code) for c in self._read(importer).cells):
                        return path
        return None

    def _gap_in(self, folders: list[Path], parts: list[str]) -> Path | None:
        for folder in folders:
            for name in parts:
                if name not in self._listing(folder):
                    break
                folder /= name
                if self._gap(folder):
                    return folder
        return None
