"""Reading a folder of paired cases. Every error names its file and field."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

import yaml

from pytest_backtest_audit.calibration.cases import Case, Difficulty, Item, Span, Suite, Surface
from pytest_backtest_audit.findings import Flaw, NotAuditedError, UsageError
from pytest_backtest_audit.sources.source import SUFFIXES, Source
from pytest_backtest_audit.tables import unknown

PROSE_NAME = "methodology.md"  # what an auditor sees in place of flawed.md or clean.md
MAX_CASE_BYTES = 100_000
_FIELDS = (
    *("flaw", "also_accept", "difficulty", "style", "why", "fix"),
    *("group", "targets", "prose_targets"),
)

Choice = TypeVar("Choice", bound=StrEnum)


def bundled_folder() -> Path:
    """Inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    shipped = package / "benchmark_items"
    return shipped if shipped.is_dir() else package.parent / "benchmark_items"


def load_suite(folder: Path | None = None) -> Suite:
    root = folder or bundled_folder()
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder of paired cases")
    items = tuple(item for case in _case_folders(root) for item in _CaseReader(case, root).items())
    if not items:
        raise UsageError(f"{root} has no paired case: a folder with case.yaml, flawed/ and clean/")
    if all(item.case.group for item in items):
        raise UsageError(f"every case in {root} has a `group`, which leaves no main suite to score")
    return Suite(items)


def _case_folders(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        if {"case.yaml", "flawed", "clean"} & {*files, *subfolders}:
            subfolders.clear()
            yield Path(folder)


class _CaseReader:
    def __init__(self, folder: Path, root: Path) -> None:
        self.folder = folder
        self.name = folder.resolve().name if folder == root else folder.relative_to(root).as_posix()
        self.file = folder / "case.yaml"
        self.fields = self._read_fields()

    def items(self) -> Iterator[Item]:
        flaw = self._choice("flaw", self.fields.get("flaw"), Flaw)
        others = [self._choice("also_accept", each, Flaw) for each in self._list("also_accept")]
        case = Case(
            name=self.name,
            flaw=flaw,
            accepted=frozenset([flaw, *others]),
            difficulty=self._choice("difficulty", self.fields.get("difficulty"), Difficulty),
            why=self._text("why"),
            fix=self._text("fix"),
            group=self._text("group"),
        )
        if not self._list("targets"):
            raise self._error("targets", "is missing; give the lines of flawed/ that hold the flaw")
        yield from self._pair(case, Surface.CODE, "targets")
        if self._list("prose_targets") or any(
            (self.folder / name).exists() for name in ("flawed.md", "clean.md")
        ):
            yield from self._pair(case, Surface.PROSE, "prose_targets")

    def _pair(self, case: Case, surface: Surface, key: str) -> tuple[Item, Item]:
        sources = self._sources("flawed", surface)
        targets = tuple(
            self._target(f"{key}[{index}]", entry, sources, surface)
            for index, entry in enumerate(self._list(key))
        )
        flawed = Item(case, surface, True, sources, targets)
        clean = Item(case, surface, False, self._sources("clean", surface))
        if flawed.key == clean.key:
            raise UsageError(f"{self.folder}: the flawed and the clean {surface} are the same")
        return flawed, clean

    def _sources(self, side: str, surface: Surface) -> tuple[Source, ...]:
        top = self.folder / side
        if surface is Surface.PROSE:
            return (_read_source(top.with_suffix(".md"), PROSE_NAME),)
        names = sorted(
            path.relative_to(top).as_posix()
            for path in top.rglob("*")
            if path.suffix.lower() in SUFFIXES
        )
        visible = [name for name in names if "/." not in f"/{name}"]  # not .ipynb_checkpoints
        if not visible:
            raise UsageError(f"{top}: expected a folder with a .py or .ipynb file")
        return tuple(_read_source(top / name, name) for name in visible)

    def _target(self, key: str, entry: object, sources: tuple[Source, ...], on: Surface) -> Span:
        if not isinstance(entry, dict):
            raise self._error(key, "must be like {file: backtest.py, lines: [12, 14]}")
        entry = _normalised(entry)
        named = PROSE_NAME if on is Surface.PROSE else str(entry.get("file") or "")
        file = Path(named.replace("\\", "/")).as_posix()
        source = next((source for source in sources if source.name == file), None)
        if source is None:
            files = ", ".join(source.name for source in sources)
            raise self._error(f"{key}.file", f"must name a file in flawed/: {files}")

        cell, cells = entry.get("cell"), [cell.number for cell in source.cells]
        if cell not in cells:
            wanted = "left out, as this is no notebook" if None in cells else f"one of {cells}"
            raise self._error(f"{key}.cell", f"must be {wanted}")

        lines, count = _listed(entry.get("lines")), len(source.lines(cell))
        whole = len(lines) in (1, 2) and all(type(line) is int for line in lines)
        if not (whole and 1 <= lines[0] <= lines[-1] <= count):
            raise self._error(f"{key}.lines", f"must be [first, last], from 1 to {count}")
        return Span(file, cell, lines[0], lines[-1])

    def _read_fields(self) -> dict[str, Any]:
        try:
            if self.file.stat().st_size > MAX_CASE_BYTES:
                raise UsageError(f"{self.file}: larger than {MAX_CASE_BYTES:,} bytes")
            with self.file.open("rb") as stream:
                document = yaml.safe_load(stream)
        except OSError as error:
            raise UsageError(f"cannot read {self.file}: {error.strerror}") from error
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise UsageError(f"{self.file} is not valid YAML: {error}") from error
        if not isinstance(document, dict):
            raise UsageError(f"{self.file}: expected the fields flaw, difficulty and targets")
        fields = _normalised(document)
        # A team may add fields of its own, but a near miss is a slip that would change the score.
        for key in fields:
            if key not in _FIELDS and get_close_matches(key, _FIELDS, cutoff=0.8):
                raise UsageError(f"{self.file}: {unknown('field', key, _FIELDS)}")
        return fields

    def _choice(self, key: str, value: object, choices: type[Choice]) -> Choice:
        if not isinstance(value, str):
            raise self._error(key, f"must be one of {', '.join(choices)}")
        try:
            return choices(_spelt_plainly(value))
        except ValueError:
            raise self._error(key, f"has an {unknown('value', value, choices)}") from None

    def _text(self, key: str) -> str:
        value = self.fields.get(key)
        if isinstance(value, list | dict):
            raise self._error(key, "must be text")
        return "" if value is None else str(value).strip()

    def _list(self, key: str) -> list[Any]:
        return _listed(self.fields.get(key))

    def _error(self, key: str, problem: str) -> UsageError:
        return UsageError(f"{self.file}: `{key}` {problem}")


def _read_source(path: Path, name: str) -> Source:
    try:
        return Source.from_file(path, name)
    except NotAuditedError as error:
        raise UsageError(f"{path}: {error}") from error


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _spelt_plainly(name: object) -> str:
    return "_".join(str(name).lower().replace("-", " ").split())


def _normalised(fields: Mapping[Any, Any]) -> dict[str, Any]:
    return {_spelt_plainly(key): value for key, value in fields.items()}
