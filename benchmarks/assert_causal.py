"""What a passing `assert_causal` costs, against the time spent inside the function that it checks.

Run: python benchmarks/assert_causal.py
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from pytest_backtest_audit import assert_causal

BARS = 5_000
FUNCTION_SECONDS = 0.010
REPEATS = 5


def daily_bars() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    close = 100 * np.exp(np.cumsum(rng.normal(0, 0.01, BARS)))
    open_ = close * np.exp(rng.normal(0, 0.005, BARS))
    columns = {
        "open": open_,
        "high": np.maximum(open_, close) * rng.uniform(1, 1.01, BARS),
        "low": np.minimum(open_, close) / rng.uniform(1, 1.01, BARS),
        "close": close,
        "volume": rng.integers(10**5, 10**6, BARS),
    }
    return pd.DataFrame(columns, pd.bdate_range("2005-01-03", periods=BARS, name="date"))


def pandas_series(df: Any) -> Any:
    return np.sign(df.close.rolling(20).mean() - df.close.rolling(100).mean())


def pandas_frame(df: Any) -> Any:
    features = {f"average_{n}": df.close.rolling(n).mean() for n in (5, 10, 20, 50, 100)}
    return df.assign(**features, signal=pandas_series(df))


def polars_frame(df: Any) -> Any:
    return df.with_columns(signal=pl.col("close") > pl.col("close").rolling_mean(20))


def numpy_array(bars: Any) -> Any:
    return np.cumsum(np.sign(bars[:, 3] - bars[:, 0]))


def measure(function: Callable[[Any], Any], data: Any) -> tuple[float, float, int]:
    """CPU seconds in all and inside the function, which is padded to 10 ms, and its runs."""
    inside = []

    def timed(given: Any) -> Any:
        # Fewer rows take less time, as they would in a function that is slow by nature.
        start, allowed = time.process_time(), FUNCTION_SECONDS * len(given) / BARS
        result = function(given)
        while time.process_time() - start < allowed:
            pass
        inside.append(time.process_time() - start)
        return result

    start = time.process_time()
    assert_causal(timed, data)
    return time.process_time() - start, sum(inside), len(inside)


def main() -> None:
    bars = daily_bars()
    cases = [
        (pandas_series, bars),
        (pandas_frame, bars),
        (polars_frame, pl.from_pandas(bars.reset_index())),
        (numpy_array, bars.to_numpy()),
    ]
    print(f"{BARS:,} daily bars, a function of {FUNCTION_SECONDS * 1000:.0f} ms, CPU time")
    for function, data in cases:
        timings = [measure(function, data) for _ in range(REPEATS)]
        ratio = statistics.median(whole / inside for whole, inside, _ in timings)
        print(f"{function.__name__:14} {ratio:.2f} times its {timings[0][2]} runs alone")


if __name__ == "__main__":
    main()
