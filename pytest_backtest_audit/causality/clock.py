"""The bars of a sample: every instant at which something in it becomes known."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.causality.tables import Axis, Table

SECOND = 10**9
DAY = 86_400 * SECOND
_EPOCH = datetime.datetime(1970, 1, 1)


@dataclass(frozen=True)
class Clock:
    stamps: Array
    axis: Axis
    zone: datetime.tzinfo | None

    def __len__(self) -> int:
        return len(self.stamps)

    def bar(self, stamp: float) -> int:
        """The last bar at or before `stamp`."""
        return int(self.bars(np.array([stamp]))[0])

    def bars(self, stamps: Array) -> Array:
        return np.maximum(np.searchsorted(self.stamps, stamps, "right") - 1, 0)

    def ends_of_days(self, midnights: Array) -> Array:
        """The last bar of each day, or its midnight if it has none."""
        ends: Array = np.maximum(midnights, self.stamps[self.bars(midnights + DAY - 1)])
        return np.where(ends < midnights + DAY, ends, midnights)

    @cached_property
    def is_intraday(self) -> bool:
        return self.axis is Axis.NANOSECONDS and spacing(self.stamps) < DAY / 2

    def adopt(self, table: Table) -> Table:
        """`table` in this clock's terms, should one of the two lack a time zone."""
        if table.axis is not Axis.NANOSECONDS or (table.zone is None) == (self.zone is None):
            return table
        if np.isin(table.stamps, self.stamps).all():
            return replace(table, zone=self.zone)
        if self.zone is None:
            return replace(table, stamps=wall_time(table.stamps, table.zone), zone=None)
        return replace(table, stamps=from_wall_time(table.stamps, self.zone), zone=self.zone)

    def spell(self, stamp: float) -> str:
        if self.axis is not Axis.NANOSECONDS:
            return f"row {stamp}" if self.axis is Axis.ROWS else f"time {stamp}"
        wall = wall_time(np.array([stamp]), self.zone).astype("datetime64[ns]")[0]
        return str(np.datetime_as_string(wall, unit="auto")).replace("T", " ")


def spacing(stamps: Array) -> float:
    steps = np.diff(np.unique(stamps))
    return float(np.median(steps)) if len(steps) else np.inf


def is_daily(table: Table) -> bool:
    """Whether the rows are stamped with whole days, a day apart."""
    return 0.9 * DAY < spacing(table.stamps) < 1.1 * DAY and has_whole_days(table)


def has_whole_days(table: Table) -> bool:
    if table.axis is not Axis.NANOSECONDS:
        return False
    return not (wall_time(np.unique(table.stamps), table.zone) % DAY).any()


def wall_time(stamps: Array, zone: datetime.tzinfo | None) -> Array:
    if zone is None:
        return stamps
    moments = (datetime.datetime.fromtimestamp(s // SECOND, zone) for s in stamps.tolist())
    return stamps + np.array([_offset(moment) for moment in moments], np.int64)


def from_wall_time(stamps: Array, zone: datetime.tzinfo) -> Array:
    walls = (_EPOCH + datetime.timedelta(seconds=s // SECOND) for s in stamps.tolist())
    # A pytz zone, as pandas 2 uses, gives a 19th-century offset unless it is asked to localize.
    localize = getattr(zone, "localize", lambda wall: wall.replace(tzinfo=zone))
    return stamps - np.array([_offset(localize(wall)) for wall in walls], np.int64)


def _offset(moment: datetime.datetime) -> int:
    return int((moment.utcoffset() or datetime.timedelta()).total_seconds()) * SECOND
