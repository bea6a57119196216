"""Dates that arrive as numbers, or as text with an offset from UTC."""

from __future__ import annotations

import datetime
from bisect import bisect_right
from contextlib import suppress

import numpy as np

from pytest_backtest_audit.causality.containers import Array

_EPOCH_SECONDS = (2 * 10**8, 5 * 10**9)  # 1976 to 2128
_WRITTEN_DATES = (1800_01_01, 2200_01_01)


def nanoseconds_from_numbers(numbers: Array) -> Array | None:
    """None unless they read as 20240131 does, or as Unix time in one of its usual units."""
    if numbers.dtype.kind == "m" or (numbers % 1).any():
        return None
    least, most, whole = int(numbers.min()), int(numbers.max()), numbers.astype(np.int64)
    for unit in (10**9, 10**6, 10**3, 1):
        if _EPOCH_SECONDS[0] * 10**9 <= least * unit and most * unit < _EPOCH_SECONDS[1] * 10**9:
            return whole * unit
    if _WRITTEN_DATES[0] <= least and most < _WRITTEN_DATES[1]:
        days, rows = np.unique(whole, return_inverse=True)
        texts = [f"{day // 10_000}-{day // 100 % 100:02}-{day % 100:02}" for day in days.tolist()]
        with suppress(ValueError):
            return np.array(texts, "datetime64[ns]").view(np.int64)[rows]
    return None


def zone_of(values: Array) -> datetime.tzinfo | None:
    first = values[0]
    if not isinstance(first, str):
        return getattr(first, "tzinfo", None)
    if datetime.datetime.fromisoformat(first).tzinfo is None:
        return None
    return _WrittenZone(sorted(map(datetime.datetime.fromisoformat, set(values))))


class _WrittenZone(datetime.tzinfo):
    """A zone known only by its offsets, which change with summer time, in a column of text."""

    def __init__(self, moments: list[datetime.datetime]) -> None:
        self._offsets = [moment.utcoffset() or datetime.timedelta() for moment in moments]
        self._walls = [moment.replace(tzinfo=None) for moment in moments]
        self._instants = [w - offset for w, offset in zip(self._walls, self._offsets, strict=True)]

    def _offset(self, times: list[datetime.datetime], at: datetime.datetime) -> datetime.timedelta:
        return self._offsets[max(bisect_right(times, at.replace(tzinfo=None)) - 1, 0)]

    def utcoffset(self, moment: datetime.datetime | None, /) -> datetime.timedelta | None:
        return None if moment is None else self._offset(self._walls, moment)

    def fromutc(self, moment: datetime.datetime, /) -> datetime.datetime:
        return moment + self._offset(self._instants, moment)

    def dst(self, moment: datetime.datetime | None, /) -> None:
        return None

    def tzname(self, moment: datetime.datetime | None, /) -> None:
        return None
