"""Where two tables differ, up to a moment."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.causality.tables import Table, missing

_NUMERIC = "biufc"
_ROUNDINGS = 1000  # how many of a float's last bits may add up
_COARSEST = 0.01


class _Absent:
    def __repr__(self) -> str:
        return "absent"


ABSENT = _Absent()


class Difference(NamedTuple):
    """The earliest cell that differs in a column. `row` is its place in the first table."""

    column: Hashable
    stamp: Any
    instrument: Any
    before: Any
    after: Any
    row: int


def differences(one: Table, other: Table, until: float, tolerance: float) -> Iterator[Difference]:
    """A row or a column that only one side has differs unless it is empty or zero."""
    left, right = _paired_rows(one, other, until)
    for name in {**one.columns, **other.columns}:
        before, after = one.columns.get(name), other.columns.get(name)
        ours = left if before is not None else np.full_like(left, -1)
        theirs = right if after is not None else np.full_like(right, -1)
        differs = np.zeros(len(left), bool)
        both = (ours >= 0) & (theirs >= 0)
        if before is not None and after is not None:
            differs[both] = unequal(before[ours[both]], after[theirs[both]], tolerance, before)
        if not both.all():
            for values, rows in ((before, ours), (after, theirs)):
                alone = (rows >= 0) & ~both
                if values is not None:
                    differs[alone] = ~blank(values[rows[alone]])
        if differs.any():
            yield _earliest(name, one, other, ours[differs], theirs[differs])


def _earliest(name: Hashable, one: Table, other: Table, left: Array, right: Array) -> Difference:
    stamps = np.empty(len(left), one.stamps.dtype)
    stamps[right >= 0] = other.stamps[right[right >= 0]]
    stamps[left >= 0] = one.stamps[left[left >= 0]]
    first = int(np.argmin(stamps))
    ours, theirs = int(left[first]), int(right[first])
    holder, row = (one, ours) if ours >= 0 else (other, theirs)
    return Difference(
        name,
        stamps[first].item(),
        None if holder.instruments is None else holder.instruments[row],
        one.columns[name][ours] if ours >= 0 else ABSENT,
        other.columns[name][theirs] if theirs >= 0 else ABSENT,
        ours,
    )


def _paired_rows(one: Table, other: Table, until: float) -> tuple[Array, Array]:
    """The rows of each table that stand for the same time and instrument; -1 where one has none."""
    left, right = np.flatnonzero(one.stamps <= until), np.flatnonzero(other.stamps <= until)
    labelled = one.instruments is not None and other.instruments is not None
    ours, theirs = _labels(one, left, labelled), _labels(other, right, labelled)
    if np.array_equal(one.stamps[left], other.stamps[right]) and np.array_equal(ours, theirs):
        return left, right
    if not labelled and all((np.diff(table.stamps) > 0).all() for table in (one, other)):
        stamps = np.union1d(one.stamps[left], other.stamps[right])
        return _rows_at(one.stamps[left], stamps), _rows_at(other.stamps[right], stamps)
    first, second = _by_key(one, left, ours), _by_key(other, right, theirs)
    keys = first | second
    return (
        np.array([first.get(key, -1) for key in keys], int),
        np.array([second.get(key, -1) for key in keys], int),
    )


def _labels(table: Table, rows: Array, labelled: bool) -> Array:
    if labelled and table.instruments is not None:
        labels: Array = table.instruments[rows]
        return labels
    return np.zeros(len(rows), bool)


def _rows_at(stamps: Array, wanted: Array) -> Array:
    rows = np.full(len(wanted), -1)
    rows[np.searchsorted(wanted, stamps)] = np.arange(len(stamps))
    return rows


def _by_key(table: Table, rows: Array, labels: Array) -> dict[object, int]:
    seen: Counter[object] = Counter()
    found: dict[object, int] = {}
    keys = zip(table.stamps[rows].tolist(), labels.tolist(), strict=True)
    for row, key in zip(rows.tolist(), keys, strict=True):
        seen[key] += 1
        found[key, seen[key]] = row
    return found


def blank(values: Array) -> Array:
    return missing(values) | (values == 0) if values.dtype.kind in _NUMERIC else missing(values)


def unequal(before: Array, after: Array, tolerance: float, column: Array) -> Array:
    """`column` is the whole of the one that `before` comes from, and sets the scale of noise."""
    kinds = set(before.dtype.kind + after.dtype.kind)
    if not kinds <= set(_NUMERIC) and len(kinds) > 1:
        before, after = before.astype(object), after.astype(object)
    differs: Array = before != after
    if not differs.any():
        return differs
    differs &= ~(missing(before) & missing(after))
    if differs.any() and tolerance and kinds <= set(_NUMERIC) and kinds & set("fc"):
        last_bit = max(
            np.finfo(side.dtype).eps for side in (before, after) if side.dtype.kind in "fc"
        )
        rounding = min(_ROUNDINGS * float(last_bit), _COARSEST)
        before, after = before + 0.0, after + 0.0
        sizes = np.abs(column[np.isfinite(column) & (column != 0)] + 0.0)
        usual, largest = (np.median(sizes), sizes.max()) if len(sizes) else (0, 0)
        noise = max(tolerance, rounding) * np.maximum(np.abs(before), usual)
        with np.errstate(all="ignore"):
            # What should be zero carries the rounding of the largest values beside it.
            close = np.abs(before - after) <= np.maximum(noise, rounding / 100 * largest)
        differs &= ~(close & np.isfinite(before))
    return differs
