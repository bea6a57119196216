"""Snapshots of the values in one run, each tied to the time that it speaks of."""

from __future__ import annotations

import datetime
import operator
import pickle
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import Clock, has_whole_days
from pytest_backtest_audit.causality.containers import SCALARS, SOLE, Array, collected, container_of
from pytest_backtest_audit.causality.sample import Probe, Sample
from pytest_backtest_audit.causality.tables import Axis, Names, Table, borrow_stamps, read_table
from pytest_backtest_audit.causality.tracing.rewriting import Kind, Site
from pytest_backtest_audit.causality.tracing.watcher import Event

# Each site may spend this much on snapshots, counted in cells, so that a long loop stays quick.
_ALLOWANCE = 200_000
_LEAST_COST = 4_000
_FREE_SNAPSHOTS = 4
_LONGEST_SUMMARY = 64
_LONGEST_TUPLE = 8
_LONG_LOOP = 250


class Setting(NamedTuple):
    """What it takes to date and compare the values of a run."""

    sample: Sample
    names: Names
    tolerance: float

    @property
    def clock(self) -> Clock:
        return self.sample.clock


class Snapshot(NamedTuple):
    value: Any  # a copy; for a fitted model, its pickle
    table: Table | None
    timed: bool  # whether the table's stamps are real
    now: Any  # in a loop over the bars, the time of the current one


Patch = Callable[[Any, Snapshot], Any]


class Recorder:
    """`patches` substitute values as they are computed. Loops get most snapshots in `focus`."""

    def __init__(
        self,
        setting: Setting,
        sites: Sequence[Site],
        probe: Probe | None,
        focus: Sequence[tuple[Any, Any]],
        patches: Mapping[Event, Patch],
        stop_when_patched: bool,
    ) -> None:
        self._setting = setting
        self._sites = sites
        self._focus = focus
        self._patches = dict(patches)
        self._stop_when_patched = stop_when_patched
        self._rows = setting.sample.rows(probe)
        self._recent: deque[Table] = deque(maxlen=6)
        self._spent: Counter[int] = Counter()
        self._moments: dict[Event, dict[int, Any]] = {}
        self._rounds: object = None
        self._in_focus = False
        self._is_later = False
        self._current: dict[int, Any] = {}
        self._furthest: dict[int, Any] = {}
        self._snapshots: dict[Event, Snapshot] = {}
        self.evaluations: Counter[int] = Counter()

    def on_write(self, site: int, target: Any) -> None:
        pass

    def on_value(self, event: Event, value: Any, items: dict[int, Any]) -> Any:
        if self._stop_when_patched and not self._patches:
            return value
        if event.rounds is not self._rounds:
            self._enter_round(event, items)
        self.evaluations[event.site] += 1
        if self._is_later and event not in self._patches:
            return value
        computed = self._sites[event.site].kind is Kind.COMPUTE
        if not (computed and isinstance(value, tuple) and len(value) <= _LONGEST_TUPLE):
            return self._record(event, value)
        parts = tuple(self._record(event._replace(part=i), part) for i, part in enumerate(value))
        if all(map(operator.is_, parts, value)):
            return value
        return getattr(value, "_make", tuple)(parts)

    def _record(self, event: Event, value: Any) -> Any:
        # A run that only transplants needs other tables to date its own by, and nothing else.
        is_needed = not self._stop_when_patched or hasattr(value, "describe")
        wanted = event in self._patches or (is_needed and self._is_affordable(event.site))
        snapshot = self._snapshot(event.site, value) if wanted else None
        if snapshot is None:
            return value
        if not self._stop_when_patched:
            self._snapshots[event], self._moments[event] = snapshot, self._current
        return self._patches.pop(event)(value, snapshot) if event in self._patches else value

    def snapshots(self) -> dict[Event, Snapshot]:
        """In the order taken. Only once a loop has run is it clear that it walks the bars."""
        stamps = self._rows[0].stamps
        halfway = np.median(stamps) if len(stamps) else np.inf
        walks = {loop for loop, stamp in self._furthest.items() if stamp >= halfway}
        timed = {}
        for event, snapshot in self._snapshots.items():
            now = next((t for loop, t in self._moments[event].items() if loop in walks), None)
            timed[event] = snapshot._replace(now=now)
        return timed

    def _enter_round(self, event: Event, items: dict[int, Any]) -> None:
        self._rounds = event.rounds
        moments = {loop: self._moment(item) for loop, item in items.items()}
        self._current = {loop: stamp for loop, stamp in moments.items() if stamp is not None}
        for loop, stamp in self._current.items():
            self._furthest[loop] = max(stamp, self._furthest.get(loop, stamp))
        self._in_focus = any(a <= t <= b for t in self._current.values() for a, b in self._focus)
        # A long loop's row number is never later than the bar that it stands for.
        long_loops = (loop for loop, _, iteration in event.rounds if iteration > _LONG_LOOP)
        last = max(end for _, end in self._focus)
        self._is_later = any(self._current.get(loop, last) > last for loop in long_loops)

    def _moment(self, item: Any) -> Any:
        """The time that a loop's item stands for, if it is a row number or a date."""
        while isinstance(item, tuple) and item:
            item = item[0]
        stamps = self._rows[0].stamps
        if isinstance(item, int | np.integer):
            return stamps[item] if 0 <= item < len(stamps) else None
        if isinstance(item, datetime.datetime) and item.tzinfo:
            item = item.astimezone(datetime.UTC).replace(tzinfo=None)
        is_date = isinstance(item, datetime.date | np.datetime64) and item == item
        if is_date and self._setting.clock.axis is Axis.NANOSECONDS:
            return np.datetime64(item, "ns").astype(np.int64)
        return None

    def _is_affordable(self, site: int) -> bool:
        if self.evaluations[site] <= _FREE_SNAPSHOTS:
            return True
        return self._spent[site] < _ALLOWANCE * (10 if self._in_focus else 1)

    def _snapshot(self, site: int, live: Any) -> Snapshot | None:
        kind = self._sites[site].kind
        if isinstance(live, (*SCALARS, set, frozenset)):
            self._spent[site] += _ALLOWANCE // _LEAST_COST
            value = set(live) if isinstance(live, set) else live
            return None if kind is Kind.LOAD else Snapshot(value, None, False, None)
        self._spent[site] += _LEAST_COST
        # Whatever is wrong with an odd value, it is only one fewer to compare.
        with suppress(Exception):
            if kind is Kind.FIT:
                state = pickle.dumps(live)
                self._spent[site] += max(len(state) // 8 - _LEAST_COST, 0)
                return Snapshot(state, None, False, None)
            value = collected(live)
            if container := container_of(value):
                value = container.copy(value)
                table = read_table(value, self._setting.names)
                self._spent[site] += max(len(table) * len(table.columns) - _LEAST_COST, 0)
                if any(map(_holds_tables, table.columns.values())):
                    return None
                timed = self._timed(table)
                return Snapshot(value, timed or table, timed is not None, None)
        return None

    def _timed(self, table: Table) -> Table | None:
        clock = self._setting.clock
        if table.axis is clock.axis is not Axis.ROWS:
            table = self._when_known(clock.adopt(table))
            if not clock.is_intraday and has_whole_days(table):  # as `normalize` leaves them
                table = replace(table, stamps=clock.ends_of_days(table.stamps))
            if not any(len(t) == len(table) and t.has_rows_of(table) for t in [*self._recent][:1]):
                self._recent.appendleft(table)
            elif table.index is not None:
                self._recent[0] = table
            return table
        lenders = [*self._recent, *map(self._when_known, self._rows)]
        borrowed = borrow_stamps(table, lenders) if len(table) > 1 else None
        return borrowed or self._as_row_numbers(table)

    def _as_row_numbers(self, table: Table) -> Table | None:
        """Rising integers, as `find_peaks` and `flatnonzero` give, stand for the rows they name."""
        numbers, stamps = table.columns.get(SOLE), self._rows[0].stamps
        if numbers is None or numbers.dtype.kind != "i" or table.index is not None:
            return None
        if not len(numbers) or (np.diff([-1, *numbers, len(stamps)]) <= 0).any():
            return None
        return replace(table, stamps=stamps[numbers])

    def _when_known(self, table: Table) -> Table:
        """What is computed on coarse or delayed bars is no earlier than they are."""
        feeds = [
            feed
            for feed in self._setting.sample.feeds.values()
            if feed.known is not feed.table.stamps
            and np.isin(table.stamps, feed.table.stamps).all()
        ]
        if not feeds or len(table) <= 1:
            return table
        starts, first = np.unique(feeds[0].table.stamps, return_index=True)
        return replace(table, stamps=feeds[0].known[first][np.searchsorted(starts, table.stamps)])


def _holds_tables(values: Array) -> bool:
    return values.dtype.kind == "O" and any(
        hasattr(cell, "ndim") and cell.ndim for cell in values[:_LONGEST_SUMMARY]
    )


def is_summary(table: Table, rows: Table) -> bool:
    """Whether an untimed table describes the sample, as coefficients or a spectrum do."""
    if any(values.dtype.kind == "c" for values in table.columns.values()):
        return True
    short = len(table) <= min(_LONGEST_SUMMARY, len(rows) // 4)
    labelled = table.index is not None and table.index.dtype.kind == "O"
    return (short or labelled) and len(table.columns) < len(rows) // 2


def latest_possible(table: Table, rows: Table) -> Table:
    """Time an array that is shorter or longer than the data by the last bar each row could be."""
    positions = np.arange(len(table)) + max(len(rows) - len(table), 0)
    stamps = rows.stamps[np.minimum(positions, len(rows) - 1)]
    return replace(table, stamps=stamps, instruments=None)
