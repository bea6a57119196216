"""Model-written leaks in vectorised pandas."""

import numpy as np
import pandas as pd

from tests.causality import markets
from tests.causality.pairs import leak

WHOLE = "uses the whole sample"


@leak(markets.daily, "sees 1 bar ahead")
def next_close(df):
    close = df["close"]
    tomorrow = close.shift(-1)  # leak
    return (tomorrow > close).astype(int)


@next_close.twin
def _(df):
    close = df["close"]
    return (close > close.shift(1)).astype(int)


@leak(markets.daily, "sees 5 bars ahead")
def forward_return(df):
    volatility = df.close.pct_change().rolling(20).std()
    momentum = df.close.pct_change(5).shift(-5)  # leak
    return momentum / volatility


@forward_return.twin
def _(df):
    return df.close.pct_change(5) / df.close.pct_change().rolling(20).std()


@leak(markets.daily, "sees 3 bars ahead")
def negative_difference(df):
    change = -df.close.diff(-3)  # leak
    return np.sign(change)


@negative_difference.twin
def _(df):
    return np.sign(df.close.diff(3))


@leak(markets.daily, "sees 1 bar ahead")
def centred_window_lagged_too_little(df):
    trend = df.close.rolling(5, center=True).mean()  # leak
    signal = df.close > trend
    return signal.shift(1)


@centred_window_lagged_too_little.twin
def _(df):
    trend = df.close.rolling(5, center=True).mean()
    return (df.close > trend).shift(2)


@leak(markets.daily, "sees 10 bars ahead")
def swing_highs(df):
    df["peak"] = df.high.rolling(21, center=True).max()  # leak
    df["signal"] = np.where(df.high == df.peak, -1, 0)
    return df[["peak", "signal"]]


@swing_highs.twin
def _(df):
    df["peak"] = df.high.rolling(21).max()
    df["signal"] = np.where(df.high == df.peak, -1, 0)
    return df


@leak(markets.with_gaps, "ahead")
def backward_fill(df):
    close = df.close.bfill()  # leak
    return close.pct_change(10)


@backward_fill.twin
def _(df):
    return df.close.ffill().pct_change(10)


@leak(markets.with_gaps, "ahead")
def interpolation(df):
    df = df.copy()
    df["close"] = df["close"].interpolate()  # leak
    df["fast"] = df["close"].ewm(span=5).mean()
    return df


@interpolation.twin
def _(df):
    df["close"] = df["close"].ffill()
    df["fast"] = df["close"].ewm(span=5).mean()
    return df


@leak(markets.with_gaps, "ahead")
def fill_in_place(df):
    df["range"] = df.high - df.low
    df.bfill(inplace=True)  # leak
    df["wide"] = df["range"].rolling(3).mean()
    return df["wide"]


@fill_in_place.twin
def _(df):
    df["range"] = df.high - df.low
    df.ffill(inplace=True)
    return df["range"].rolling(3).mean()


@leak(markets.daily, "sees 19 bars ahead")
def filled_warm_up(df):
    average = df.close.rolling(20).mean()
    average = average.bfill()  # leak
    return df.close / average


@filled_warm_up.twin
def _(df):
    return df.close / df.close.rolling(20, min_periods=1).mean()


@leak(markets.daily, WHOLE)
def z_score(df):
    returns = df.close.pct_change()
    mean = returns.mean()  # leak
    spread = returns.std()
    return (returns - mean) / spread


@z_score.twin
def _(df):
    returns = df.close.pct_change()
    return (returns - returns.expanding().mean()) / returns.expanding().std()


@leak(markets.closes, WHOLE)
def min_max(close):
    smooth = close.ewm(span=4).mean()
    scaled = (smooth - smooth.min()) / (smooth.max() - smooth.min())  # leak
    return scaled < 0.3


@min_max.twin
def _(close):
    smooth = close.ewm(span=4).mean()
    return (smooth - smooth.cummin()) / (smooth.cummax() - smooth.cummin()) < 0.3


@leak(markets.daily, WHOLE)
def quantile_threshold(df):
    busy = df.volume > df.volume.quantile(0.6)  # leak
    return busy & (df.close > df.open)


@quantile_threshold.twin
def _(df):
    return (df.volume > df.volume.rolling(60).quantile(0.6)) & (df.close > df.open)


@leak(markets.daily, WHOLE)
def percentile_rank(df):
    momentum = df.close.pct_change(10)
    rank = momentum.rank(pct=True)  # leak
    return rank.shift(1)


@percentile_rank.twin
def _(df):
    return df.close.pct_change(10).expanding().rank(pct=True).shift(1)


@leak(markets.daily, WHOLE)
def rebased_to_last_price(df):
    last = df.close.iloc[-1]  # leak
    return df.close / last


@rebased_to_last_price.twin
def _(df):
    return df.close / df.close.iloc[0]


@leak(markets.daily, WHOLE)
def weekday_average(df):
    returns = df.close.pct_change()
    edge = returns.groupby(df.index.day_of_week).transform("mean")  # leak
    return edge * 100


@weekday_average.twin
def _(df):
    returns = df.close.pct_change()
    return returns.groupby(df.index.day_of_week).transform(lambda r: r.expanding().mean())


@leak(markets.hourly, "ahead")
def unclosed_daily_bar(df):
    daily = df.close.resample("D").last().dropna()  # leak
    trend = daily > daily.rolling(3).mean()
    return trend.reindex(df.index, method="ffill")


@unclosed_daily_bar.twin
def _(df):
    daily = df.close.resample("D").last().dropna()
    trend = daily > daily.rolling(3).mean()
    return trend.shift(1).reindex(df.index, method="ffill")


@leak(markets.daily, "ahead")
def monthly_high(df):
    month = df.index.to_period("M")
    high = df.high.groupby(month).transform("max")  # leak
    return df.close / high


@monthly_high.twin
def _(df):
    return df.close / df.high.groupby(df.index.to_period("M")).cummax()


@leak(markets.two_frequencies, "ahead")
def daily_feed_joined_early(data):
    average = data["daily"].close.rolling(3).mean()
    level = average.reindex(data["hourly"].index, method="ffill")  # leak
    return data["hourly"].close - level


@daily_feed_joined_early.twin
def _(data):
    average = data["daily"].close.rolling(3).mean().shift(1)
    return data["hourly"].close - average.reindex(data["hourly"].index, method="ffill")


@leak(markets.with_one_gap, "sees 1 bar ahead")
def one_filled_row(df):
    close = df.close.bfill()  # leak
    return close / close.rolling(50).mean()


@one_filled_row.twin
def _(df):
    close = df.close.ffill()
    return close / close.rolling(50).mean()


@leak(markets.with_one_crash, "sees 1 bar ahead")
def sidesteps_one_crash(df):
    position = np.sign(df.close.diff(3))
    crash = df.close.pct_change().shift(-1) < -0.15  # leak
    position[crash] = 0
    return position


@sidesteps_one_crash.twin
def _(df):
    position = np.sign(df.close.diff(3))
    position[df.close.pct_change() < -0.15] = 0
    return position


@leak(lambda: markets.daily(3000), "sees 1 bar ahead")
def one_row_overwritten(df):
    level = df.close.rolling(30).mean()
    if len(df) > 1235:
        level.iloc[1234] = df.close.iloc[1235]  # leak
    return level


@one_row_overwritten.twin
def _(df):
    level = df.close.rolling(30).mean()
    if len(df) > 1234:
        level.iloc[1234] = df.close.iloc[1233]
    return level


@leak(markets.daily, "`signal`", ignore="label")
def beside_a_label(df):
    df["label"] = df.close.shift(-5) / df.close - 1
    df["trend"] = df.close.rolling(7, center=True).mean()  # leak
    df = df.dropna()
    df["signal"] = df.close - df.trend
    return df[["label", "signal"]]


@beside_a_label.twin
def _(df):
    df["label"] = df.close.shift(-5) / df.close - 1
    df["trend"] = df.close.rolling(7).mean()
    df = df.dropna()
    df["signal"] = df.close - df.trend
    return df


@leak(markets.daily, "sees 2 bars ahead")
def method_chain(df):
    return (
        df.assign(label=lambda d: d.close.shift(-10))
        .assign(fast=lambda d: d.close.ewm(span=3).mean())
        .loc[:, "fast"]
        .rolling(5, center=True)
        .mean()  # leak
        .pct_change()
    )


@method_chain.twin
def _(df):
    return df.assign(label=lambda d: d.close.shift(-10))["close"].rolling(5).mean().pct_change()


@leak(markets.daily, "uses its own bar", lag=1)
def position_not_lagged(df):
    close = df["close"]
    average = close.shift(1).rolling(10).mean()
    df["position"] = (close > average).astype(int)  # leak
    return df


@position_not_lagged.twin
def _(df):
    df["position"] = (df.close > df.close.rolling(10).mean()).astype(int).shift(1)
    return df


@leak(markets.panel, "sees 1 bar ahead")
def grouped_shift(df):
    df["ret"] = df.groupby("ticker").close.pct_change()
    df["score"] = df.groupby("ticker").ret.shift(-1)  # leak
    df["weight"] = df.groupby("date").score.rank(pct=True)
    return df[["date", "ticker", "weight"]]


@grouped_shift.twin
def _(df):
    df["ret"] = df.groupby("ticker").close.pct_change()
    df["weight"] = df.groupby("date").ret.rank(pct=True)
    return df


@leak(markets.multi_index, WHOLE)
def scaled_per_ticker(df):
    def standardise(close):
        return (close - close.mean()) / close.std()  # leak

    return df.groupby(level="ticker").close.transform(standardise)


@scaled_per_ticker.twin
def _(df):
    by_date = df.groupby(level="date").close
    return (df.close - by_date.transform("mean")) / by_date.transform("std")


@leak(markets.with_delisting, "which instruments")
def survivors_only(df):
    alive = df.groupby("ticker").date.transform("max") == df.date.max()  # leak
    df = df[alive].copy()
    df["weight"] = df.groupby("date").close.rank(pct=True)
    return df


@survivors_only.twin
def _(df):
    df["weight"] = df.groupby("date").close.rank(pct=True)
    return df


@leak(markets.wide, WHOLE)
def inverse_volatility(prices):
    returns = prices.pct_change()
    risk = returns.std()  # leak
    return np.sign(returns.rolling(20).mean()) / risk


@inverse_volatility.twin
def _(prices):
    returns = prices.pct_change()
    return np.sign(returns.rolling(20).mean()) / returns.rolling(60).std()


@leak(markets.daily, "how many rows")
def sized_by_sample_length(df):
    count = len(df)  # leak
    return pd.Series(np.sign(df.close.diff()) / count)


@sized_by_sample_length.twin
def _(df):
    return np.sign(df.close.diff()) / np.arange(1, len(df) + 1)
