"""Where to cut: across the sample, and wherever a rare leak would show."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import DAY, Clock
from pytest_backtest_audit.causality.containers import Array, Path
from pytest_backtest_audit.causality.experiment import Experiment, Output
from pytest_backtest_audit.causality.tables import Axis, codes, missing

_FEW_STATES = 12
_NEARBY = 101
_GOLDEN_RATIO = 0.6180339887


class Activity(NamedTuple):
    """What one column of the output does, row by row."""

    bars: Array
    present: Array
    rarity: Array  # of the step from the previous row's state to this one's; 0 where it stays
    jump: Array  # the size of that step, against those nearby
    varies: bool

    @property
    def onset(self) -> int | None:
        moved = self.bars[(self.rarity > 0) | (self.jump > 0)]
        return int(moved.min()) if len(moved) else None


def activities(output: Output, clock: Clock) -> dict[tuple[Path, Hashable], Activity]:
    found = {}
    for path, table in output.items():
        if len(table):
            order, starts = table.histories()
            bars = clock.bars(table.stamps[order])
            for name, values in table.columns.items():
                found[path, name] = _activity(values[order], starts, bars)
    return found


def _activity(values: Array, starts: Array, bars: Array) -> Activity:
    present = ~missing(values)
    states = distinct = codes(values)
    jump = np.zeros(len(values))
    if values.dtype.kind in "iuf" and distinct.max() >= _FEW_STATES:
        states = np.where(present, np.sign(values) + 1, 3).astype(int)
        with np.errstate(all="ignore"):
            jump = np.abs(np.diff(values.astype(float), prepend=0))
        jump[starts | ~np.isfinite(jump)] = 0
        jump = prominence(jump)
    previous = np.roll(states, 1)
    _, step, counts = np.unique(
        previous * (states.max() + 1) + states, return_inverse=True, return_counts=True
    )
    rarity = np.where(starts | (previous == states), 0, 1 / counts[step])
    # Empty rows at either end are only warm-up, or the wait for a label.
    inner = ~starts[1:] & (distinct[1:] != distinct[:-1])
    varies = (inner & present[1:] & present[:-1]).any() or inner.sum() > 2 * starts.sum()
    return Activity(bars, present, rarity, jump, bool(varies))


def prominence(sizes: Array) -> Array:
    """Each size as a share of all those nearby."""
    nearby = np.convolve(sizes, np.ones(_NEARBY))[_NEARBY // 2 :][: len(sizes)]
    shares: Array = sizes / np.where(sizes > 0, nearby, 1)
    return shares


def cuts(
    experiment: Experiment, columns: Iterable[Activity], oddness: Array, rng: np.random.Generator
) -> Iterator[int]:
    """Every bar but the last, the most telling first."""
    count, lag = len(experiment.clock), experiment.lag
    rarity, jump, opening = np.zeros(count), np.zeros(count), set()
    for column in columns:
        np.maximum.at(rarity, column.bars, column.rarity)
        np.maximum.at(jump, column.bars, column.jump)
        opening |= {int(column.bars[column.present].min())} if column.present.any() else set()
    first = min(opening, default=0)
    spread = (rng.random() + _GOLDEN_RATIO * np.arange(count)) % 1
    evenly = first + (spread * (count - 1 - first)).astype(int)
    gaps, moves = zip(*(futures.surprises() for futures in experiment.sample.futures), strict=True)
    changes = iter(_ranked(rarity, rng) - lag)
    across = chain(evenly[:2], [first, count - 2], evenly[2:], rng.permutation(count - 1))
    sources = [
        across,
        changes,
        iter(_ranked(oddness, rng) - lag),
        chain(*(rng.permutation(bars) for bars in sorted(gaps, key=len))),
        across,
        iter(_ranked(jump, rng) - lag),
        changes,
        chain.from_iterable(zip(*(bars for bars in moves if len(bars)), strict=False)),
    ]
    left = set(range(count - 1))
    while left:
        for source in sources:
            cut = next((int(bar) for bar in source if bar in left), None)
            if cut is not None:
                left.remove(cut)
                yield cut


def period_ends(clock: Clock, earliest: int) -> list[int]:
    """A few bars, each twice. They end a quarter, so a rule that reads the calendar is at rest."""
    bars = np.arange(earliest, len(clock) - max(len(clock) // 10, 2))
    if clock.axis is Axis.NANOSECONDS:
        months = clock.stamps.astype("datetime64[ns]").astype("datetime64[M]").astype(int)
        weeks = (clock.stamps // DAY + 3) // 7
        for period in (clock.stamps // DAY, months, months // 3, weeks):
            ends = bars[period[bars] != period[bars + 1]]
            bars = ends if len(ends) > (period is weeks) else bars
    chosen = dict.fromkeys([*bars[:1], *bars[-1:], *bars[len(bars) // 2 :][:1]])
    return [int(bar) for bar in chosen for _ in range(2)]


def _ranked(scores: Array, rng: np.random.Generator) -> Array:
    bars = rng.permutation(np.flatnonzero(scores))
    return bars[np.argsort(-scores[bars], kind="stable")]
