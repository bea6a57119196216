"""One edit to one line, and the project as it would be with that edit."""

from __future__ import annotations

import os.path
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.sources import Cell, Project, Source
from pytest_backtest_audit.sources.project import absolute

if TYPE_CHECKING:
    from pytest_backtest_audit.sources import Parsed

TREE_BUDGET_BYTES = 2_000_000  # of untouched source, whose trees are kept from plant to plant


@dataclass(frozen=True)
class Plant:
    """`new` takes the place of `old`, which starts at `column`. It is a control unless a `leak`.

    No line moves, so a finding stands where it stood. `backtests` are those that reach the file.
    `id` is the same on every machine, and from every folder.
    """

    id: str
    operator: str
    leak: bool
    path: Path
    cell: int | None
    line: int
    column: int
    old: str
    new: str
    backtests: tuple[Path, ...]
    is_setting: bool = False

    def applied_to(self, source: Source) -> Source:
        cells = (self._in_cell(cell) if cell.number == self.cell else cell for cell in source.cells)
        return replace(source, cells=tuple(cells))

    def applied_to_bytes(self, data: bytes) -> bytes:
        text = self._in_text(data.decode(errors="surrogateescape"), self.line, self.column)
        return text.encode(errors="surrogateescape")

    def _in_cell(self, cell: Cell) -> Cell:
        """A document's chunk has its own copy of the line, which may be indented less."""
        from_the_end = len(cell.lines[self.line - 1].rstrip()) - self.column
        chunks = []
        for chunk in cell.chunks:
            lines, line = chunk.text.split("\n"), self.line - chunk.line + 1
            if 1 <= line <= len(lines) and lines[line - 1].strip():
                column = len(lines[line - 1].rstrip()) - from_the_end
                chunk = chunk._replace(text=self._in_text(chunk.text, line, column))
            chunks.append(chunk)
        text = self._in_text(cell.text, self.line, self.column)
        return replace(cell, text=text, chunks=tuple(chunks))

    def _in_text(self, text: str, line: int, column: int) -> str:
        lines = text.split("\n")
        before = lines[line - 1]
        lines[line - 1] = before[:column] + self.new + before[column + len(self.old) :]
        return "\n".join(lines)


class PlantedProject(Project):
    """Gives planted code from `read`, and planted settings from `read_bytes`.

    All else is shared with the untouched project, its trees too. No edit imports a file of the
    project, so what imports what stays as it was.
    """

    def __init__(self, untouched: Project, plants: Sequence[Plant]) -> None:
        vars(self).update(vars(untouched))
        self._parsed = {}
        self._untouched = untouched
        self._settings = {plant.path: plant for plant in plants if plant.is_setting}
        self._code = {
            plant.path: plant.applied_to(untouched.read(plant.path))
            for plant in plants
            if not plant.is_setting
        }

    def read(self, path: Path | str) -> Source:
        source = super().read(path)
        return self._code.get(source.path, source)

    def read_bytes(self, file: Path) -> bytes | None:
        data, plant = super().read_bytes(file), self._settings.get(absolute(self.cwd / file))
        return plant.applied_to_bytes(data) if plant and data else data

    def parse(self, source: Source) -> Parsed:
        # A notebook's tree takes in the files that it runs.
        within = [source.path, *(self.imported_paths(source.path) if source.runs else ())]
        if self._code.keys().isdisjoint(within):
            return self._untouched.parse(source)
        return super().parse(source)

    def release_trees(self, keep_bytes: int) -> None:
        self._untouched.release_trees(max(keep_bytes, TREE_BUDGET_BYTES))


def shared_start(first: str, second: str) -> int:
    """How many characters two texts begin with alike."""
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071


def sample(plants: Sequence[Plant], size: int | None, seed: int) -> list[Plant]:
    """Up to `size` leaks and as many controls, from each operator in turn, in their old order."""
    leaks, controls = ([plant for plant in plants if plant.leak is side] for side in (True, False))
    chosen = {plant.id for side in (leaks, controls) for plant in _in_turn(side, seed)[:size]}
    return [plant for plant in plants if plant.id in chosen]


def _in_turn(plants: Iterable[Plant], seed: int) -> list[Plant]:
    # Ordered by digests, a sample changes little when code is added.
    shuffled = sorted(plants, key=lambda p: (cache_key(seed, p.operator), cache_key(seed, p.id)))
    queues = [list(group) for _, group in groupby(shuffled, key=lambda plant: plant.operator)]
    return [plant for turn in zip_longest(*queues) for plant in turn if plant]
