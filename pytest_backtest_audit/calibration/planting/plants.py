"""One edit to one line, and the project as it would be with that edit."""

from __future__ import annotations

import os.path
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.sources import Project, Source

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
        cells = list(source.cells)
        index = [cell.number for cell in cells].index(self.cell)
        lines = cells[index].text.split("\n")
        text = lines[self.line - 1]
        lines[self.line - 1] = text[: self.column] + self.new + text[self.column + len(self.old) :]
        cells[index] = replace(cells[index], text="\n".join(lines))
        return replace(source, cells=tuple(cells))


class PlantedProject(Project):
    """Reading a planted file, be it code or settings, gives the planted text.

    All else is shared with the untouched project, its trees too. No edit imports a file of the
    project, so what imports what stays as it was.
    """

    def __init__(self, untouched: Project, plants: Iterable[Plant]) -> None:
        vars(self).update(vars(untouched))
        self._planted = {each.path: each.applied_to(untouched.read(each.path)) for each in plants}
        self._own_trees = Project(self.root, self.cwd)

    def read(self, path: Path | str) -> Source:
        source = super().read(path)
        return self._planted.get(source.path, source)

    def parse(self, source: Source) -> Parsed:
        planted = source.path in self._planted
        return self._own_trees.parse(source) if planted else super().parse(source)

    def release_trees(self, keep_bytes: int) -> None:
        super().release_trees(max(keep_bytes, TREE_BUDGET_BYTES))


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
