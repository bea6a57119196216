"""What an event loop returns, as a table: a list of orders, or a dict keyed by date."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np

from pytest_backtest_audit.causality.containers import SCALARS, SOLE, is_from, parts_of

_CELLS = (*SCALARS, Enum, Decimal, datetime.timedelta)


def tabulated(result: Any) -> Any:
    """`result`, with tables in place of the records within it."""
    if is_from("pandas", result, "DatetimeIndex"):
        return result.to_frame(index=False)
    parts = parts_of(result)
    rows = _rows(result, parts)
    if rows is None:
        is_plain = all(isinstance(part, SCALARS) for part in parts.values())
        return result if is_plain else {key: tabulated(part) for key, part in parts.items()}
    names = list(dict.fromkeys(name for row in rows for name in row))
    # numpy would rename a field that has no name, unless given the fields in this form.
    dtype = np.dtype({"names": [str(name) for name in names], "formats": [object] * len(names)})
    return np.array([tuple(row.get(name) for name in names) for row in rows], dtype)


def _rows(result: Any, parts: Mapping[Any, Any]) -> list[Mapping[Any, Any]] | None:
    rows: list[Mapping[Any, Any]] = []
    if isinstance(result, list):
        rows = [parts_of(item) for item in result]
    elif all(isinstance(key, datetime.date | np.datetime64) for key in parts):
        rows = [{"date": date, **_cells(item)} for date, item in parts.items()]
    is_flat = all(row and all(isinstance(cell, _CELLS) for cell in row.values()) for row in rows)
    return rows if rows and is_flat else None


def _cells(item: Any) -> Mapping[Any, Any]:
    if is_from("pandas", item, "Series"):
        return dict(item.items())
    if isinstance(item, np.ndarray) and item.ndim == 1:
        return dict(enumerate(item))
    return item if isinstance(item, Mapping) else parts_of(item) or {SOLE: item}
