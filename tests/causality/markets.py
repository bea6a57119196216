"""Seeded market data in the shapes that users hand over."""

import numpy as np
import pandas as pd
import polars as pl


def daily(bars=500, seed=1, start="2019-01-01"):
    return _bars(pd.bdate_range(start, periods=bars, name="date"), seed)


def _bars(index, seed, volatility=0.012):
    rng = np.random.default_rng(seed)
    count = len(index)
    close = 50 * np.exp(np.cumsum(rng.normal(0, volatility, count)))
    open_ = np.r_[50, close[:-1]] * (1 + rng.normal(0, volatility / 4, count))
    columns = {
        "open": open_,
        "high": np.maximum(open_, close) * (1 + rng.uniform(0, volatility, count)),
        "low": np.minimum(open_, close) * (1 - rng.uniform(0, volatility, count)),
        "close": close,
        "volume": rng.integers(100_000, 900_000, count),
    }
    return pd.DataFrame(columns, index)


def hourly(days=40, seed=2, zone=None):
    dates = pd.bdate_range("2021-02-15", periods=days)
    stamps = [date + pd.Timedelta(hours=hour) for date in dates for hour in range(9, 16)]
    return _bars(pd.DatetimeIndex(stamps, name="time").tz_localize(zone), seed, 0.004)


def with_gaps(rows=(40, 41, 200, 333)):
    prices = daily()
    prices.iloc[list(rows), :4] = np.nan
    return prices


def with_one_gap():
    prices = daily(3000)
    prices.iloc[1717, :4] = np.nan
    return prices


def with_one_crash():
    prices = daily(3000)
    prices.iloc[2101:, :4] *= 0.8
    return prices


def panel(bars=250):
    """Sorted by date, with the date and the ticker as columns."""
    frames = [daily(bars, seed).assign(ticker=name) for seed, name in enumerate("ABCD")]
    return pd.concat(frames).reset_index().sort_values(["date", "ticker"], ignore_index=True)


def with_delisting():
    prices = panel()
    return prices[(prices.ticker != "C") | (prices.date < "2019-08-01")].reset_index(drop=True)


def multi_index():
    return panel().set_index(["ticker", "date"]).sort_index()


def wide():
    return panel().pivot(index="date", columns="ticker", values="close")


def closes():
    return daily()["close"]


def array():
    return daily()["close"].to_numpy()


def polars_daily():
    return pl.from_pandas(daily().reset_index()).with_columns(pl.col("date").cast(pl.Date))


def polars_panel():
    return pl.from_pandas(panel())


def two_frequencies():
    hours = hourly()
    return {"hourly": hours, "daily": hours.resample("D").last().dropna()}
