"""Which settings file a path means, and which of several one pass over the program takes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_backtest_audit.analysis.domains.rows import Root
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.values import HOLES, Const, Value, holds_settings
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources.kinds import SETTINGS, suffix_of
from pytest_backtest_audit.sources.settings_formats import Entry, SettingsFile
from pytest_backtest_audit.sources.settings_search import looks_like_settings

if TYPE_CHECKING:
    from pytest_backtest_audit.sources import Project, Source

TOP = "/\1"  # stands for the project's top folder, so that no verdict rests on where that is
_OUTPUT = re.compile(r"(?<![a-z])(output|result|report|art[ie]fact|cache|state|metric|log)s?\b")
_DATUM = re.compile(r"\d{4}.*|(adj.?)?close|ohlcv?|sharpe(.?ratio)?|total.?return|timestamp")
_LONGEST_LIST_OF_NUMBERS = 8

_parsed = lru_cache(maxsize=256)(SettingsFile)


class Reading:
    """The settings of one pass.

    Where several files fit, it takes the one at place `choice`. A pass that is `reopening` keeps
    only their numbers, and also runs the branches that they rule out.

    Files in `outputs` are the program's own results.
    """

    def __init__(
        self,
        project: Project,
        module: Source,
        choice: int = 0,
        outputs: frozenset[Path] = frozenset(),
        reopening: bool = False,
    ) -> None:
        self.project, self.module = project, module
        self._choice, self._outputs, self.reopening = choice, outputs, reopening
        self.in_use = False
        self.loaded: set[Path] = set()
        self.written: set[Path] = set()
        self.choices: list[Sequence[Path]] = []
        self.guessed = False  # a file was taken because it fits, and not because it is named
        self.decided = False  # a setting has ruled some code out
        self.unread: dict[Root, str] = {}  # why, by the unknown that stands for the file
        self.doubts: dict[Root, Step] = {}  # the first lag or window that each of those sets
        self.steps = 0  # what the pass cost
        self.hydra_folder = ""

    def reopens(self, test: Value) -> bool:
        """Whether to go every way, where this value would choose one."""
        decides = self.in_use and holds_settings(test)
        self.decided |= decides
        return self.reopening and decides

    @property
    def chosen(self) -> list[str]:
        names = (self.project.name(each[self._choice % len(each)]) for each in self.choices)
        return list(dict.fromkeys(names))

    def spelt(self, path: Path) -> str:
        return f"{TOP}/{Path(os.path.relpath(path, self.project.top)).as_posix()}"

    @cached_property
    def files(self) -> dict[str, Path]:
        found = self.project.settings_of(self.module.path)
        return {self.spelt(path): path for path in (*found.named, *found.possible)}

    def matches(self, text: str) -> list[Path]:
        """The files that a path may mean. A relative one starts at the top, or at the script."""
        pattern = os.path.normpath(HOLES.sub("*", text.replace("\\", "/"))).replace(os.sep, "/")
        starts = [self.spelt(folder) for folder in self.module.path.parents]
        exact = {os.path.normpath(f"{s}/{pattern}") for s in starts if "/.." not in s} | {pattern}
        found = [path for name, path in self.files.items() if os.path.normpath(name) in exact]
        if found or (pattern.startswith(TOP) and "*" not in pattern):
            return sorted(found, key=lambda path: -len(path.parts))[:1]
        # Its start is computed, or is a place on the author's own machine.
        parts = [part for part in pattern.removeprefix(TOP).split("/") if part.strip(".")]
        for start in range(len(parts) if re.match(r"[/~*]|\w:", pattern) else bool(parts)):
            ending = "*/" + "/".join(parts[start:])
            if found := [path for name, path in self.files.items() if fnmatchcase(name, ending)]:
                break
        return found

    def choose(self, text: str, formats: str, *, overridable: bool) -> tuple[Path | None, bool]:
        """The file that a loader of these formats is given, and whether it has rivals."""
        found = [path for path in self.matches(text) if SETTINGS[suffix_of(path.name)] in formats]
        is_known = len(found) == 1 and not HOLES.search(text.rpartition("/")[2])
        if is_known and overridable:
            near = [path for path in self.files.values() if path.parent == found[0].parent]
            found = self._alike(found[0], near)
        elif not is_known and found:
            best = max(found, key=self._keys_named)
            fits = self._keys_named(best) * 2 >= max(len(self._keys(best)), 1)
            found = self._alike(best, found) if fits else []
        if found and not is_known:
            self.guessed = self.decided = True
            found = [] if self.reopening else found
        return self.among(found), len(found) > 1

    def among(self, files: Sequence[Path]) -> Path | None:
        if len(files) > 1:
            self.choices.append(files)
        return files[self._choice % len(files)] if files else None

    def read(self, path: Path) -> SettingsFile | None:
        """None for data that happens to be JSON."""
        file = _parsed(self.project.read_text(path))
        called = any(map(looks_like_settings, path.parts[-2:]))
        if file.format == "json" and not called:
            in_outputs = _OUTPUT.search(self.spelt(path).lower().replace("_", " "))
            if in_outputs or path in self._outputs or _is_data(file.root):
                return None
            self.loaded.add(path)
        return file

    def covers(self, importer: Source, module: str) -> bool:
        """Whether a module that is imported by name may be read: the cache must know of it."""
        dotted = module.lstrip(".")
        source = self.project.resolve(importer, dotted, len(module) - len(dotted))
        return source is None or source.path in self._dependencies

    @cached_property
    def _dependencies(self) -> set[Path]:
        return {self.module.path, *self.project.dependencies(self.module.path)}

    def presence(self, path: Path) -> Const | None:
        """That a file is there is a setting like any other, if it holds settings."""
        with suppress(NotAuditedError):
            if file := self.read(path):
                return Const(True, Step(file, file.root, ""))
        return None

    def _alike(self, model: Path, files: Sequence[Path]) -> list[Path]:
        """The model, and then the files that could be passed in its place."""
        keys = self._keys(model, depth=1)
        rivals = (path for path in files if path != model and path.suffix == model.suffix)
        return [
            model,
            *(p for p in rivals if len(self._keys(p, 1) & keys) * 2 > len(self._keys(p, 1))),
        ]

    def _keys(self, path: Path, depth: int = 2) -> set[object]:
        try:
            file = self.read(path)
        except NotAuditedError:
            return set()
        return {key for key, _ in _walk(file.root, depth)} if file else set()

    def _keys_named(self, path: Path) -> int:
        return len(self._keys(path) & self._words)

    @cached_property
    def _words(self) -> set[object]:
        code = (self.module, *self.project.imports(self.module))
        return {w for each in code for cell in each.cells for w in re.findall(r"\w+", cell.text)}


def _walk(entry: Entry, depth: int) -> Iterator[tuple[object, Entry]]:
    for key, inner in entry.value.items() if depth and isinstance(entry.value, dict) else ():
        yield key, inner
        yield from _walk(inner, depth - 1)


def is_series(entry: Entry) -> bool:
    """A long list of numbers or of records, or a table by dates."""
    held = entry.value
    items = list(held.values()) if isinstance(held, dict) else held
    if not isinstance(items, list) or len(items) <= _LONGEST_LIST_OF_NUMBERS:
        return False
    by_row = isinstance(held, list) or all(str(key)[:1].isdigit() for key in held)
    return by_row and not any(isinstance(item.value, str) for item in items)


def _is_data(root: Entry) -> bool:
    if not isinstance(root.value, dict):
        return True
    return any(_DATUM.fullmatch(str(k).lower()) or is_series(v) for k, v in _walk(root, 4))
