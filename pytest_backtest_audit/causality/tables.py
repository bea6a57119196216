"""Any frame, series or array as columns of values, with a time and an instrument for each row."""

from __future__ import annotations

import datetime
import re
import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from pytest_backtest_audit.causality.containers import (
    SOLE,
    Array,
    Field,
    container_of,
    pandas_index,
)
from pytest_backtest_audit.causality.dates import nanoseconds_from_numbers, zone_of

TIME_NAMES = {"date", "datetime", "time", "timestamp", "ts", "dt"}
_INSTRUMENT_NAMES = {"symbol", "ticker", "asset", "instrument", "permno", "sid", "id"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Axis(Enum):
    """What stamps count."""

    NANOSECONDS = auto()
    NUMBERS = auto()  # a time column such as a bar count, of which only the order is known
    ROWS = auto()


class TimeColumnError(ValueError):
    pass


@dataclass(frozen=True)
class Names:
    """The columns already known to hold the time and the instrument."""

    asked: tuple[Hashable, ...] = ()
    times: tuple[Hashable, ...] = ()
    instruments: tuple[Hashable, ...] = ()

    def learn(self, tables: Iterable[Table]) -> Names:
        times, instruments = list(self.times), list(self.instruments)
        for table in tables:
            times += [] if table.time_name is None else [table.time_name]
            instruments += [name for name in table.instrument_names if name is not None]
        return Names(self.asked, tuple(times), tuple(instruments))


@dataclass(frozen=True)
class Table:
    columns: dict[Hashable, Array]
    positions: dict[Hashable, int]  # of each column in the original
    stamps: Array
    axis: Axis
    zone: datetime.tzinfo | None = None
    instruments: Array | None = None
    time_name: Hashable = None
    instrument_names: tuple[Hashable, ...] = ()
    index: Any = None
    borrowed: bool = False  # the stamps come from another table

    def __len__(self) -> int:
        return len(self.stamps)

    def keys_at(self, rows: Array) -> Table:
        """These rows, without their values."""
        return replace(
            self,
            columns={},
            stamps=self.stamps[rows],
            instruments=None if self.instruments is None else self.instruments[rows],
            index=None if self.index is None else self.index[rows],
        )

    def has_rows_of(self, other: Table) -> bool:
        if not np.array_equal(self.stamps, other.stamps):
            return False
        if self.instruments is None or other.instruments is None:
            return True
        return np.array_equal(self.instruments, other.instruments)

    def histories(self) -> tuple[Array, Array]:
        """The rows by instrument and then time, and which of them begin an instrument."""
        if self.instruments is None:
            return np.argsort(self.stamps, kind="stable"), np.arange(len(self)) == 0
        instruments = codes(self.instruments)
        order = np.lexsort((self.stamps, instruments))
        return order, np.diff(instruments[order], prepend=-1) != 0


def codes(values: Array) -> Array:
    """An integer for each distinct value."""
    if values.dtype.kind != "O":
        return np.unique(values, return_inverse=True)[1]
    seen: dict[str, int] = {}
    return np.array([seen.setdefault(str(value), len(seen)) for value in values], np.int64)


def missing(values: Array) -> Array:
    if values.dtype.kind == "O":
        return np.array([value is None for value in values], bool)
    unequal: Array = values != values
    return unequal


def holds_times(values: Array) -> bool:
    if values.dtype.kind not in "OU":
        return values.dtype.kind == "M"
    first = next((value for value in values if value is not None), None)
    is_iso_text = isinstance(first, str) and _ISO_DATE.match(first)
    return bool(is_iso_text) or isinstance(first, datetime.date)


def read_table(value: Any, names: Names) -> Table:
    container = container_of(value)
    assert container is not None
    levels, columns = container.levels(value), container.columns(value)
    named = [column for column in columns if column.name != SOLE]
    time = _time_field(levels, named, names)
    stamps, axis, zone = stamps_of(time) if time else (np.arange(len(value)), Axis.ROWS, None)
    other_levels = [level for level in levels if level is not time]
    labels = _instrument_fields(
        other_levels if any(level is time for level in levels) else [],
        [field for field in (*other_levels, *named) if field is not time and field.name != SOLE],
        stamps,
        names,
    )
    positions: dict[Hashable, int] = {}
    for position, column in enumerate(columns):
        if not any(column is key for key in (time, *labels)):
            positions[(column.name, position) if column.name in positions else column.name] = (
                position
            )
    return Table(
        columns={name: columns[position].values for name, position in positions.items()},
        positions=positions,
        stamps=stamps,
        axis=axis,
        zone=zone,
        instruments=_joined(labels),
        time_name=time.name if time else None,
        instrument_names=tuple(label.name for label in labels),
        index=pandas_index(value),
    )


def _time_field(levels: list[Field], columns: list[Field], names: Names) -> Field | None:
    fields = levels + columns
    for name in names.asked:
        for field in fields:
            if field.name == name:
                return field
    times = [level for level in levels if holds_times(level.values)]
    times = times or [column for column in columns if holds_times(column.values)]
    if len(times) > 1:
        likely = [field for name in names.times for field in times if field.name == name][:1]
        likely = likely or [field for field in times if _is_called(field, TIME_NAMES)]
        if len(likely) != 1:
            listed = ", ".join(repr(field.name) for field in times)
            raise TimeColumnError(
                f"several columns hold dates ({listed}): pass time= to name the one that says "
                "when a row is known"
            )
        times = likely
    return next(iter(times or [f for f in fields if _is_called(f, TIME_NAMES)]), None)


def _is_called(field: Field, names: set[str]) -> bool:
    return str(field.name).strip().lower() in names


def stamps_of(time: Field) -> tuple[Array, Axis, datetime.tzinfo | None]:
    values = time.values
    what = "the index" if time.name is None else f"the time column {time.name!r}"
    if missing(values).any():
        raise TimeColumnError(f"{what} has empty values")
    if values.dtype.kind in "iufm" and len(values):
        if (nanoseconds := nanoseconds_from_numbers(values)) is not None:
            return nanoseconds, Axis.NANOSECONDS, None
        return values.astype(float if values.dtype.kind == "f" else np.int64), Axis.NUMBERS, None
    unparsed = f"{what} holds text that is not an ISO date: parse it into dates first"
    if len(values) and not holds_times(values):
        raise TimeColumnError(unparsed)
    try:
        zone = time.zone or (zone_of(values) if len(values) else None)
        with warnings.catch_warnings(action="ignore"):  # that offsets are turned into UTC
            return values.astype("datetime64[ns]").view(np.int64), Axis.NANOSECONDS, zone
    except (ValueError, TypeError) as error:
        raise TimeColumnError(unparsed) from error


def _instrument_fields(
    levels: list[Field], fields: list[Field], stamps: Array, names: Names
) -> list[Field]:
    known = levels or [field for field in fields if field.name in names.instruments]
    if known or (np.diff(stamps) > 0).all() or len(np.unique(stamps)) == len(stamps):
        return known
    texts = [f for f in fields if f.values.dtype.kind in "OUS" and not holds_times(f.values)]
    integers = [field for field in fields if field.values.dtype.kind in "iu"]
    called = [field for field in fields if _is_called(field, _INSTRUMENT_NAMES)]
    instants = codes(stamps)
    for choice in [*([field] for field in (*called, *texts, *integers)), texts]:
        labels = _joined(choice)
        if labels is not None:
            kinds = codes(labels)
            recur = kinds.max() < len(stamps) / 2
            if recur and len(np.unique(kinds * len(stamps) + instants)) == len(stamps):
                return choice
    return called[:1]


def _joined(fields: Sequence[Field]) -> Array | None:
    if len(fields) <= 1:
        return fields[0].values if fields else None
    rows = zip(*(field.values for field in fields), strict=True)
    return np.array([" ".join(map(str, row)) for row in rows], object)


def borrow_stamps(table: Table, lenders: Sequence[Table]) -> Table | None:
    """Time the rows of an undated table by matching their labels, or else their number."""
    matches = (_rows_by_label(table, lender) for lender in lenders)
    lender = next((match for match in matches if match is not None), None)
    if lender is None:
        lender = next((other for other in lenders if len(other) == len(table)), None)
    if lender is None:
        return None
    return replace(
        table,
        stamps=lender.stamps,
        axis=lender.axis,
        zone=lender.zone,
        instruments=lender.instruments if table.instruments is None else table.instruments,
        borrowed=True,
    )


def _rows_by_label(table: Table, lender: Table) -> Table | None:
    labels, known = table.index, lender.index
    if labels is None or known is None:
        return None
    if labels.equals(known):
        return lender
    if labels.nlevels > known.nlevels:  # as a grouped rolling window leaves them
        labels = labels.get_level_values(-1)
    renumbered = labels.dtype.kind == "i" and np.array_equal(labels, np.arange(len(labels)))
    if renumbered or not known.is_unique or labels.dtype != known.dtype:
        return None
    rows = known.get_indexer(labels)
    return lender.keys_at(rows) if (rows >= 0).all() else None
