"""Other plausible data for the rows after a cut.

Each later row takes the values of a random row of the same instrument, so whatever holds within a
row still holds. Prices are then rescaled, a whole bar at a time, to continue as a random walk.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from enum import Enum
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import Array, Path, Rewrite
from pytest_backtest_audit.causality.tables import Table, holds_times, missing

BAR_FIELD = re.compile(r"open|high|low|close|bid|ask|mid|vwap|price|\b[ohlc]\b")
_CALENDAR = re.compile(
    r"(is_?)?(year|quarter|month|week|weekday|day|hour|minute|session)_?(of\w+|end|start|id|number)?"
)
_FEW_COLUMNS = 16
_LEAST_VOLATILITY = 1e-3
_FURTHEST_DRIFT = 2.5  # in log price


class Turn(Enum):
    """How prices leave the cut: with or against their real move, and how hard."""

    AGAINST = (-1, "usual")
    WITH = (1, "usual")
    HARD_AGAINST = (-1, "largest")
    HARD_WITH = (1, "largest")
    # Not plausible, and never evidence of a leak: these measure one that is already proved.
    WILD_AGAINST = (-1, "wild")
    WILD_WITH = (1, "wild")


WILD_TURNS = (Turn.WILD_AGAINST, Turn.WILD_WITH)


class Column(NamedTuple):
    """Values are in the order of `Table.histories`."""

    path: Path
    position: int
    words: str
    values: Array
    absent: Array
    ceiling: float | None  # for whole numbers: the most that their type is sure to hold
    rises: Array | None = None  # for a running count: how much each row adds


class Group:
    """Columns that are drawn together: the fields of a bar, or any one other column."""

    def __init__(self, columns: list[Column], starts: Array) -> None:
        self.columns = columns
        absent = np.logical_or.reduce([column.absent for column in columns])
        self.complete = _nearest_present(absent, starts)
        self.has_gaps = bool((absent[1:] & ~absent[:-1] & ~starts[1:]).any())
        values = columns[0].values[self.complete]
        is_number = values.dtype.kind in "biuf"
        self.extremes = list(self.complete[[values.argmin(), values.argmax()]]) if is_number else []
        self.is_amount = _is_positive(values)
        self.logs = _log_prices(values, starts) if columns[0].rises is None else None
        if self.logs is not None:
            self.returns = np.where(starts, 0, np.diff(self.logs, prepend=0))
            self.volatility = max(float(self.returns.std()), _LEAST_VOLATILITY)
            self.largest = max(float(np.abs(self.returns).max()), 6 * self.volatility)


class Futures:
    """For tables that have the same rows."""

    def __init__(self, tables: Mapping[Path, Table], bars: Array) -> None:
        self.order, self.starts = next(iter(tables.values())).histories()
        self.bars = bars[self.order]
        self.instrument = np.cumsum(self.starts) - 1
        self.first_rows = np.flatnonzero(self.starts)
        self.lengths = np.bincount(self.instrument)
        columns = []
        for path, table in tables.items():
            for name, values in table.columns.items():
                ordered = values[self.order]
                words = " ".join(map(str, (*path, name))).lower()
                rises = _rises(ordered, self.starts)
                waits = np.diff(table.stamps[self.order], prepend=0)
                if len(table.columns) == 1 or not _is_calendar(name, words, ordered, rises, waits):
                    facts = words, ordered, missing(ordered), _ceiling(ordered), rises
                    column = Column(path, table.positions[name], *facts)
                    columns += [] if holds_times(values) else [column]
        self.groups = [Group(group, self.starts) for group in _bars_among(columns)]

    def surprises(self) -> tuple[Array, Array]:
        """The bars that come just before a gap ends, and just before the largest price moves."""
        gap_ends = np.zeros(len(self.bars), bool)
        moves = np.zeros(len(self.bars))
        for group in self.groups:
            for column in group.columns:
                gap_ends[1:] |= column.absent[:-1] != column.absent[1:]
            if group.logs is not None:
                moves = np.maximum(moves, np.abs(group.returns) / group.volatility)
        steps = np.diff(self.bars, prepend=0)
        gap_ends |= steps > 2 * np.median(steps) - 1
        largest = np.argsort(-moves)[: np.count_nonzero(moves)]
        return self.bars[gap_ends & ~self.starts] - 1, self.bars[largest] - 1

    def draw(
        self, cut: int, turn: Turn, rng: np.random.Generator
    ) -> dict[Path, dict[int, Rewrite]]:
        later = np.flatnonzero(self.bars > cut)
        rewrites: dict[Path, dict[int, Rewrite]] = defaultdict(dict)
        if not len(later):
            return rewrites
        instrument = self.instrument[later]
        drawn = self.first_rows[instrument] + rng.integers(self.lengths[instrument])
        moves_gaps = rng.random() < 0.5
        for group in self.groups:
            donors = group.complete[drawn]
            scale = None if group.logs is None else self._scale(group, later, donors, turn, rng)
            if scale is None and turn in WILD_TURNS and group.extremes:
                donors = np.full(len(later), group.extremes[turn is Turn.WILD_WITH])
                if group.is_amount:
                    scale = np.full(len(later), 2.0 if turn is Turn.WILD_WITH else 0.5)
            gaps_from = drawn if moves_gaps and group.has_gaps else later
            for column in group.columns:
                rows = np.arange(len(self.order))
                rows[later] = np.where(column.absent[gaps_from], gaps_from, donors)
                rewrites[column.path][column.position] = self.rewrite(column, rows, later, scale)
        return rewrites

    def slid(self, rows: int) -> dict[Path, dict[int, Rewrite]]:
        """Each row with the values that come `rows` later for its instrument, or else the last."""
        last_rows = (self.first_rows + self.lengths - 1)[self.instrument]
        donors = np.empty_like(self.order)
        donors[self.order] = self.order[np.minimum(np.arange(len(donors)) + rows, last_rows)]
        rewrites: dict[Path, dict[int, Rewrite]] = defaultdict(dict)
        for group in self.groups:
            for column in group.columns:
                rewrites[column.path][column.position] = Rewrite(rows=donors)
        return rewrites

    def rewrite(self, column: Column, rows: Array, later: Array, scale: Array | None) -> Rewrite:
        original = np.empty_like(rows)
        original[self.order] = self.order[rows]
        values = column.values[rows]
        if column.rises is not None:  # a count goes on rising, by other amounts
            extra = np.cumsum(column.rises[rows] - column.rises)
            extra -= np.append(0, extra)[self.first_rows][self.instrument]
            values = np.minimum(column.values + extra, np.iinfo(values.dtype).max).astype(
                values.dtype
            )
        elif scale is None:
            return Rewrite(rows=original)
        else:
            scaled = values[later] * scale
            values[later] = np.clip(scaled.round(), 1, column.ceiling) if column.ceiling else scaled
        numbers = np.empty_like(values)
        numbers[self.order] = values
        return Rewrite(numbers=numbers)

    def _scale(
        self, group: Group, later: Array, donors: Array, turn: Turn, rng: np.random.Generator
    ) -> Array:
        """What takes each donor's prices to the new path."""
        assert group.logs is not None
        resumes = np.diff(self.instrument[later], prepend=-1) != 0
        first, run = later[resumes], np.cumsum(resumes) - 1
        sign, force = turn.value
        heading = sign * np.where(group.returns[first] < 0, -1, 1)
        size = {"usual": 3 * group.volatility, "largest": group.largest, "wild": 2.0}[force]
        steps = group.returns[donors] - group.returns.mean() + heading[run] * group.volatility / 10
        steps[resumes] = heading * size * rng.uniform(0.7, 1.3, len(first))
        walked = np.cumsum(steps)
        walked -= (walked - steps)[resumes][run]
        last_known = group.logs[first] - group.returns[first]
        path = last_known[run] + _FURTHEST_DRIFT * np.tanh(walked / _FURTHEST_DRIFT)
        scale: Array = np.exp(path - group.logs[donors])
        return scale


def _ceiling(values: Array) -> float | None:
    # Integers that may be missing arrive as floats, so the type is judged from the values.
    if not _is_positive(values) or (values[values == values] % 1).any():
        return None
    return float(
        next((2**b - 1 for b in (7, 8, 15, 16, 31, 32) if np.nanmax(values) < 2**b), 2**53)
    )


def _rises(values: Array, starts: Array) -> Array | None:
    """None unless these are whole numbers that never fall, and that rise more often than not."""
    if values.dtype.kind not in "iu":
        return None
    rises = np.where(starts, 0, np.diff(values.astype(np.int64), prepend=0))
    return rises if (rises >= 0).all() and (rises > 0).mean() > 0.5 else None


def _is_calendar(
    name: Hashable, words: str, values: Array, rises: Array | None, waits: Array
) -> bool:
    """Whether a column numbers the rows or places them in the calendar: that is known ahead."""
    if values.dtype.kind != "f" and _CALENDAR.fullmatch(str(name).lower()):
        return True
    is_market_data = (BAR_FIELD.search(words) or "volume" in words) and "time" not in words
    if rises is None or is_market_data:
        return False
    # It keeps step with the rows or with the clock. A count of events does neither.
    moving = (rises > 0) & (waits > 0)
    paces = (rises[moving], rises[moving] / waits[moving])
    return "time" in words or any(np.isclose(p[1:], p[:-1], atol=0).mean() > 0.9 for p in paces)


def _bars_among(columns: list[Column]) -> list[list[Column]]:
    """Columns are fields of one bar if they are named so or, in a small table, stay close."""
    groups: dict[object, list[Column]] = {}
    for number, column in enumerate(columns):
        key: object = number
        if _is_positive(column.values):
            if BAR_FIELD.search(column.words):
                key = BAR_FIELD.sub("", column.words)
            if key not in groups and len(columns) <= _FEW_COLUMNS:
                key = next((k for k, g in groups.items() if _stay_close(g[0], column)), key)
        groups.setdefault(key, []).append(column)
    return [
        sorted(group, key=lambda column: ("close" not in column.words, "adj" in column.words))
        for group in groups.values()
    ]


def _is_positive(values: Array) -> bool:
    if values.dtype.kind not in "fiu":
        return False
    return bool((values > 0).any() and not ((values <= 0) | np.isinf(values)).any())


def _stay_close(one: Column, other: Column) -> bool:
    both = ~(one.absent | other.absent)
    if not (_is_positive(one.values) and both.any()):
        return False
    return bool(np.median(np.abs(np.log(one.values[both] / other.values[both]))) < 0.1)


def _nearest_present(absent: Array, starts: Array) -> Array:
    """For each row, the latest one of its instrument that has a value, or else the first."""
    rows = np.arange(len(absent))
    before = np.maximum.accumulate(np.where(absent & ~starts, 0, rows))
    after = np.minimum.accumulate(np.where(absent, rows[-1], rows)[::-1])[::-1]
    nearest = np.where(absent[before], after, before)
    return np.where(absent[nearest], np.argmin(absent), nearest)


def _log_prices(values: Array, starts: Array) -> Array | None:
    """None unless the values wander as prices do: in small steps that add up."""
    if not _is_positive(values) or missing(values).any():
        return None
    logs: Array = np.log(values.astype(float))
    one_bar = np.abs(logs[1:] - logs[:-1])[~starts[1:]]
    two_bars = np.abs(logs[2:] - logs[:-2])[~starts[2:] & ~starts[1:-1]]
    if not len(two_bars):
        return None
    small = np.median(one_bar) < 0.1 and one_bar.mean() < 0.15
    return logs if small and two_bars.mean() > 1.15 * one_bar.mean() else None
