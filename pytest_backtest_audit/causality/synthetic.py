"""Seeded daily bars, for a check that is given no data."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from fincad.installing import install_command

BARS = 1000


def describe() -> str:
    note = (
        f"assert_causal was given no data, so it made {BARS:,} daily bars with the columns open, "
        "high, low, close and volume. For other columns, pass your own data."
    )
    if find_spec("pandas"):
        return note
    kind = "a polars frame" if find_spec("polars") else "a dict of numpy arrays"
    return f"{note} They are {kind}; for a pandas frame, run: {install_command(['pandas'])}"


def prices_for(function: Callable[[Any], Any], seed: int) -> Any:
    """A pandas frame, or a polars frame if the function asks for one or pandas is missing."""
    rng = np.random.default_rng(seed)
    gap, move = rng.normal(0, 0.004, BARS), 0.01 * rng.standard_t(5, BARS)
    close = 100 * np.exp(np.cumsum(gap + move))
    open_ = close / np.exp(move)
    columns = {
        "open": open_,
        "high": np.maximum(open_, close) * (1 + rng.exponential(0.004, BARS)),
        "low": np.minimum(open_, close) * (1 - rng.exponential(0.004, BARS)),
        "close": close,
        "volume": rng.lognormal(14, 0.4, BARS).astype(np.int64),
    }
    dates = np.busday_offset("2018-01-01", np.arange(BARS), roll="forward")
    if find_spec("pandas") and not _wants_polars(function):
        pd = import_module("pandas")
        return pd.DataFrame(columns, pd.DatetimeIndex(dates.astype("datetime64[ns]"), name="date"))
    if find_spec("polars"):
        return import_module("polars").DataFrame({"date": dates, **columns})
    return columns


def _wants_polars(function: Callable[[Any], Any]) -> bool:
    try:
        first = next(iter(inspect.signature(function).parameters.values()))
    except (ValueError, StopIteration, NameError):
        return False
    return any(prefix in str(first.annotation) for prefix in ("polars.", "pl."))
