"""One table of a file, whatever its format: which column dates it, and which hold numbers."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import Array, Field
from pytest_backtest_audit.causality.dates import nanoseconds_from_numbers
from pytest_backtest_audit.causality.tables import TIME_NAMES

TIME = "date"
FEWEST_ROWS = 8
_DAYS = (
    "%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%Y/%m/%d", "%d.%m.%Y", "%Y.%m.%d",
    "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%d %b %Y", "%Y-%m",
)  # fmt: skip
_SPELLINGS = [day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p")]
_TIME_NAME = re.compile(r"date|time|^(ts|dt|t|day|month|period|index|0|)$", re.I)
_PUBLISHED = re.compile(r"publi|releas|fil(ed|ing)|announc|availab|known|report(ed|_?date)", re.I)
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")
_NUMBER = re.compile(r"(\s*[$€£]?)([-+]?[\d.,]+(?:[eE][-+]?\d+)?)(\s*%?\s*)")
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "ns")
_NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "-", ".", "#n/a"}

Changes = Mapping[int, Array]  # new contents, by the position of the column


class Sheet(NamedTuple):
    """`rows` is a structured array. `positions` place its numeric columns in the original."""

    rows: Array
    positions: dict[str, int]

    @property
    def is_dated(self) -> bool:
        return TIME in (self.rows.dtype.names or ())

    def changes(self, rows: Array) -> Changes:
        return {position: rows[name] for name, position in self.positions.items()}


def sheet_of(fields: Sequence[Field]) -> Sheet:
    dates = {
        position: found
        for position, field in enumerate(fields)
        if (found := _dates(field, position)) is not None
    }
    columns: dict[str, Array] = {}
    positions = {}
    if dates:
        columns[TIME] = _when_known(fields, dates)
    for position, field in enumerate(fields):
        name = str(field.name).strip() or f"column {position}"
        name = f"{name} {position}" if name in columns or name.lower() in TIME_NAMES else name
        if position in dates:
            continue
        if field.values.dtype.kind in "biuf":
            columns[name], positions[name] = field.values, position
        elif dates:  # it may name the instrument
            columns[name] = field.values.astype(str).astype(object)
    count = len(fields[0].values) if fields else 0
    rows = np.empty(count, [(name, values.dtype) for name, values in columns.items()])
    for name, values in columns.items():
        rows[name] = values
    return Sheet(rows, positions)


def _when_known(fields: Sequence[Field], dates: dict[int, Array]) -> Array:
    """A date of publication if there is one; else the earliest, which accuses nobody."""
    published = [
        d for position, d in dates.items() if _PUBLISHED.search(str(fields[position].name))
    ]
    stamps: Array = np.minimum.reduce(published or list(dates.values()))
    for field in fields:
        if field.values.dtype.kind in "OU" and _TIME_OF_DAY.fullmatch(str(field.values[0])):
            times = [_TIME_OF_DAY.fullmatch(str(value)) for value in field.values]
            seconds = [int(t[1]) * 3600 + int(t[2]) * 60 + int(t[3] or 0) for t in times if t]
            if len(seconds) == len(stamps):
                days = stamps.astype("datetime64[D]").astype("datetime64[ns]")
                return np.asarray(days + np.array(seconds, "timedelta64[s]"))
    return stamps


def _dates(field: Field, position: int) -> Array | None:
    values = field.values
    if not len(values):
        return None
    if values.dtype.kind == "M":
        return None if np.isnat(values).any() else values.astype("datetime64[ns]")
    if values.dtype.kind in "iuf":
        if not _TIME_NAME.search(str(field.name).strip()) or not np.isfinite(values).all():
            return None
        if "date" in str(field.name).lower() and values.min() > 10_000 and values.max() < 80_000:
            seconds = np.round(values * 86_400).astype("timedelta64[s]")
            return np.asarray(_SPREADSHEET_EPOCH + seconds)
        is_month = values.min() > 1800_00 and values.max() < 2200_00 and not position
        stamps = nanoseconds_from_numbers(values * 100 + 28 if is_month else values)
        return None if stamps is None else stamps.view("datetime64[ns]")
    if values.dtype.kind not in "OU" or not is_date(values[0]):
        return None
    texts, rows = np.unique(np.char.strip(values.astype(str)), return_inverse=True)
    readings = []
    for parse in _parsers(texts[0]):
        with suppress(ValueError):
            readings.append(_instants([parse(text) for text in texts.tolist()])[rows])
    # Where 01/02 may be either, the reading that keeps the rows in order is the right one.
    return min(readings, key=lambda stamps: np.abs(np.diff(stamps)).sum(), default=None)


def _parsers(text: str) -> list[Callable[[str], datetime.datetime]]:
    def spelled(spelling: str) -> Callable[[str], datetime.datetime]:
        return lambda text: datetime.datetime.strptime(text, spelling)

    with suppress(ValueError):
        datetime.datetime.fromisoformat(text)
        return [datetime.datetime.fromisoformat]
    found = []
    for parse in map(spelled, _SPELLINGS if re.search(r"\d.*\d\d", text) else ()):
        with suppress(ValueError):
            parse(text)
            found.append(parse)
    return found


def _instants(moments: list[datetime.datetime]) -> Array:
    """A daily bar keeps its own date. Bars within the day are compared in UTC."""
    if any(moment.tzinfo and moment.time() != datetime.time() for moment in moments):
        moments = [moment.astimezone(datetime.UTC) for moment in moments]
    return np.array([moment.replace(tzinfo=None) for moment in moments], "datetime64[ns]")


def is_date(cell: Any) -> bool:
    if isinstance(cell, str):
        return len(cell) < 40 and not cell.strip().isdigit() and bool(_parsers(cell.strip()))
    return isinstance(cell, datetime.date)


class Grid:
    """Rows of cells, as in a text file or a spreadsheet, under any number of header rows."""

    def __init__(self, cells: list[list[Any]], decimal_comma: bool = False) -> None:
        self._cells = cells
        self._marks = str.maketrans({".": "", ",": "."} if decimal_comma else {",": ""})
        self._point = "," if decimal_comma else "."
        widths = [len(row) for row in cells if row]
        width = int(np.bincount(widths).argmax()) if widths else 0
        full = [number for number, row in enumerate(cells) if len(row) >= width > 0]
        start = next((at for at, number in enumerate(full) if self._is_data(cells[number])), 0)
        headers = [cells[number] for number in full[:start]]
        self._rows = [number for number in full[start:] if any(cells[number])]
        if self._rows and any(map(is_date, cells[self._rows[0]])):
            while not any(map(is_date, cells[self._rows[-1]])):  # a line of totals, or a credit
                self._rows.pop()
        self._fields = [
            Field(
                " ".join(str(row[at]) for row in headers if row[at]),
                self._column([cells[number][at] for number in self._rows]),
            )
            for at in range(width)
        ]
        self.sheet = sheet_of(self._fields)

    def _is_data(self, row: list[Any]) -> bool:
        numbers = [self._number(cell) for cell in row]
        count = sum(number is not None and number == number for number in numbers)
        return count > 0 and (count >= len(row) / 2 or any(map(is_date, row)))

    def _number(self, cell: Any) -> float | None:
        """NaN for an empty cell, and None for one that is no number."""
        if not isinstance(cell, str):
            return np.nan if cell is None else cell if isinstance(cell, int | float) else None
        with suppress(ValueError):
            if match := _NUMBER.fullmatch(cell):
                return float(match[2].translate(self._marks))
        return np.nan if cell.strip().lower() in _NO_VALUE else None

    def _column(self, cells: list[Any]) -> Array:
        if all(self._number(cell) is None for cell in cells[:FEWEST_ROWS]) or is_date(cells[0]):
            return np.fromiter(cells, object, len(cells))
        try:
            values = np.array(cells if self._point == "." else ["?"], float)
        except (ValueError, TypeError):
            numbers = [self._number(cell) for cell in cells]
            if numbers.count(None) > len(cells) / 10:
                return np.fromiter(cells, object, len(cells))
            values = np.array(numbers, float)
        values[np.isinf(values)] = np.nan
        whole = np.isfinite(values).all() and not (values % 1).any()
        return values.astype(np.int64) if whole else values

    def edits(self, changes: Changes) -> dict[int, list[Any]]:
        """The rows that change, by number. Cells keep their type, and any currency sign."""
        edited: dict[int, list[Any]] = {}
        for at, values in changes.items():
            changed = np.flatnonzero((values != self._fields[at].values) & (values == values))
            if not len(changed):
                continue
            spell = self._speller(self._cells[self._rows[changed[0]]][at])
            for row, value in zip(changed.tolist(), values[changed].tolist(), strict=True):
                number = self._rows[row]
                if number not in edited:
                    edited[number] = self._cells[number].copy()
                edited[number][at] = spell(value)
        return edited

    def _speller(self, like: Any) -> Callable[[float], Any]:
        if not isinstance(like, str):
            return lambda value: value
        match = _NUMBER.fullmatch(like)
        before, after = (match[1], match[3]) if match else ("", "")
        if self._point == ",":
            return lambda value: f"{before}{value:.13g}{after}".replace(".", ",")
        return f"{before}%.13g{after.replace('%', '%%')}".__mod__

    def edited(self, changes: Changes) -> list[list[Any]]:
        edits = self.edits(changes)
        return [edits.get(number, row) for number, row in enumerate(self._cells)]
