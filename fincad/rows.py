"""Arguments that are one value for all rows, or one for each."""

import datetime
import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from fincad.errors import FinCADError

DateLike = datetime.date | str


def is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def broadcast(**arguments: Any) -> list[dict[str, Any]]:
    """One dictionary of arguments a row."""
    columns = {name: list(value) for name, value in arguments.items() if is_many(value)}
    counts = {len(column) for column in columns.values()} or {1}
    if len(counts) > 1:
        found = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise FinCADError(f"give one value for all rows, or one for each: {found}")
    return [
        arguments | {name: column[row] for name, column in columns.items()}
        for row in range(counts.pop())
    ]


def as_date(value: DateLike) -> datetime.date:
    try:
        if isinstance(value, datetime.date):
            return datetime.date(value.year, value.month, value.day)
        return datetime.datetime.fromisoformat(str(value).strip()).date()
    except (ValueError, TypeError):
        raise FinCADError(f"{value!r} is not a date as YYYY-MM-DD") from None


def at_least(minimum: float, name: str, value: object) -> float:
    if not isinstance(value, Real) or not minimum <= float(value) < math.inf:
        raise FinCADError(f"{name} must be a number of at least {minimum}, not {value!r}")
    return float(value)
