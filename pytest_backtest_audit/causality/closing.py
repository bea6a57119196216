"""When a coarse bar closes. Stamped at its start, it holds prices from after its stamp."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pytest_backtest_audit.causality.clock import DAY, is_daily, spacing
from pytest_backtest_audit.causality.containers import SOLE, Array
from pytest_backtest_audit.causality.tables import Axis, Table

_MOSTLY = 0.9


def closing_times(coarse: Table, tables: Sequence[Table]) -> Array | None:
    """The finer bar with which each row closes, or None if rows are known when stamped."""
    closes = _closes(coarse)
    if coarse.axis is not Axis.NANOSECONDS or closes is None:
        return None
    length = spacing(coarse.stamps)
    finer = [table for table in tables if spacing(table.stamps) < length / 1.5]
    if not finer or np.isinf(length):
        return None
    starts, bar = np.unique(coarse.stamps, return_inverse=True)
    ends = np.append(starts[1:], starts[-1] + int(length))[bar]
    for fine in finer:
        if _matching_times(closes, coarse.stamps, fine) is not None:
            return None
        if (times := _matching_times(closes, ends, fine)) is not None:
            return np.maximum(times, coarse.stamps)
    # With no prices in common, convention decides: a day's close is known when the day ends.
    if is_daily(coarse) and SOLE not in coarse.columns:
        instants = np.unique(np.concatenate([fine.stamps for fine in finer]))
        last = instants[np.maximum(np.searchsorted(instants, coarse.stamps + DAY) - 1, 0)]
        return np.asarray(np.clip(last, coarse.stamps, coarse.stamps + DAY - 1))
    return None


def _closes(table: Table) -> Array | None:
    for name, values in table.columns.items():
        if values.dtype.kind in "fiu" and str(name).lower() in (SOLE, "close", "price"):
            return values
    return None


def _matching_times(closes: Array, moments: Array, fine: Table) -> Array | None:
    """The times of the finer bars at, or just before, `moments`, if they show these closes."""
    fine_closes = _closes(fine)
    if fine_closes is None:
        return None
    instants = np.unique(fine.stamps)
    seen = set(zip(fine.stamps.tolist(), fine_closes.tolist(), strict=True))
    for inclusive in (0, 1):
        before = np.searchsorted(instants, moments + inclusive) - 1
        times: Array = instants[np.maximum(before, 0)]
        overlap = (before >= 0) & (moments <= instants[-1]) & (closes == closes)
        pairs = zip(times[overlap].tolist(), closes[overlap].tolist(), strict=True)
        if sum(pair in seen for pair in pairs) > _MOSTLY * overlap.sum():
            return np.where(before >= 0, times, moments - 1)
    return None
