"""The files of one run: each is read once, parsed once, and linked to those that it imports."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.config import Reader, read_file
from pytest_backtest_audit.findings import Evidence, NotAuditedError, UsageError
from pytest_backtest_audit.sources.checkout import Checkout
from pytest_backtest_audit.sources.imports import imported_names
from pytest_backtest_audit.sources.kinds import DOCUMENTS, LOADED, MAX_SETTINGS_BYTES, suffix_of
from pytest_backtest_audit.sources.layout import Layout
from pytest_backtest_audit.sources.lookup import Lookup
from pytest_backtest_audit.sources.queries import queries_in
from pytest_backtest_audit.sources.runs import is_installed, is_written_by, target_of
from pytest_backtest_audit.sources.settings_search import Found, SettingsSearch
from pytest_backtest_audit.sources.source import TOO_LARGE, MissingError, NotPythonError, Source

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
    """Imports are sought no higher than `top`, or else `root`. Names are relative to `cwd`.

    A `confined` project refuses links that lead out of `confined`. With `trusted`, imports are
    also sought where the files that it reads say. Without `own_settings`, the `import-roots` of
    a `pyproject.toml` do not count.
    """

    def __init__(
        self,
        root: Path,
        cwd: Path | None = None,
        *,
        import_roots: Iterable[Path] = (),
        confined: Path | None = None,
        top: Path | None = None,
        trusted: Reader | None = None,
        own_settings: bool = True,
        checkout: Checkout | None = None,
    ) -> None:
        self.root = absolute(root)
        self.cwd = absolute(cwd or root)
        self.top = absolute(top or root)
        self.checkout = checkout or Checkout(None)
        self._import_roots = [absolute(folder) for folder in import_roots]
        self._confined = confined and confined.resolve()
        self._trusted, self._own_settings = trusted, own_settings
        self._lookups = [
            Lookup(self.top, self._import_roots, self.layout(read), self.checkout, self.read)
            for read in filter(None, (self.read_bytes, trusted))
        ]
        self._search = SettingsSearch(self.top, self.checkout.listing)
        self._settings_found: dict[Path, Found] = {}
        self._edited: dict[str, bytes] = {}  # by real path, so that a link leads there too
        self._sources: dict[Path, Source] = {}
        self._parsed: dict[Source, Parsed | NotAuditedError] = {}
        self._imported: dict[Path, list[Path]] = {}
        self._queries: dict[Path, list[Path]] = {}
        self._scripts: dict[Path, list[Path]] = {}
        self._untold: dict[Path, NotAuditedError] = {}

    def name(self, path: Path) -> str:
        try:
            return os.path.relpath(path, self.cwd).replace(os.sep, "/")
        except ValueError:  # on another drive
            return path.as_posix()

    def layout(self, read: Reader) -> Layout:
        listing, is_own = self.checkout.listing, read == self.read_bytes
        return Layout(read, listing, own_settings=self._own_settings, reads_listed=is_own)

    def with_deleted(self, files: Iterable[Path]) -> Project:
        """The same project, but that imports still lead to these files."""
        return Project(
            self.root,
            self.cwd,
            import_roots=self._import_roots,
            confined=self._confined,
            top=self.top,
            trusted=self._trusted,
            own_settings=self._own_settings,
            checkout=self.checkout.with_deleted(files),
        )

    def with_contents(self, files: Mapping[Path, bytes]) -> Project:
        """The same project with these files edited, in ways that import nothing new of it."""
        twin = copy(self)
        twin._edited = self._edited | {os.path.realpath(path): files[path] for path in files}
        twin._sources = {
            p: each for p, each in self._sources.items() if twin._edit(p) is self._edit(p)
        }
        # A notebook's tree takes in the files that it runs.
        twin._parsed = {source: tree for source, tree in self._parsed.items() if not source.runs}
        return twin

    def _edit(self, path: Path) -> bytes | None:
        return self._edited.get(os.path.realpath(path)) if self._edited else None

    def mirrored(self, move: Callable[[Path], Path]) -> Project:
        """The same project in a copy of its folders, which it may not leave."""
        return Project(
            move(self.root),
            move(self.cwd),
            import_roots=map(move, self._import_roots),
            confined=move(Path(self.root.anchor)),
            top=move(self.top),
            own_settings=self._own_settings,
        )

    def read_bytes(self, file: Path) -> bytes | None:
        """Any file of the project, or None if it is not there or cannot be read."""
        with suppress(NotAuditedError, UsageError):
            if file.name in self.checkout.listing(file.parent):
                return self._edit(file) or self.checkout.stored(file) or read_file(file)
        return None

    def read(self, path: Path | str) -> Source:
        """A relative path, such as `Evidence.path`, is taken from `cwd`."""
        if isinstance(path, Path) and path in self._sources:
            return self._sources[path]
        path = absolute(self.cwd / path)
        if path not in self._sources:
            self._sources[path] = self._read(path)
        return self._sources[path]

    def _read(self, path: Path) -> Source:
        if untold := self._untold.get(path):
            raise type(untold)(*untold.args)
        if gap := self.checkout.gap(path):
            place, cause = gap
            raise MissingError(
                cause if place == path else f"it may be in {self.name(place)}, {cause}"
            )
        if self._confined:
            _refuse_stray_link(path, self._confined)
        if (data := self._edit(path) or self.checkout.stored(path)) is not None:
            return Source.from_bytes(path, self.name(path), data)
        return Source.from_file(path, self.name(path))

    def read_text(self, path: Path | str) -> Source:
        """As `read`, but it also gives a file of settings or SQL, as one cell that is not code."""
        if suffix_of(str(path)) not in LOADED:
            return self.read(path)
        path = absolute(self.cwd / path)
        if self._confined:
            _refuse_stray_link(path, self._confined)
        with suppress(OSError):
            if path.stat().st_size > MAX_SETTINGS_BYTES:
                raise NotAuditedError(TOO_LARGE)
        if (data := self.read_bytes(path)) is None:
            raise NotAuditedError("not readable")
        return Source.from_settings(path, self.name(path), data)

    def settings_of(self, path: Path) -> Found:
        """Every settings file that a module may load. The analyzer reads no other."""
        if path not in self._settings_found:
            code = []
            for each in (path, *self.imported_paths(path)):
                with suppress(NotAuditedError):
                    code.append(self.read(each))
            self._settings_found[path] = self._search.find(code, self.read_text)
        return self._settings_found[path]

    def queries_of(self, path: Path) -> list[Path]:
        """The SQL files that a module itself names."""
        if path not in self._queries:
            self._queries[path] = []
            with suppress(NotAuditedError):
                self._queries[path] = queries_in(self.read(path), self.top, self.checkout.listing)
        return self._queries[path]

    def dependencies(self, path: Path) -> list[Path]:
        """All other files that a module's verdict may rest on: its imports and its settings."""
        return list(dict.fromkeys([*self.imported_paths(path), *self.loaded(path)]))

    def loaded(self, path: Path) -> list[Path]:
        """A module's settings and SQL files, and the modules that it may import by their word."""
        named, possible, dotted = self.settings_of(path)
        names = dict.fromkeys(n for each in dotted for n in (each, each.rpartition(".")[0]) if n)
        found = (self._lookups[0].module(path, name, 0) for name in names)
        modules = [each for each in found if each and not self.checkout.gap(each)]
        code = [each for module in modules for each in (module, *self.imported_paths(module))]
        queries = [q for each in (path, *self.imported_paths(path)) for q in self.queries_of(each)]
        return [each for each in (*named, *possible, *queries, *code) if each != path]

    def parse(self, source: Source) -> Parsed:
        from pytest_backtest_audit.sources.parsing import Parsed

        parsed = self._parsed.pop(source, None)
        if parsed is None:
            try:
                # An auditor may never ask for an import that it cannot do without.
                if lack := self.lack(self.imported_paths(source.path)):
                    raise NotAuditedError(lack)
                parsed = Parsed(source, lambda runner, magic: self._follow(source, runner, magic))
            except NotAuditedError as error:
                parsed = NotAuditedError(f"{source.name}: {error}")
        self._parsed[source] = parsed
        if isinstance(parsed, NotAuditedError):
            raise NotAuditedError(*parsed.args)
        return parsed

    def lack(self, imports: Iterable[Path]) -> str | None:
        """Names the first of these that the checkout lacks."""
        for path in imports:
            try:
                self.read(path)
            except MissingError as error:
                return (
                    str(error) if path in self._untold else f"it needs {self.name(path)}: {error}"
                )
            except NotAuditedError:
                continue
        return None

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
        """What a file imports or runs, and what the files that it runs import."""
        if path not in self._imported:
            scripts = self._scripts_of(path)
            names: dict[tuple[str, int], None] = {}
            for each in (path, *scripts):
                with suppress(NotAuditedError):
                    names |= dict.fromkeys(imported_names(self.read(each)))
            found = dict.fromkeys([*scripts, *(self._locate(path, *name) for name in names)])
            self._imported[path] = [each for each in found if each is not None]
        return self._imported[path]

    def _read_import(self, path: Path) -> Source:
        try:
            return self.read(path)
        except NotAuditedError as error:
            if path in self._untold:
                raise
            raise NotAuditedError(f"{self.name(path)}: {error}") from error

    def _locate(self, importer: Path, module: str, level: int) -> Path | None:
        # The code that a file runs becomes part of it, but imports from where it is kept.
        for each in (importer, *self._scripts_of(importer)):
            found = [lookup.module(each, module, level) for lookup in self._lookups]
            if path := self._agreed(module, found):
                return path
        return None

    def _agreed(self, module: str, found: Sequence[Path | None]) -> Path | None:
        """A change to the layout must not put a harmless file in the place of the one that runs."""
        paths = list(dict.fromkeys(filter(None, found)))
        if len(paths) < 2:
            return next(iter(paths), None)
        now, before = map(self.name, paths)
        cause = f"this change makes `{module}` mean {now}, and no longer {before}"
        return self._stand_in(MissingError(f"{cause}; remove or rename the one that is not used"))

    def _stand_in(self, error: NotAuditedError) -> Path:
        """A path that cannot be read, for this cause. Like any import, it shapes cache keys."""
        path = self.top / f"untold-{cache_key(str(error))}"
        self._untold[path] = error
        return path

    def _scripts_of(self, path: Path) -> list[Path]:
        """The files that a notebook runs, however indirectly."""
        if path not in self._scripts:
            order = [path]
            for runner in order:
                with suppress(NotAuditedError):
                    source = self.read(runner)
                    found = (self._script(path, source, magic) for magic in source.runs)
                    order += [each for each in dict.fromkeys(found) if each and each not in order]
            self._scripts[path] = order[1:]
        return self._scripts[path]

    def _follow(self, notebook: Source, runner: Source, magic: str) -> Source | None:
        path = self._script(notebook.path, runner, magic)
        source = None if path is None else self._read_import(path)
        if source and source.prose:
            raise NotAuditedError(f"{source.name} is not Python")
        return source

    def _script(self, notebook: Path, runner: Source, magic: str) -> Path | None:
        """None for an installed module, a file that the notebook writes, or a part in R."""
        target = target_of(magic)
        if is_written_by(runner, target):
            return None
        for start in dict.fromkeys((notebook, runner.path)):
            found = [lookup.script(start, target) for lookup in self._lookups]
            if path := self._agreed(target.name, found):
                try:
                    self.read(path)
                except NotAuditedError as error:
                    if isinstance(error, NotPythonError) and suffix_of(path.name) in DOCUMENTS:
                        return None
                return path
        if is_installed(target, runner):
            return None
        return self._stand_in(NotAuditedError(f"`%{magic}` names no file of the project"))
