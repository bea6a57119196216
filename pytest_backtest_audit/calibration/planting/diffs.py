"""A plant as reports and the log show it: with no secret, and no longer than a line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from pytest_backtest_audit.calibration.planting.plants import Plant, shared_start
from pytest_backtest_audit.findings import place
from pytest_backtest_audit.secrets import mask_secrets
from pytest_backtest_audit.sources import Project, Source

_WIDEST = 160


@dataclass(frozen=True)
class Diff:
    id: str
    operator: str
    leak: bool
    path: str
    cell: int | None
    line: int
    before: str
    after: str
    backtests: Sequence[str]

    @property
    def place(self) -> str:
        return place(self.path, self.cell, self.line)


def describe(plants: Iterable[Plant], project: Project, keys: Sequence[str]) -> Iterator[Diff]:
    @cache
    def masked(source: Source, cell: int | None) -> list[str]:
        # The whole cell, since what makes a string a secret may stand on the line above.
        return mask_secrets("\n".join(source.lines(cell)), keys).split("\n")

    for plant in plants:
        if plant.is_setting:  # a secret beside it may have no quotes, and so no mask
            before, after = plant.old, plant.new
        else:
            source, row = project.read(plant.path), plant.line - 1
            before, planted = masked(source, plant.cell)[row], plant.applied_to(source)
            if before == source.lines(plant.cell)[row]:
                after = mask_secrets(planted.lines(plant.cell)[row], keys)
            else:
                after = masked(planted, plant.cell)[row]
        yield Diff(
            plant.id,
            plant.operator,
            plant.leak,
            project.name(plant.path),
            plant.cell,
            plant.line,
            *_shortened(before.strip(), after.strip()),
            tuple(map(project.name, plant.backtests)),
        )


def _shortened(before: str, after: str) -> tuple[str, str]:
    first_change = shared_start(before, after)
    fits = max(len(before), len(after)) <= _WIDEST
    start = 0 if fits else max(first_change - _WIDEST // 2, 0)

    def cut(line: str) -> str:
        end = start + _WIDEST
        return "..." * bool(start) + line[start:end] + "..." * (end < len(line))

    return cut(before), cut(after)
