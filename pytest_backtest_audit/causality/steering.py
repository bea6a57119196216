"""Prices that follow a set course: pure noise, or one bar moved by a known amount.

`Futures.draw` asks only that the future be different. To tell which bar a profit was earned on, and
with what position, the experiment must know what each bar did.
"""

from __future__ import annotations

import re
import zlib
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import Array, Path, Rewrite
from pytest_backtest_audit.causality.futures import BAR_FIELD, Column, Futures, Group

_LEAST_MOVE, _LARGEST_MOVE = 0.04, 0.12
_MOVE_IN_DEVIATIONS = 12
# Shares of the full move. An order nearer than the wick fires in every run; none rests at its tip.
_WICK, _SLIGHT = 0.1037, 0.03
_CALM = 1e-3
_QUIET, _LOUD = 0.2, 1.4
_ROWS_BETWEEN_ANCHORS = 250
_FURTHEST_DRIFT = 2.0  # in log price
_MOST_PAIRS = 400
_SHAPE = re.compile(r"(?<![a-z])(?:adj)?(open|high|low|[ohl](?![a-z]))")
_ADJUSTED = re.compile(r"adj(usted)?|last|[\W_]")

Rewrites = dict[Path, dict[int, Rewrite]]


class Course(NamedTuple):
    """With no `bar`, every bar is noise. With one, the bars before it are real."""

    seed: int
    bar: int | None = None
    move: float = 0  # as a share of the instrument's full move
    at_open: bool = False  # the move is a gap, rather than a move from the open to the close
    keeps_gap: bool = False  # the bar opens where it really did, and moves from there
    turns_at: float = 0  # a move that the bar makes first, and comes back from
    no_wicks: bool = False  # the bar trades at its close and nowhere else
    split: int = 0  # if not zero, chooses half of the instruments to move the other way
    calm_before: int = 0  # bars on which prices all but stand still
    calm_after: int = 1
    drift: float = 0  # of the later bars, in log price
    loudness: float = 1

    def loudness_of_bars(self, count: int) -> Array:
        if self.bar is not None:
            return np.full(count, self.loudness)
        return np.where(np.random.default_rng([self.seed, 1]).random(count) < 0.5, _QUIET, _LOUD)


class Walk(NamedTuple):
    """A group of prices, or a column of returns, as log returns."""

    group: Group
    returns: Array
    deviation: float
    name: str  # the same for all the prices of one asset
    unit: float | None = None  # for a column of returns: 1, or 100 for percentages

    @property
    def has_range(self) -> bool:
        fields = (_SHAPE.search(column.words) for column in self.group.columns[1:])
        return any(field and field[1][0] != "o" for field in fields)

    @property
    def full_move(self) -> float:
        return min(max(_MOVE_IN_DEVIATIONS * self.deviation, _LEAST_MOVE), _LARGEST_MOVE)


class Steering:
    def __init__(self, futures: Futures, bar_count: int) -> None:
        self._futures = futures
        self._bar_count = bar_count
        self.walks = [_price_walk(group) for group in futures.groups if group.logs is not None]
        signed = [walk for group in futures.groups if (walk := _return_walk(group))]
        pairs = [(s, p) for s in signed[:_MOST_PAIRS] for p in self.walks][:_MOST_PAIRS]
        # A column such as `pct_change` must go on agreeing with the prices beside it.
        self._tied = [(s, p) for s, p in pairs if np.corrcoef(s.returns, p.returns)[0, 1] > 0.97]
        priced = {walk.group.columns[0].path for walk in self.walks}
        self.walks += [walk for walk in signed if walk.group.columns[0].path not in priced]
        self.names: list[str] = []  # of every asset in the sample, to deal out directions

    def rewrites(self, course: Course) -> Rewrites:
        futures, rewrites = self._futures, defaultdict[Path, dict[int, Rewrite]](dict)
        donors = self._donors(course)
        steps = {id(walk): self._steps(walk, course, donors) for walk in self.walks}
        new = [pair for w in self.walks for pair in self._values(w, steps[id(w)], course, donors)]
        for follower, walk in self._tied:
            new += self._values(follower, steps[id(walk)], course, donors)
        for column, values in new:
            numbers = np.empty(len(values))
            numbers[futures.order] = np.where(self._altered(course), values, column.values)
            whole = column.values.dtype.kind in "iu"
            rewrites[column.path][column.position] = Rewrite(
                numbers=np.maximum(numbers.round(), 1) if whole else numbers
            )
        if course.bar is not None:
            later = np.flatnonzero(futures.bars > course.bar + course.calm_after)
            for group in futures.groups:
                for column in group.columns:
                    if column.position not in rewrites[column.path]:
                        rows = np.arange(len(donors))
                        drawn = group.complete[donors[later]]
                        rows[later] = np.where(column.absent[later], later, drawn)
                        rewrites[column.path][column.position] = futures.rewrite(
                            column, rows, later, None
                        )
        return rewrites

    def returns(self, course: Course | None, most: int) -> list[Array]:
        """The log return of each instrument on each bar of the sample's clock."""
        futures, found = self._futures, []
        for walk in self.walks[:most]:
            steps = self._steps(walk, course, self._donors(course)) if course else walk.returns
            for first, length in list(zip(futures.first_rows, futures.lengths, strict=True))[:most]:
                rows = slice(first, first + length)
                found.append(np.bincount(futures.bars[rows], steps[rows], self._bar_count))
        return found

    def open_to_close(self, noise: Course, most: int) -> list[Array]:
        """Likewise the log return within each bar, for tables of one instrument that has opens."""
        futures, found = self._futures, []
        loudness = noise.loudness_of_bars(self._bar_count)[futures.bars]
        for walk in self.walks[:most] if len(futures.lengths) == 1 else ():
            if (real := _open_to_close(walk)) is not None:
                drawn = real[walk.group.complete[self._donors(noise)]] * loudness
                found.append(np.bincount(futures.bars, drawn, self._bar_count))
        return found

    def gaps(self) -> Array:
        """The real gap of each bar, summed over the instruments."""
        gaps = np.zeros(len(self._futures.bars))
        for walk in self.walks:
            if (within := _open_to_close(walk)) is not None:
                gaps += np.where(self._futures.starts, 0, walk.returns - within)
        return np.bincount(self._futures.bars, gaps, self._bar_count)

    def _altered(self, course: Course) -> Array:
        first = 0 if course.bar is None else course.bar - course.calm_before
        return np.asarray((self._futures.bars >= first) & ~self._futures.starts)

    def _is_set(self, course: Course) -> Array:
        """The rows that are alike in every run at this bar, but for the move."""
        bars = self._futures.bars
        if course.bar is None:
            return np.zeros(len(bars), bool)
        return np.asarray(self._altered(course) & (bars <= course.bar + course.calm_after))

    def _donors(self, course: Course) -> Array:
        """Every instrument borrows from the same date if it can, so correlations hold."""
        futures, count = self._futures, self._bar_count
        drawn = np.random.default_rng([self._bar_count, course.seed]).integers(count, size=count)
        keys = futures.instrument * count + futures.bars
        wanted = futures.instrument * count + drawn[futures.bars]
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        first, length = futures.first_rows[futures.instrument], futures.lengths[futures.instrument]
        return np.asarray(
            np.where(keys[found] == wanted, found, first + drawn[futures.bars] % length)
        )

    def _directions(self, walk: Walk, seed: int) -> Array:
        """For each row, 1 or -1. Half of the instruments get each."""
        futures = self._futures
        if not seed:
            return np.ones(len(futures.bars))
        names, count = self.names, len(futures.lengths)
        place = np.random.default_rng(seed).permutation(len(names))[names.index(walk.name)]
        places = place + np.random.default_rng(seed).permutation(count)
        directions: Array = 1.0 - 2 * (places % 2)[futures.instrument]
        return directions

    def _steps(self, walk: Walk, course: Course, donors: Array) -> Array:
        futures, limit = self._futures, 5 * walk.deviation
        drawn = np.clip(walk.returns[walk.group.complete[donors]], -limit, limit)
        steps = (drawn - drawn.mean()) * course.loudness_of_bars(self._bar_count)[futures.bars]
        steps[futures.starts] = 0
        if course.bar is None:
            return self._anchored(walk, steps, course)
        is_set, altered = self._is_set(course), self._altered(course)
        slope = np.clip(course.drift / (self._bar_count - course.bar), -limit / 8, limit / 8)
        steps += slope * self._directions(walk, course.split and course.seed)
        wandered = self._summed(np.where(altered & ~is_set, steps, 0))
        steps = np.diff(_FURTHEST_DRIFT * np.tanh(wandered / _FURTHEST_DRIFT), prepend=0)
        # Never quite zero, or a filter on flat bars would drop the row.
        steps[is_set] = _CALM * (walk.returns[is_set] + walk.deviation / 97)
        moved = is_set & (futures.bars == course.bar)
        move = course.move * walk.full_move * self._directions(walk, course.split)[moved]
        steps[moved] = np.log1p(move) + self._gaps(walk, course)[moved]
        return np.where(altered, steps, walk.returns)

    def _gaps(self, walk: Walk, course: Course) -> Array:
        """The log of each open over the close before, on the moved bar if that keeps its gap."""
        within = _open_to_close(walk) if course.keeps_gap else None
        if within is None:
            return np.zeros(len(walk.returns))
        return np.where(self._futures.bars == course.bar, walk.returns - within, 0)

    def _anchored(self, walk: Walk, steps: Array, course: Course) -> Array:
        """Noise stays near the real prices, or a filter on price would empty the universe."""
        futures = self._futures
        rng = np.random.default_rng([course.seed, zlib.crc32(walk.name.encode())])
        astray = self._summed(steps - walk.returns)
        for first, length in zip(futures.first_rows, futures.lengths, strict=True):
            rows = np.arange(first, first + length)
            anchors = np.linspace(first, rows[-1], length // _ROWS_BETWEEN_ANCHORS + 2).astype(int)
            slack = rng.normal(0, 6 * walk.deviation, len(anchors)) * (anchors > first)
            # Each run trends its own way, or holding the market would score alike in them all.
            slack += np.linspace(0, (course.seed % 3 - 1) * 25 * walk.deviation, len(anchors))
            pull = np.interp(rows, anchors, astray[anchors] + slack)
            steps[rows] -= np.diff(pull, prepend=0)
        return steps

    def _summed(self, steps: Array) -> Array:
        """Running totals that start afresh with each instrument."""
        totals: Array = np.cumsum(steps)
        totals -= (totals - steps)[self._futures.first_rows][self._futures.instrument]
        return totals

    def _values(
        self, walk: Walk, steps: Array, course: Course, donors: Array
    ) -> list[tuple[Column, Array]]:
        lead = walk.group.columns[0]
        if walk.unit:
            return [(lead, np.where(lead.absent, np.nan, walk.unit * np.expm1(steps)))]
        futures, complete = self._futures, walk.group.complete
        factor = np.exp(self._summed(steps - walk.returns))
        closes = lead.values[complete] * factor
        loudness = course.loudness_of_bars(self._bar_count)[futures.bars]
        drawn_as = self._candles(walk, course, closes, steps)
        found = []
        for column in walk.group.columns:
            values = column.values * factor
            if column is not lead and (field := _SHAPE.search(column.words)):
                shape = (column.values / lead.values)[complete[donors]] ** loudness
                values = np.where(self._is_set(course), drawn_as[field[1][0]], closes * shape)
            found.append((column, np.where(column.absent, np.nan, values)))
        return found

    def _candles(self, walk: Walk, course: Course, closes: Array, steps: Array) -> dict[str, Array]:
        """The open, high and low of the bars that are set."""
        is_moved, full = self._futures.bars == course.bar, walk.full_move
        start = closes / np.exp(steps - self._gaps(walk, course))
        turn = start * (1 + course.turns_at * full * self._directions(walk, course.split))
        furthest = np.where(is_moved & bool(course.turns_at), turn, closes)
        start = closes if course.no_wicks else start
        wick = 1 + full * np.where(is_moved & (not course.no_wicks), _WICK, _CALM)
        # A slight move stays inside the wicks, so that it sets off no order of its own.
        slight = 1 + full * _SLIGHT * is_moved
        return {
            "o": furthest if course.at_open else start,
            "h": np.maximum(start, furthest / slight) * wick,
            "l": np.minimum(start, furthest * slight) / wick,
        }


def _open_to_close(walk: Walk) -> Array | None:
    lead, *others = walk.group.columns
    for column in others:
        if (field := _SHAPE.search(column.words)) and field[1][0] == "o":
            return np.asarray(np.nan_to_num(np.log(lead.values / column.values)))
    return None


def _name(column: Column) -> str:
    return _ADJUSTED.sub("", BAR_FIELD.sub("", column.words))


def _price_walk(group: Group) -> Walk:
    return Walk(group, group.returns, group.volatility, _name(group.columns[0]))


def _return_walk(group: Group) -> Walk | None:
    """Returns fall on both sides of zero, and one says little of the next."""
    column = group.columns[0]
    if column.values.dtype.kind != "f" or group.logs is not None:
        return None
    values = np.nan_to_num(column.values, posinf=0, neginf=0)
    if not 0.2 < (values < 0).sum() / max((values != 0).sum(), 1) < 0.7:
        return None
    unit = 100.0 if values.std() > 0.2 else 1.0
    varied = len(np.unique(values)) > 20 and np.abs(values).max() < 3 * unit
    if not varied or values.min() <= -unit or np.corrcoef(values[1:], values[:-1])[0, 1] > 0.4:
        return None
    returns = np.log1p(values / unit)
    return Walk(group, returns, float(returns.std()), _name(column), unit)
