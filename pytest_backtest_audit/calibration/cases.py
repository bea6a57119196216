"""Paired cases: a flawed backtest, its clean twin, and the lines that hold the flaw."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.findings import Evidence, Flaw
from pytest_backtest_audit.sources import Source


class Surface(StrEnum):
    CODE = "code"
    PROSE = "prose"


class Difficulty(StrEnum):
    OBVIOUS = "obvious"
    MODERATE = "moderate"
    SUBTLE = "subtle"


class Line(NamedTuple):
    file: str
    cell: int | None
    number: int


@dataclass(frozen=True)
class Span:
    file: str
    cell: int | None
    first: int
    last: int

    @classmethod
    def cited(cls, evidence: Evidence) -> Span:
        return cls(evidence.path, evidence.cell, evidence.line, evidence.end_line)

    def __contains__(self, line: Line) -> bool:
        same_text = (line.file, line.cell) == (self.file, self.cell)
        return same_text and self.first <= line.number <= self.last


@dataclass(frozen=True)
class Case:
    """The labels of a pair. One with a `group` is scored apart from the main suite."""

    name: str
    flaw: Flaw
    accepted: frozenset[Flaw]
    difficulty: Difficulty
    why: str = ""
    fix: str = ""
    group: str = ""


@dataclass(frozen=True)
class Item:
    """One side of a pair, on one surface: what one audit reads."""

    case: Case
    surface: Surface
    flawed: bool
    sources: tuple[Source, ...] = field(repr=False)
    targets: tuple[Span, ...] = ()

    @property
    def side(self) -> str:
        return "flawed" if self.flawed else "clean"

    @cached_property
    def key(self) -> str:
        """A name made from the content alone, so it gives away neither the case nor the side."""
        return cache_key([(source.name, source.digest) for source in self.sources])[:16]

    @cached_property
    def lines(self) -> dict[Line, str]:
        return {
            Line(source.name, cell.number, number): text
            for source in self.sources
            for cell in source.cells
            for number, text in enumerate(cell.lines, 1)
        }

    def lines_in(self, *spans: Span) -> set[Line]:
        return {line for line in self.lines if any(line in span for span in spans)}


@dataclass(frozen=True)
class Suite:
    items: tuple[Item, ...]

    @cached_property
    def digest(self) -> str:
        """Changes with the code or its classes, on which a saved calibration rests."""
        code = self.select(Surface.CODE)
        labelled = sorted((i.key, i.side, i.case.group, sorted(i.case.accepted)) for i in code)
        return cache_key(labelled)[:16]

    def select(self, surface: Surface, sample: int | None = None) -> list[Item]:
        """The items of a surface. A `sample` of pairs takes from each class in turn."""
        items = [item for item in self.items if item.surface is surface]
        if sample is None:
            return items
        flawed = [item for item in items if item.flawed and not item.case.group]
        turns = [
            (turn, item.key, item.case)
            for flaw in Flaw
            for turn, item in enumerate(
                sorted((i for i in flawed if i.case.flaw is flaw), key=lambda i: i.key)
            )
        ]
        chosen = {case for _, _, case in sorted(turns, key=lambda turn: turn[:2])[:sample]}
        return [item for item in items if item.case in chosen]
