"""Model-written leaks on less usual shapes of input and output."""

import datetime
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl

from tests.causality import markets
from tests.causality.pairs import leak

WHOLE = "uses the whole sample"
Orders = namedtuple("Orders", "entries exits")


def as_downloaded():
    """Newest first, with text dates and capitals."""
    prices = markets.daily().round(2).rename(columns=str.title).iloc[::-1]
    return prices.reset_index(names="Date").astype({"Date": str})


@leak(as_downloaded, "sees 1 bar ahead")
def newest_first(df):
    df["Return"] = df["Close"].pct_change()  # leak
    return df


@newest_first.twin
def _(df):
    df["Return"] = df["Close"] / df["Close"].shift(-1) - 1
    return df.sort_values("Date")


def two_level_columns():
    return markets.panel().pivot(index="date", columns="ticker")


@leak(two_level_columns, "sees 2 bars ahead")
def field_and_ticker_columns(df):
    spread = (df["high"] - df["low"]) / df["close"]
    calm = spread.rolling(5, center=True).median()  # leak
    return calm.rank(axis=1) <= 2


@field_and_ticker_columns.twin
def _(df):
    assert (df["high"] >= df["close"]).all(axis=None)
    return ((df["high"] - df["low"]) / df["close"]).rolling(5).median().rank(axis=1) <= 2


def dict_of_arrays():
    return {name: column.to_numpy() for name, column in markets.daily().items()}


@leak(dict_of_arrays, "`exits`")
def tuple_of_orders(bars):
    entries = bars["close"] > bars["open"]
    exits = np.roll(bars["close"] < bars["open"], -1)  # leak
    return Orders(entries, exits)


@tuple_of_orders.twin
def _(bars):
    assert (bars["low"] <= bars["open"]).all()
    return Orders(bars["close"] > bars["open"], np.r_[False, (bars["close"] < bars["open"])[:-1]])


@leak(lambda: markets.wide().to_numpy(np.float32), WHOLE)
def principal_component(prices):
    returns = np.diff(np.log(prices), axis=0, prepend=np.log(prices[:1]))
    loadings = np.linalg.eigh(np.cov(returns.T))[1][:, -1]  # leak
    return returns @ np.abs(loadings)


@principal_component.twin
def _(prices):
    returns = np.diff(np.log(prices), axis=0, prepend=np.log(prices[:1]))
    total = returns.sum(axis=0)
    return total - (np.cumsum(returns[::-1], axis=0)[::-1] - returns)


@leak(lambda: markets.daily().reset_index().to_records(index=False), "sees 1 bar ahead")
def record_array(bars):
    gap = np.zeros(len(bars))
    gap[:-1] = bars["open"][1:] / bars["close"][:-1] - 1  # leak
    return gap


@record_array.twin
def _(bars):
    gap = np.zeros(len(bars))
    gap[1:] = bars["open"][1:] / bars["close"][:-1] - 1
    return gap


@leak(lambda: markets.hourly(zone="America/New_York"), "ahead")
def session_vwap(df):
    df = df.tz_localize(None)
    day = df.index.normalize()
    value = (df.close * df.volume).groupby(day).transform("sum")  # leak
    return df.close - value / df.volume.groupby(day).transform("sum")


@session_vwap.twin
def _(df):
    df = df.tz_localize(None)
    day = df.index.normalize()
    return df.close - (df.close * df.volume).groupby(day).cumsum() / df.volume.groupby(day).cumsum()


def with_earnings():
    ends = pd.date_range("2018-12-31", periods=8, freq="QE")
    earnings = pd.DataFrame({"period": ends, "filed": ends + pd.Timedelta(days=40)})
    earnings["eps"] = [1.0, 1.3, 0.9, 1.6, 1.1, 0.7, 1.9, 1.4]
    return {"prices": markets.daily().reset_index(), "earnings": earnings, "multiple": 15}


@leak(with_earnings, "ahead", time="filed")
def joined_on_period_end(data):
    prices, earnings = data["prices"], data["earnings"]
    both = pd.merge_asof(prices, earnings, left_on="date", right_on="period")  # leak
    return both.set_index("date").eval("close / eps") / data["multiple"]


@joined_on_period_end.twin
def _(data):
    both = pd.merge_asof(data["prices"], data["earnings"], left_on="date", right_on="filed")
    both["ratio"] = both.close / both.eps / data["multiple"]
    return both


def with_inflation():
    months = pd.date_range("2018-12-01", periods=24, freq="MS")
    index = pd.Series(np.random.default_rng(0).normal(2, 1, 24), months)
    return {"close": markets.closes(), "cpi": index}


@leak(with_inflation, "ahead", delay={"cpi": datetime.timedelta(days=45)})
def used_before_publication(data):
    rising = data["cpi"].diff()
    daily = rising.reindex(data["close"].index, method="ffill")  # leak
    return daily * data["close"].pct_change()


@used_before_publication.twin
def _(data):
    rising = data["cpi"].diff().shift(45, freq="D")
    return rising.reindex(data["close"].index, method="ffill") * data["close"].pct_change()


@leak(markets.daily, "ahead")
def monthly_weights_dated_at_the_start(df):
    monthly = df.close.resample("MS").last()  # leak
    return monthly.pct_change()


@monthly_weights_dated_at_the_start.twin
def _(df):
    last_day = ~df.index.to_period("M").duplicated(keep="last")
    return df.close.pct_change(20).where(last_day).ffill()


@leak(markets.daily, "sees 3 bars ahead")
def list_of_winning_trades(df):
    dips = df[df.close.pct_change() < -0.015].index
    won = df.close.shift(-3) > df.close  # leak
    return pd.DataFrame({"entry": [day for day in dips if won[day]], "side": "buy"})


@list_of_winning_trades.twin
def _(df):
    return pd.DataFrame({"entry": df[df.close.pct_change() < -0.015].index, "side": "buy"})


def in_cents():
    prices = (markets.daily()[["high", "low", "close"]] * 100).round().astype("Int64")
    prices.index = prices.index.to_period("D")
    return prices


@leak(in_cents, "sees 4 bars ahead")
def forward_window(df):
    ahead = pd.api.indexers.FixedForwardWindowIndexer(window_size=5)
    floor = df.low.rolling(ahead, min_periods=1).min()  # leak
    return df.close - floor


@forward_window.twin
def _(df):
    assert (df.dtypes == "Int64").all()
    return df.close - df.low.rolling(5).min()


def with_news():
    tone = np.random.default_rng(5).choice(["good", "none", "bad"], 500, p=[0.01, 0.98, 0.01])
    return markets.daily().assign(news=pd.Categorical(tone))


@leak(with_news, "sees 1 bar ahead")
def tomorrows_news(df):
    upcoming = df.news.shift(-1)  # leak
    return pd.Series(np.where(upcoming == "good", "buy", "hold"), df.index)


@tomorrows_news.twin
def _(df):
    return pd.get_dummies(df.news.astype(str))


def ragged_panel():
    prices = markets.with_delisting()
    prices = prices[(prices.ticker != "A") | (prices.date > "2019-05-01")]
    return prices.sample(frac=1, random_state=0)


@leak(ragged_panel, "sees 5 bars ahead")
def long_in_and_wide_out(df):
    close = df.pivot(index="date", columns="ticker", values="close")
    score = close.shift(-5) / close  # leak
    return score.div(score.sum(axis=1), axis=0).fillna(0)


@long_in_and_wide_out.twin
def _(df):
    close = df.pivot(index="date", columns="ticker", values="close")
    score = close / close.shift(5)
    return score.div(score.sum(axis=1), axis=0).fillna(0)


@leak(ragged_panel, "(B)")
def shifted_across_tickers(df):
    df = df.sort_values(["ticker", "date"]).reset_index(drop=True)
    df["smooth"] = df.groupby("ticker").close.transform(lambda c: c.ewm(span=3).mean())
    df["previous"] = df.smooth.shift(1)  # leak
    df["signal"] = df.close / df.previous
    return df[["date", "ticker", "signal"]]


@shifted_across_tickers.twin
def _(df):
    ordered = df.sort_values(["ticker", "date"])
    return ordered.groupby("ticker").close.rolling(5).mean()


def ticks():
    rng = np.random.default_rng(3)
    stamps = 1_700_000_000 + np.sort(rng.integers(0, 900, 1500))
    mid = 100 + np.cumsum(rng.normal(0, 0.01, 1500))
    return pl.DataFrame({"timestamp": stamps, "bid": mid - 0.01, "ask": mid + 0.01})


@leak(ticks, "ahead")
def polars_minute_close(df):
    minute = pl.col("timestamp") // 60
    df = df.with_columns(mid=(pl.col("bid") + pl.col("ask")) / 2)
    df = df.with_columns(anchor=pl.col("mid").last().over(minute))  # leak
    return df["mid"] - df["anchor"]


@polars_minute_close.twin
def _(df):
    assert (df["ask"] > df["bid"]).all()
    return df.select(pl.col("bid") - pl.col("bid").first().over(pl.col("timestamp") // 60))


def polars_hours():
    return pl.from_pandas(markets.hourly(zone="Asia/Tokyo").reset_index()).lazy()


@leak(polars_hours, "ahead")
def polars_dynamic_groups(df):
    bars = df.group_by_dynamic("time", every="4h").agg(top=pl.col("high").max())  # leak
    return df.join_asof(bars, on="time").select("time", gap=pl.col("close") - pl.col("top"))


@polars_dynamic_groups.twin
def _(df):
    bars = df.group_by_dynamic("time", every="4h", label="right").agg(top=pl.col("high").max())
    return df.join_asof(bars, on="time").select("time", gap=pl.col("close") - pl.col("top"))


def by_ticker():
    return {"SPY": markets.daily(seed=3), "TLT": markets.daily(400, seed=4, start="2019-03-01")}


@leak(by_ticker, WHOLE)
def hedge_ratio(data):
    both = pd.concat({name: bars.close for name, bars in data.items()}, axis=1, sort=True).dropna()
    slope, intercept = np.polyfit(both.SPY, both.TLT, 1)  # leak
    return {"spread": both.TLT - slope * both.SPY - intercept}


@hedge_ratio.twin
def _(data):
    both = pd.concat({name: bars.close for name, bars in data.items()}, axis=1, sort=True).dropna()
    slope = both.TLT.rolling(60).cov(both.SPY) / both.SPY.rolling(60).var()
    return {"spread": both.TLT - slope * both.SPY}


def wide_with_delisting():
    prices = markets.wide()
    prices.loc["2019-09-01":, "B"] = np.nan
    return prices


@leak(wide_with_delisting)
def complete_histories_only(prices):
    prices = prices.dropna(axis=1)  # leak
    return prices.pct_change(10).rank(axis=1)


@complete_histories_only.twin
def _(prices):
    return (prices / prices.shift(10)).rank(axis=1)


@leak(lambda: markets.closes().tolist(), "sees 2 bars ahead")
def plain_list(close):
    highs = [max(close[max(i - 2, 0) : i + 3]) for i in range(len(close))]  # leak
    return [price == high for price, high in zip(close, highs, strict=True)]


@plain_list.twin
def _(close):
    return [close[i] == max(close[max(i - 4, 0) : i + 1]) for i in range(len(close))]
