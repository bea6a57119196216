"""The project's files that a model may be shown, and the groups that imports join them into."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from pytest_backtest_audit.auditors.model.listing import is_loaded, read_lines
from pytest_backtest_audit.auditors.model.outline import Sheet
from pytest_backtest_audit.auditors.protocol import Context
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.secrets import is_secret_file
from pytest_backtest_audit.sources import Project
from pytest_backtest_audit.sources.discovery import Search, choose, excluder

# A larger file of settings is data.
_MOST_LOADED_CHARACTERS = 20_000


class Inventory:
    """Blocks above `largest` tokens are divided."""

    def __init__(
        self, project: Project, context: Context, keys: Sequence[str], largest: int
    ) -> None:
        self._project = project
        self._cache = context.cache
        # The project may be a copy: the merge base, or calibration's cases.
        self._settings = replace(context.settings, root=project.root)
        self._keys = keys
        self._largest = largest
        self._search = Search(project.checkout)
        self._is_excluded = excluder(project, self._settings)
        self.withheld: dict[Path, dict[Path, str]] = defaultdict(dict)
        self.sheet = cache(self._sheet)
        self.needs = cache(self._needs)
        self.reach = cache(self._reach)

    @cached_property
    def backtests(self) -> set[Path]:
        """All that a whole run would audit, so that packs are the same in any run."""
        files = self._search.candidates(self._project.root, self._settings)
        choices = choose(files, self._project, self._settings, self._cache)
        return {choice.path for choice in choices if choice.picked and self._readable(choice.path)}

    def groups(self, wanted: Sequence[Path]) -> Iterator[list[Path]]:
        """Each set of files that imports connect, and that holds one of `wanted`."""
        neighbours: dict[Path, set[Path]] = defaultdict(set)
        for path in _closure({*wanted, *self.backtests}, self.needs):
            for other in self.needs(path):
                neighbours[path].add(other)
                neighbours[other].add(path)
        grouped: set[Path] = set()
        for path in sorted(wanted):
            if path not in grouped:
                group = _closure([path], neighbours.__getitem__)
                grouped |= group
                yield sorted(group)

    def _reach(self, path: Path) -> set[Path]:
        """A file, with all that it imports or loads."""
        return _closure([path], self.needs)

    def _needs(self, path: Path) -> list[Path]:
        project = self._project
        if project.read_text(path).prose:
            return []
        return [
            file
            for file in dict.fromkeys([*project.direct_imports(path), *project.loaded(path)])
            if (self._may_send(file, by=path) if is_loaded(file) else self._readable(file))
        ]

    def _readable(self, path: Path) -> bool:
        with suppress(NotAuditedError):
            self._project.read(path)
            return True
        return False

    def _may_send(self, file: Path, by: Path) -> bool:
        """Code can name any file, so only what the repository shares is sent."""
        if self._is_excluded(file) or is_secret_file(file.name) or file.name == "pyproject.toml":
            return False
        try:
            if file.is_symlink() or file not in self._shared:
                raise NotAuditedError("a link, or a file that git ignores")
            if self._project.read_text(file).size > _MOST_LOADED_CHARACTERS:
                raise NotAuditedError(f"over {_MOST_LOADED_CHARACTERS:,} characters")
        except NotAuditedError as error:
            self.withheld[by][file] = str(error)
            return False
        return True

    @cached_property
    def _shared(self) -> set[Path]:
        return self._search.files(self._project.top)

    def _sheet(self, path: Path) -> Sheet:
        source = self._project.read_text(path)
        return Sheet(source, read_lines(source, self._project.root, self._keys), self._largest)


def _closure(start: Iterable[Path], step: Callable[[Path], Iterable[Path]]) -> set[Path]:
    order = list(start)
    found = set(order)
    for path in order:
        fresh = set(step(path)) - found
        found |= fresh
        order += fresh
    return found
