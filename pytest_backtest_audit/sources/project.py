"""The files of one run: each is read once, parsed once, and linked to those that it imports."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_backtest_audit.findings import Evidence, NotAuditedError
from pytest_backtest_audit.sources.imports import imported_names
from pytest_backtest_audit.sources.path_edits import added_folders
from pytest_backtest_audit.sources.source import Source

if TYPE_CHECKING:
    from pytest_backtest_audit.sources.parsing import Parsed


def absolute(path: str | Path) -> Path:
    """An absolute path with no `..`. Links are kept, so a report shows the name that was given."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _refuse_stray_link(path: Path, boundary: Path) -> None:
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(boundary):
        raise NotAuditedError("a link that leads out of the repository")
    # Such as `.git/config`, where a CI checkout may keep its token.
    if real.suffix != path.suffix:
        raise NotAuditedError("a link to another kind of file")


class Project:
    """Imports are sought no higher than `root`, and names are relative to `cwd`.

    A `confined` project refuses links that lead out of `confined`.
    """

    def __init__(
        self,
        root: Path,
        cwd: Path | None = None,
        *,
        import_roots: Iterable[Path] = (),
        confined: Path | None = None,
    ) -> None:
        self.root = absolute(root)
        self.cwd = absolute(cwd or root)
        self._import_roots = [absolute(folder) for folder in import_roots]
        self._confined = confined and confined.resolve()
        self._sources: dict[Path, Source] = {}
        self._parsed: dict[Source, Parsed | NotAuditedError] = {}
        self._listings: dict[Path, frozenset[str]] = {}
        self._search_paths: dict[Path, list[tuple[Path, frozenset[str]]]] = {}
        self._imported: dict[Path, list[Path]] = {}

    def name(self, path: Path) -> str:
        try:
            return os.path.relpath(path, self.cwd).replace(os.sep, "/")
        except ValueError:  # on another drive
            return path.as_posix()

    def with_deleted(self, files: Iterable[Path]) -> Project:
        """The same project, but that imports still lead to these files."""
        twin = Project(
            self.root, self.cwd, import_roots=self._import_roots, confined=self._confined
        )
        for file in files:
            for entry in (file, *file.parents[:-1]):
                twin._listings[entry.parent] = twin._listing(entry.parent) | {entry.name}
        return twin

    def mirrored(self, move: Callable[[Path], Path]) -> Project:
        """The same project in a copy of its folders, which it may not leave."""
        roots = map(move, self._import_roots)
        top = move(Path(self.root.anchor))
        return Project(move(self.root), move(self.cwd), import_roots=roots, confined=top)

    def read(self, path: Path | str) -> Source:
        """A relative path, such as `Evidence.path`, is taken from `cwd`."""
        if isinstance(path, Path) and path in self._sources:
            return self._sources[path]
        path = absolute(self.cwd / path)
        if path not in self._sources:
            if self._confined:
                _refuse_stray_link(path, self._confined)
            self._sources[path] = Source.from_file(path, self.name(path))
        return self._sources[path]

    def parse(self, source: Source) -> Parsed:
        from pytest_backtest_audit.sources.parsing import Parsed

        parsed = self._parsed.pop(source, None)
        if parsed is None:
            try:
                parsed = Parsed(source)
            except NotAuditedError as error:
                parsed = NotAuditedError(f"{source.name}: {error}")
        self._parsed[source] = parsed
        if isinstance(parsed, NotAuditedError):
            raise NotAuditedError(*parsed.args)
        return parsed

    def whereabouts(self, node: object) -> Evidence | None:
        """Where a value stands in the source, if it is a node of any tree that is held."""
        from libcst import CSTNode

        if isinstance(node, CSTNode):
            for parsed in reversed(self._parsed.values()):
                with suppress(LookupError):
                    if not isinstance(parsed, NotAuditedError):
                        return parsed.locate(node, "")
        return None

    def release_trees(self, keep_bytes: int) -> None:
        """Drop all but the most recently used trees, which take far more room than their text."""
        for source in reversed(list(self._parsed)):
            keep_bytes -= source.size
            if keep_bytes < 0:
                del self._parsed[source]

    def resolve(self, importer: Source, module: str, level: int = 0) -> Source | None:
        """The project's own module that an import names; `level` counts its leading dots."""
        path = self._locate(importer.path, module, level)
        return None if path is None else self._read_import(path)

    def imports(self, source: Source) -> tuple[Source, ...]:
        """Every module of the project that `source` imports, however indirectly, nearest first."""
        return tuple(map(self._read_import, self.imported_paths(source.path)))

    def imported_paths(self, path: Path) -> list[Path]:
        """As `imports`, but a file that cannot be read is listed like any other."""
        order, seen = [path], {path}
        for each in order:
            fresh = [imported for imported in self.direct_imports(each) if imported not in seen]
            seen.update(fresh)
            order += fresh
        return order[1:]

    def direct_imports(self, path: Path) -> Sequence[Path]:
        if path not in self._imported:
            try:
                names = dict.fromkeys(imported_names(self.read(path)))
            except NotAuditedError:
                names = {}
            found = dict.fromkeys(self._locate(path, module, level) for module, level in names)
            self._imported[path] = [each for each in found if each is not None]
        return self._imported[path]

    def _read_import(self, path: Path) -> Source:
        try:
            return self.read(path)
        except NotAuditedError as error:
            raise NotAuditedError(f"{self.name(path)}: {error}") from error

    def _locate(self, importer: Path, module: str, level: int) -> Path | None:
        parts = module.split(".") if module else []
        if level:
            folders = list(importer.parents)[level - 1 : level]
        else:
            top = module.partition(".")[0]
            file = f"{top}.py"
            folders = [
                folder
                for folder, names in self._search_path(importer)
                if (top in names or file in names)
                # Inside a package, `import signal` means the standard library's.
                and not (top in sys.stdlib_module_names and "__init__.py" in names)
            ]
        for folder in folders:
            path = self._module_in(folder, parts)
            # A script named after the library that it imports does not mean itself.
            if path and (level or path != importer):
                return path
        return None

    def _search_path(self, importer: Path) -> list[tuple[Path, frozenset[str]]]:
        """The folders in which an absolute import is sought, each with the names in it."""
        if importer not in self._search_paths:
            lineage = list(importer.parents)
            top = self.root if self.root in lineage else self._top_of_foreign_project(lineage)
            ancestors = lineage[: len(importer.parts) - len(top.parts)]
            nested = [each / "src" for each in ancestors if "src" in self._listing(each)]
            added = self._added_to_path(importer, ancestors)
            folders = [*ancestors[:1], *added, *ancestors[1:], *nested, *self._import_roots]
            self._search_paths[importer] = [(each, self._listing(each)) for each in folders]
        return self._search_paths[importer]

    def _added_to_path(self, importer: Path, ancestors: list[Path]) -> Iterator[Path]:
        """The nearest folder of the project that ends as each addition to `sys.path` does.

        Its start may be computed, or be a place on the author's own machine.
        """
        with suppress(NotAuditedError):
            for names in added_folders(self.read(importer)):
                endings = (names[start:] for start in range(len(names)))
                guesses = (
                    folder.joinpath(*ending)
                    for ending in endings
                    for folder in ancestors
                    if ending[0] in self._listing(folder)
                )
                yield from islice(filter(self._listing, guesses), 1)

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

    def _listing(self, folder: Path) -> frozenset[str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = frozenset(os.listdir(folder))  # noqa: PTH208
            except (OSError, ValueError):
                self._listings[folder] = frozenset()
        return self._listings[folder]
