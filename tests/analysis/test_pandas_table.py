"""What the analyzer believes of each pandas call, against what pandas does."""

import pytest

from tests.analysis.oracle import assert_agrees

SHIFTS = """
close.shift()
close.shift(0)
close.shift(3)
close.shift(-1)
close.shift(periods=-2)
close.shift(-2).shift(2)
close.shift(-3).shift(2)
close.shift(1, freq="B").reindex(bars.index)
close.shift(-1, freq="B").reindex(bars.index)
close.diff()
close.diff(5)
close.diff(-1)
close.diff(periods=-3).shift(3)
close.pct_change(4)
close.pct_change(-1)
close.pct_change(periods=-4).shift(3)
bars.shift(-1)["close"]
bars.shift(-1, axis=1)["open"]
bars.diff(-1, axis=1)["open"]
"""

WINDOWS = """
close.rolling(10).mean()
close.rolling("10D").max()
close.rolling(10, closed="left").std()
close.rolling(10, min_periods=1, center=False).median()
close.rolling(9, center=True).mean()
close.rolling(9, None, True).mean()
close.rolling("9D", center=True).mean()
close.rolling(9, center=True).mean().shift(3)
close.rolling(9, center=True).mean().shift(4)
close.rolling(10, center=True).mean().shift(3)
close.rolling(10, center=True).mean().shift(4)
close.rolling(10).mean().shift(-1)
close.rolling(10).quantile(0.8)
close.rolling(10).rank()
close.rolling(10).corr(bars["open"])
close.rolling(10).corr(bars["open"].shift(-1))
close.rolling(10).apply(lambda w: w[-1] - w.mean(), raw=True)
close.rolling(10).agg("max")
close.rolling(pd.api.indexers.FixedForwardWindowIndexer(window_size=5)).mean()
close.expanding().mean()
close.expanding(20).quantile(0.9)
close.expanding().rank(pct=True)
close.ewm(span=10).mean()
close.ewm(halflife=5, adjust=False).std()
close.cumsum()
close.cummax()
close.cummin()
(close / 100).cumprod()
"""

ORDER = """
close[::-1].rolling(5).mean()[::-1]
close[::-1].rolling(5).mean()[::-1].shift(4)
close.iloc[::-1].cummax().iloc[::-1]
close[::-1].ewm(span=5).mean()[::-1]
close[::-1].shift(1)[::-1]
close[::-1].shift(-1)[::-1]
close[::-1][::-1].rolling(5).mean()
close.sort_index(ascending=False).diff().sort_index()
close.sort_index(ascending=False).sort_index().diff()
bars.sort_values("date", ascending=False)["close"].cumsum().sort_index()
bars.sort_values("date")["close"].cumsum()
"""

GAPS = """
sparse.ffill()
sparse.ffill(limit=3)
sparse.bfill()
sparse.bfill(limit=6)
sparse.bfill(limit=1).shift(1)
sparse.interpolate()
sparse.interpolate(method="time")
sparse.interpolate(method="nearest")
sparse.interpolate(limit_direction="forward")
sparse.fillna(0)
sparse.fillna(close)
sparse.fillna(sparse.mean())
sparse.fillna(sparse.expanding().mean())
sparse.combine_first(close)
sparse.combine_first(close.shift(-1))
sparse.replace(np.nan, close.median())
sparse.dropna().reindex(bars.index, method="ffill")
sparse.dropna().reindex(bars.index, method="bfill")
sparse.dropna().reindex(bars.index, method="nearest")
sparse.dropna().asfreq("B", method="ffill").reindex(bars.index)
sparse.dropna().asfreq("B", method="bfill").reindex(bars.index)
sparse.asof(bars.index)
bars.ffill(axis=1)["sparse"]
bars[["sparse", "close"]].bfill(axis=1)["sparse"]
"""

STATISTICS = """
close - close.mean()
close / close.std()
close / close.var()
close - close.median()
close - close.max()
close - close.min()
close / close.sum()
close - close.quantile(0.8)
close * close.skew()
close * close.kurt()
close * close.sem()
close * close.autocorr()
close * close.corr(bars["open"])
close * close.cov(bars["open"])
close - close.describe()["mean"]
close - close.agg("mean")
close - close.iloc[0]
close - close.iloc[-1]
close - close.tail(5).mean()
close - close.loc[close.idxmax()]
close.rank()
close.rank(pct=True)
pd.qcut(close, 5, labels=False)
pd.cut(close, 5, labels=False)
pd.cut(close, [0, 95, 100, 105, 1000], labels=False)
close.clip(95, 105)
close.clip(upper=close.quantile(0.5))
close.where(close > bars["open"], 0)
close.mask(close.shift(-1) > close, 0)
close.transform(lambda s: s - s.mean())
close.pipe(lambda s: s - s.rolling(5).mean())
close.map(lambda price: price * 2)
bars.mean(axis=1)
bars.max(axis="columns")
bars.rank(axis=1)["close"]
bars.sub(bars.mean(axis=1), axis=0)["close"]
bars.sub(bars.mean())["close"]
bars.apply(lambda column: column / column.max())["close"]
bars.apply(lambda row: row["close"] / row.max(), axis=1)
"""

PERIODS = """
close.resample("MS").last().reindex(bars.index, method="ffill")
close.resample("MS").last().shift(1).reindex(bars.index, method="ffill")
close.resample("MS").first().reindex(bars.index, method="ffill")
close.resample("ME").last().reindex(bars.index, method="ffill")
close.resample("ME").last().reindex(bars.index, method="bfill")
close.resample("ME", label="left").mean().reindex(bars.index, method="ffill")
close.resample("W").max().reindex(bars.index, method="ffill")
close.resample("W-FRI").last().reindex(bars.index).ffill()
close.resample("7D").mean().reindex(bars.index).ffill()
close.resample("7D", label="right").mean().reindex(bars.index, method="ffill")
close.resample("7D").ohlc()["high"].reindex(bars.index, method="ffill")
close.resample("7D").agg("last").reindex(bars.index, method="ffill")
close.resample("ME").transform("mean")
close.resample("D").ffill().reindex(bars.index)
close.groupby(bars.index.to_period("M")).transform("mean")
close.groupby(bars.index.to_period("M")).transform("last")
close.groupby(bars.index.to_period("M")).transform("first")
close.groupby(bars.index.to_period("M")).transform(lambda s: s / s.max())
close.groupby(bars.index.to_period("M")).transform(lambda s: s / s.iloc[0])
close.groupby(bars.index.to_period("M")).transform(lambda s: s.expanding().mean())
close.groupby(bars.index.to_period("M")).cummax()
close.groupby(bars.index.to_period("M")).cumcount()
close.groupby(bars.index.to_period("M")).rank()
close.groupby(bars.index.to_period("M")).shift(1)
close.groupby(bars.index.to_period("M")).shift(-1)
close.groupby(pd.Grouper(freq="W")).transform("max")
close.groupby(bars.index.dayofweek).transform("mean")
close.groupby(bars.index.dayofweek).cumsum()
close.groupby(level="date").transform("mean")
sparse.groupby(bars.index.year).ffill()
sparse.groupby(bars.index.year).bfill()
"""

JOINS = """
bars.join(close.shift(1).rename("other"))["other"]
bars.join(close.shift(-1).rename("other"))["other"]
bars.join(close.shift(-1).rename("other"))["close"]
bars.assign(other=close.shift(-1))["other"]
bars.assign(other=lambda table: table["close"].shift(-1))["open"]
pd.concat({"next": close.shift(-1), "now": close}, axis=1)["next"]
pd.concat({"next": close.shift(-1), "now": close}, axis=1)["now"]
bars.join(close.resample("MS").last().rename("month"))["month"].ffill()
close.align(close.shift(-1))[0]
close.align(close.shift(-1))[1]
"""

CALLS = [SHIFTS, WINDOWS, ORDER, GAPS, STATISTICS, PERIODS, JOINS]


@pytest.mark.parametrize("call", [line for text in CALLS for line in text.strip().splitlines()])
def test_a_call(call):
    assert_agrees(f"feature = {call}")


@pytest.mark.parametrize("direction", ["backward", "forward", "nearest"])
def test_an_as_of_join(direction):
    assert_agrees(f"""
        readings = sparse.dropna().rename("reading").reset_index()
        joined = pd.merge_asof(bars.reset_index(), readings, on="date", direction="{direction}")
        feature = joined.set_index("date")["reading"]
    """)


@pytest.mark.parametrize("lag", ["", ".shift(1)"])
def test_a_months_mean_merged_onto_its_days(lag):
    assert_agrees(f"""
        bars["month"] = bars.index.to_period("M")
        means = bars.groupby("month")["close"].mean(){lag}.rename("level").reset_index()
        feature = bars.reset_index().merge(means, on="month").set_index("date")["level"]
    """)
