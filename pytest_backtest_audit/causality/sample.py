"""The user's data, and copies of it in which the future is gone or different."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import Clock
from pytest_backtest_audit.causality.closing import closing_times
from pytest_backtest_audit.causality.containers import (
    Array,
    Container,
    Path,
    Rewrite,
    container_of,
    leaves,
    rebuilt,
)
from pytest_backtest_audit.causality.futures import Futures, Turn
from pytest_backtest_audit.causality.listings import Listings
from pytest_backtest_audit.causality.tables import Axis, Names, Table, borrow_stamps, read_table

FEWEST_BARS = 10


class Probe(NamedTuple):
    """Keep the bars up to and including `cut`. With a `turn`, replace the rest; else remove it."""

    cut: int
    turn: Turn | None = None
    slide: int = 0  # move the values this many rows earlier, against their dates
    leavers: int = 0  # 1 or 2: remove the later rows of only that half of the instruments


@dataclass(frozen=True)
class Feed:
    table: Table
    known: Array  # when each row becomes known
    stamped_at_start: bool


class Sample:
    def __init__(
        self,
        data: Any,
        time: tuple[Hashable, ...],
        delay: Mapping[Any, datetime.timedelta],
        seed: int,
    ) -> None:
        self._data = data
        self._seed = seed
        self._values = dict(leaves(data))
        if not self._values:
            raise TypeError(
                "the data must be a pandas or polars frame or series, a numpy array, or a dict "
                f"of those, not {type(data).__name__}"
            )
        tables = {path: read_table(value, Names(time)) for path, value in self._values.items()}
        main, *others = sorted(tables.values(), key=len, reverse=True)
        # Once tables are joined, the rows are those of the main one.
        lesser = {table.time_name for table in others} - {main.time_name}
        self.names = Names(tuple(n for n in time if n not in lesser)).learn([main, *others])
        tables = _on_one_axis(tables)
        self.feeds = _feeds(tables, delay)
        longest = max(tables.values(), key=len)
        instants = np.unique(np.concatenate([feed.known for feed in self.feeds.values()]))
        self.clock = Clock(instants, longest.axis, longest.zone)
        if len(instants) < FEWEST_BARS:
            raise ValueError(f"the data has {len(instants)} bars; it needs at least {FEWEST_BARS}")
        self._bars = {path: self.clock.bars(feed.known) for path, feed in self.feeds.items()}
        self.futures = [
            Futures({path: tables[path] for path in paths}, self._bars[paths[0]])
            for paths in self._with_the_same_rows()
        ]
        self.listings = Listings(tables, self._bars)

    def _with_the_same_rows(self) -> list[list[Path]]:
        sheets: list[list[Path]] = []
        for path, feed in self.feeds.items():
            for sheet in sheets:
                other = self.feeds[sheet[0]]
                if feed.table.has_rows_of(other.table) and np.array_equal(feed.known, other.known):
                    sheet.append(path)
                    break
            else:
                sheets.append([path])
        return sheets

    def data(self, probe: Probe | None) -> Any:
        """A fresh copy, which the function is free to modify."""
        rewrites: dict[Path, dict[int, Rewrite]] = {}
        if probe and probe.turn:
            rng = np.random.default_rng([self._seed, probe.cut, list(Turn).index(probe.turn)])
            for futures in self.futures:
                rewrites.update(futures.draw(probe.cut, probe.turn, rng))
        elif probe and probe.slide:
            for futures in self.futures:
                rewrites.update(futures.slid(probe.slide))
        elif probe and probe.leavers:
            rewrites = self.listings.blanked(probe.cut, probe.leavers)

        def table_at(path: Path) -> Any:
            value = self._values[path]
            container: Container | None = container_of(value)
            assert container is not None
            if path in rewrites:
                return container.rewrite(value, rewrites[path])
            if probe and not probe.turn and path in self._bars:
                return container.take(value, self._kept(path, probe))
            return container.copy(value)

        return rebuilt(self._data, table_at)

    def _kept(self, path: Path, probe: Probe) -> Array:
        kept = self._bars[path] <= probe.cut
        if probe.leavers:
            kept |= ~self.listings.leaving(path, probe.leavers)
        return np.flatnonzero(kept)

    def rows(self, probe: Probe | None) -> list[Table]:
        """The rows of each table in `data(probe)`, the longest first."""
        tables = [
            feed.table
            if probe is None or probe.turn
            else feed.table.keys_at(self._kept(path, probe))
            for path, feed in self.feeds.items()
        ]
        return sorted(tables, key=len, reverse=True)

    def loses_instruments(self) -> bool:
        """Whether an instrument of a panel stops before the others do."""
        for feed in self.feeds.values():
            order, starts = feed.table.histories()
            if len(np.unique(feed.known[order][np.roll(starts, -1)])) > 1:
                return True
        return False


def _on_one_axis(tables: dict[Path, Table]) -> dict[Path, Table]:
    """The tables that run through time. Any other, such as a list of sectors, is left alone."""
    timed = [table for table in tables.values() if table.axis is not Axis.ROWS and len(table)]
    if not timed:
        if len({len(table) for table in tables.values()}) > 1:
            raise ValueError("tables of different lengths need dates, to tell which rows are later")
        return tables
    if len({table.axis for table in timed}) > 1:
        raise ValueError("some tables are timed by dates and others by numbers: use one kind")
    longest = max(timed, key=lambda table: (table.zone is not None, len(table)))
    clock = Clock(longest.stamps, longest.axis, longest.zone)
    placed = {
        path: borrow_stamps(table, timed) if table.axis is Axis.ROWS else table
        for path, table in tables.items()
    }
    return {
        path: replace(clock.adopt(table), borrowed=False) for path, table in placed.items() if table
    }


def _feeds(tables: dict[Path, Table], delay: Mapping[Any, datetime.timedelta]) -> dict[Path, Feed]:
    for key, wait in delay.items():
        if not any(key in path and t.axis is Axis.NANOSECONDS for path, t in tables.items()):
            raise ValueError(f"delay names {key!r}, but the data holds no dated table by that key")
        if not isinstance(wait, datetime.timedelta) or wait < datetime.timedelta():
            raise ValueError(f"delay[{key!r}] must be a timedelta of zero or more, not {wait!r}")
    feeds = {}
    one_of_each_length = list({len(table): table for table in tables.values()}.values())
    for path, table in tables.items():
        waits = [delay[key] for key in path if key in delay]
        if waits:
            nanoseconds = waits[-1] // datetime.timedelta(microseconds=1) * 1000
            feeds[path] = Feed(table, table.stamps + nanoseconds, stamped_at_start=False)
        else:
            closes = closing_times(table, one_of_each_length) if len(tables) > 1 else None
            feeds[path] = Feed(
                table, table.stamps if closes is None else closes, closes is not None
            )
    return feeds
