"""The same few operations on pandas, polars and numpy objects.

pandas and polars are never imported here: whoever holds one of their objects already has.
"""

from __future__ import annotations

import copy
import datetime
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, Protocol
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Path = tuple[Hashable, ...]

SOLE = ""  # the name of a series' only column


class Field(NamedTuple):
    """A column or an index level. Times with a `zone` are held in UTC."""

    name: Hashable
    values: Array
    zone: datetime.tzinfo | None = None


class Rewrite(NamedTuple):
    """A column's new contents: its own values at `rows`, or else `numbers`."""

    rows: Array | None = None
    numbers: Array | None = None


class Container(Protocol):
    def columns(self, value: Any) -> list[Field]: ...

    def levels(self, value: Any) -> list[Field]: ...

    def copy(self, value: Any) -> Any: ...

    def take(self, value: Any, rows: Array) -> Any: ...

    def rewrite(self, value: Any, columns: Mapping[int, Rewrite]) -> Any: ...

    def stack(self, upper: Any, lower: Any) -> Any: ...

    def graft(self, value: Any, donor: Any, column: int) -> Any:
        """`value` with one column from `donor`, which has the same shape."""


class _Pandas:
    def columns(self, value: Any) -> list[Field]:
        if value.ndim == 1:
            return [self._field(SOLE, value)]
        return [self._field(name, column) for name, column in value.items()]

    def levels(self, value: Any) -> list[Field]:
        index = value.index
        return [self._field(name, index.get_level_values(i)) for i, name in enumerate(index.names)]

    def _field(self, name: Hashable, column: Any) -> Field:
        pd, dtype = sys.modules["pandas"], column.dtype
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            return Field(name, column.to_numpy())
        if isinstance(dtype, pd.PeriodDtype):
            periods = pd.PeriodIndex(column)  # a month is stamped with its last day
            starts, last_days = periods.start_time, periods.end_time.normalize()
            return Field(name, np.maximum(starts.to_numpy(), last_days.to_numpy()))
        if dtype.kind == "M":
            times = pd.DatetimeIndex(column)
            return Field(name, (times.tz_convert(None) if times.tz else times).to_numpy(), times.tz)
        if dtype.kind in "biuf":
            narrow = dtype.kind == "f" and dtype.itemsize == 4
            return Field(name, column.to_numpy("float32" if narrow else "float64", na_value=np.nan))
        values = column.to_numpy(object, copy=True)
        values[pd.isna(values)] = None
        return Field(name, _narrowed(values))

    def copy(self, value: Any) -> Any:
        return value.copy()

    def take(self, value: Any, rows: Array) -> Any:
        # A slice keeps the index's frequency.
        leading = np.array_equal(rows, np.arange(len(rows)))
        taken = value.iloc[: len(rows)].copy() if leading else value.take(rows)
        if taken.index.nlevels > 1:
            taken.index = taken.index.remove_unused_levels()
        return taken

    def rewrite(self, value: Any, columns: Mapping[int, Rewrite]) -> Any:
        pd, index = sys.modules["pandas"], value.index.copy()
        if value.ndim == 1:
            values = self._rewritten(value, columns.get(0))
            return type(value)(values, index, dtype=value.dtype).__finalize__(value)
        arrays = {}
        for position, (_, column) in enumerate(value.items()):
            values = self._rewritten(column, columns.get(position))
            # Left bare, objects would have their type guessed afresh.
            arrays[position] = (
                pd.Series(values, index, object) if column.dtype == object else values
            )
        frame = type(value)(arrays, index)
        frame.columns = value.columns.copy()
        return frame.__finalize__(value)

    def _rewritten(self, column: Any, new: Rewrite | None) -> Any:
        values = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
        if new is None:
            return values.copy()
        if new.numbers is None:
            return values.take(new.rows)
        if isinstance(values, np.ndarray):
            return new.numbers.astype(column.dtype)
        return type(column)(new.numbers, dtype=column.dtype).array

    def stack(self, upper: Any, lower: Any) -> Any:
        return sys.modules["pandas"].concat([upper, lower])

    def graft(self, value: Any, donor: Any, column: int) -> Any:
        if value.ndim == 1:
            return donor.set_axis(value.index)
        frame = value.copy()
        frame.isetitem(column, donor.iloc[:, column].array)
        return frame


class _Polars:
    def columns(self, value: Any) -> list[Field]:
        if self._is_series(value):
            return [self._field(SOLE, value)]
        return [self._field(column.name, column) for column in value.get_columns()]

    def levels(self, value: Any) -> list[Field]:
        return []

    def _is_series(self, value: Any) -> bool:
        return len(value.shape) == 1

    def _field(self, name: Hashable, column: Any) -> Field:
        if column.dtype.is_nested():
            return Field(name, np.array([repr(item) for item in column.to_list()], object))
        zone = getattr(column.dtype, "time_zone", None)
        return Field(name, _narrowed(column.to_numpy()), ZoneInfo(zone) if zone else None)

    def copy(self, value: Any) -> Any:
        return value.clone()

    def take(self, value: Any, rows: Array) -> Any:
        return value[rows]

    def rewrite(self, value: Any, columns: Mapping[int, Rewrite]) -> Any:
        if self._is_series(value):
            return self._rewritten(value, columns[0]) if columns else value.clone()
        return value.with_columns(
            self._rewritten(value.to_series(position), new) for position, new in columns.items()
        )

    def _rewritten(self, column: Any, new: Rewrite) -> Any:
        if new.numbers is None:
            return column.gather(new.rows)
        has_nans = column.dtype.is_float() and column.is_nan().any()
        return type(column)(column.name, new.numbers, nan_to_null=not has_nans).cast(column.dtype)

    def stack(self, upper: Any, lower: Any) -> Any:
        how = "vertical" if self._is_series(upper) else "diagonal_relaxed"
        return sys.modules["polars"].concat([upper, lower], how=how)

    def graft(self, value: Any, donor: Any, column: int) -> Any:
        return donor if self._is_series(value) else value.with_columns(donor.to_series(column))


class _Numpy:
    """Arrays, with time on the first axis, and lists of plain values."""

    def columns(self, value: Any) -> list[Field]:
        return [Field(name, _narrowed(view)) for name, view in self._views(np.asarray(value))]

    def _views(self, array: Array) -> list[tuple[Hashable, Array]]:
        if array.dtype.names:
            return [(name, array[name]) for name in array.dtype.names]
        if array.ndim == 1:
            return [(SOLE, array)]
        return list(enumerate(array.reshape(len(array), int(np.prod(array.shape[1:]))).T))

    def levels(self, value: Any) -> list[Field]:
        return []

    def copy(self, value: Any) -> Any:
        return value.copy()

    def take(self, value: Any, rows: Array) -> Any:
        return [value[row] for row in rows] if isinstance(value, list) else value[rows]

    def rewrite(self, value: Any, columns: Mapping[int, Rewrite]) -> Any:
        array = np.array(value, order="C", subok=True)
        views = self._views(array)
        for position, new in columns.items():
            view = views[position][1]
            view[:] = view[new.rows] if new.numbers is None else new.numbers
        return array.tolist() if isinstance(value, list) else array

    def stack(self, upper: Any, lower: Any) -> Any:
        return upper + lower if isinstance(upper, list) else np.concatenate([upper, lower])

    def graft(self, value: Any, donor: Any, column: int) -> Any:
        if isinstance(value, list):
            return donor
        return self.rewrite(value, {column: Rewrite(numbers=self._views(donor)[column][1])})


_PANDAS, _POLARS, _NUMPY = _Pandas(), _Polars(), _Numpy()
NUMBERS = (int, float, np.number, np.bool_)
SCALARS = (*NUMBERS, str, datetime.date, np.datetime64, type(None))


def _narrowed(values: Array) -> Array:
    """Numbers that are held as objects, as a shifted column of booleans is, become floats."""
    if values.dtype.kind == "O" and all(v is None or isinstance(v, NUMBERS) for v in values):
        return values.astype(float)
    return values


def is_from(library: str, value: object, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, c) for c in classes))


def container_of(value: object) -> Container | None:
    if isinstance(value, np.ndarray):
        return _NUMPY if value.ndim else None
    if isinstance(value, list):
        return _NUMPY if all(isinstance(item, SCALARS) for item in value) else None
    if is_from("pandas", value, "DataFrame", "Series"):
        return _PANDAS
    return _POLARS if is_from("polars", value, "DataFrame", "Series") else None


def is_lazy(value: object) -> bool:
    return is_from("polars", value, "LazyFrame")


def collected(value: Any) -> Any:
    return value.collect() if is_lazy(value) else value


def pandas_index(value: Any) -> Any:
    return value.index if container_of(value) is _PANDAS else None


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every table within dicts, tuples, lists and dataclasses."""
    value = collected(value)
    if container_of(value):
        yield path, value
    else:
        for key, part in parts_of(value).items():
            yield from leaves(part, (*path, key))


def rebuilt(value: Any, table_at: Callable[[Path], Any], path: Path = ()) -> Any:
    """A copy of `value`, with `table_at(path)` in place of each of its `leaves`."""
    if is_lazy(value):
        return table_at(path).lazy()
    if container_of(value):
        return table_at(path)
    parts = {key: rebuilt(part, table_at, (*path, key)) for key, part in parts_of(value).items()}
    if not parts:
        return copy.deepcopy(value)
    if isinstance(value, Mapping):
        return parts
    if hasattr(value, "_fields") or is_dataclass(value):
        return type(value)(**{str(name): part for name, part in parts.items()})
    return type(value)(parts.values())


def parts_of(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple | list):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    return {}
