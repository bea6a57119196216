"""The run-time check."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any

from pytest_backtest_audit.causality.errors import InconclusiveError
from pytest_backtest_audit.causality.experiment import Experiment, FunctionError
from pytest_backtest_audit.causality.sample import Sample
from pytest_backtest_audit.causality.search import Search
from pytest_backtest_audit.causality.synthetic import describe, prices_for

_FEWEST_RUNS = 8


def assert_causal(
    function: Callable[[Any], Any],
    data: Any = None,
    *,
    ignore: str | Iterable[Hashable] = (),
    lag: int = 0,
    tolerance: float = 1e-6,
    time: str | Iterable[Hashable] = (),
    delay: Mapping[Any, datetime.timedelta] | None = None,
    min_bars: int = 0,
    runs: int = 64,
    seed: int = 0,
) -> None:
    """Fail unless each row of `function(data)` depends only on the data up to that row.

    The function is rerun with the rows after a cut removed, and with them replaced. If its output
    up to the cut changes, the failure names the line at which the leak begins.

    Replaced prices go on as a random walk; OHLC stays consistent, and dates, instruments, calendar
    columns and row numbers stay as they were. Cuts are spread over the sample, and placed where
    the output changes, at gaps and before large moves. With `runs` at twice the number of bars,
    every cut is tried. Where instruments begin or end on different dates, a few more runs end half
    of them early. An instrument may close out on its own last row.

    The data needs 10 bars. Dates may be date or period types, ISO text, integers such as 20240131,
    or Unix time; parse other text first. Time runs down an array's first axis. Tables may differ
    in frequency: a coarse bar that is stamped at its start is known at its close, if its closes
    match a finer table's, and a row stamped at midnight may use that whole day.

    The output may also be a list of records, a dict keyed by date, or a `DatetimeIndex`. Single
    numbers, and input columns that are handed back unchanged, are not checked.

    Args:
        function: Takes the data; returns a frame, series or array, or a dict or tuple of those.
        data: A pandas or polars frame or series, a numpy array, or a dict of those. It is never
            modified. By default, seeded daily OHLCV bars: in polars if the function's parameter is
            annotated so or pandas is missing, and as a dict of arrays if both are missing.
        ignore: Output columns, keys or tuple positions that are meant to see ahead, such as labels.
        lag: 1 for positions that must be known before their bar starts.
        tolerance: The relative change in a number that counts as rounding noise. It widens for
            float32, and 0 demands equality.
        time: The column, or one for each table, that says when a row is known. Needed only where
            several hold dates.
        delay: For keys of a dict of data, how long after its stamp a row becomes known.
        min_bars: The fewest bars on which the function can run.
        runs: The most times that a passing check calls the function.
        seed: Chooses the cuts and the replacement data.

    Raises:
        AssertionError: The function sees the future.
        InconclusiveError: Nothing was proved, as when the output is constant.
    """
    __tracebackhide__ = True
    if not callable(function):
        raise TypeError(f"the first argument must be a function, not {type(function).__name__}")
    counts = {
        "lag": (lag, 0),
        "min_bars": (min_bars, 0),
        "runs": (runs, _FEWEST_RUNS),
        "seed": (seed, 0),
    }
    for name, (value, least) in counts.items():
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be at least 0 and less than 1, not {tolerance!r}")
    sample = Sample(
        prices_for(function, seed) if data is None else data, _names(time), delay or {}, seed
    )
    try:
        experiment = Experiment(function, sample, _names(ignore), lag, tolerance)
        leak = Search(experiment, runs, min_bars, seed).find()
    except InconclusiveError as error:
        raise InconclusiveError(f"{_name(function)} {error}.") from error.__cause__
    except FunctionError as error:
        raise InconclusiveError(
            f"{_name(function)} is not deterministic: it raised {error.__cause__!r} on data on "
            "which it had already run."
        ) from error.__cause__
    except Exception as error:
        if data is None:
            error.add_note(describe())
        raise
    if leak:
        from pytest_backtest_audit.causality.report import failure

        raise failure(experiment, leak)


def _names(given: str | Iterable[Hashable]) -> tuple[Hashable, ...]:
    return (given,) if isinstance(given, str | int) else tuple(given)


def _name(function: object) -> str:
    name = getattr(function, "__name__", "<lambda>")
    return "The function" if name == "<lambda>" else f"`{name}`"
