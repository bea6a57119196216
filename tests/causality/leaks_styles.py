"""Model-written leaks in other styles: classes, helpers, callbacks and event loops."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal, stats
from sklearn.cluster import KMeans
from statsmodels.api import OLS, add_constant

from tests.causality import markets
from tests.causality.pairs import leak

WHOLE = "uses the whole sample"


def short():
    return markets.daily(50)


@leak(markets.daily, "sees 2 bars ahead")
def strategy_class(df):
    class Base:
        def __init__(self, bars):
            self.bars = bars

    class Strategy(Base):
        def __init__(self, bars):
            super().__init__(bars)
            self.__target = bars.close.shift(-10)
            self.level = self._smoothed()

        def _smoothed(self):
            return self.bars.close.rolling(5, center=True).mean()  # leak

        @property
        def position(self):
            return np.sign(self.level.diff())

    return Strategy(df).position


@dataclass
class Book:
    position: pd.Series
    equity: pd.Series


@strategy_class.twin
def _(df):
    position = np.sign(df.close.rolling(5).mean().diff())
    position.iloc[-1] = 0
    return Book(position, (1 + position.shift(1) * df.close.pct_change()).cumprod())


def smooth(series):
    return series.ewm(span=5).mean()


@leak(markets.daily, "sees 1 bar ahead", ignore="target")
def helper_shared_with_the_label(df):
    target = smooth(df.close.shift(-5))
    feature = df.open.shift(-1)  # leak
    return {"target": target, "feature": smooth(feature)}


@helper_shared_with_the_label.twin
def _(df):
    return {"target": smooth(df.close.shift(-5)), "feature": smooth(df.open)}


@leak(markets.daily, "sees 1 bar ahead")
def same_expression_as_the_label(df):
    df["label"] = df.close.shift(-1)
    df["next"] = df.close.shift(-1)  # leak
    x = df.drop(columns="label").to_numpy()
    return x[:, -1] - x[:, 3]


@same_expression_as_the_label.twin
def _(df):
    df["label"] = df.close.shift(-1)
    return df.label.shift(1).rolling(4).mean()


@leak(markets.daily, "sees 1 bar ahead")
def helper_that_mutates(df):
    def add_features(frame):
        frame["range"] = frame.high - frame.low
        frame.loc[:, "gap"] = frame.open.shift(-1) - frame.close  # leak

    add_features(df)
    return df.gap / df["range"]


@helper_that_mutates.twin
def _(df):
    del df["open"]
    df.close *= 2
    return df.close.rolling(30).kurt() + df.close.rolling(30).skew()


@leak(short, "sees 1 bar ahead")
def iterrows_with_lookup(df):
    orders = {}
    for date, bar in df.iterrows():
        later = df.close[df.index > date]
        if len(later) and later.iloc[0] > bar.close:  # leak
            orders[date] = 1.0
        else:
            orders[date] = -1.0
    return pd.Series(orders)


@iterrows_with_lookup.twin
def _(df):
    return pd.Series({bar.Index: np.sign(bar.close - bar.open) for bar in df.itertuples()})


@leak(markets.array, "sees 5 bars ahead")
def while_loop(close):
    held, i = [], 0
    while i < len(close):
        window = close[i : i + 6]  # leak
        held.append(window.max() / close[i])
        i += 1
    return np.array(held)


@while_loop.twin
def _(close):
    held, i = [], 0
    while i < len(close):
        held.append(close[max(i - 5, 0) : i + 1].max() / close[i])
        i += 1
    return np.array(held)


@leak(markets.array, "ahead")
def backward_pass(close):
    level = close.copy()
    for i in range(1, len(close)):
        level[i] = 0.5 * level[i - 1] + 0.5 * close[i]
    for i in reversed(range(len(close) - 1)):
        level[i] = 0.7 * level[i] + 0.3 * level[i + 1]  # leak
    return level - close


@backward_pass.twin
def _(close):
    def levels():
        level = close[0]
        for price in close:
            level += 0.3 * (price - level)
            yield level

    return np.fromiter(levels(), float)


@leak(markets.array, "ahead")
def peaks(close):
    tops, _ = signal.find_peaks(close)  # leak
    out = np.zeros(len(close))
    out[tops] = -1
    return out


@peaks.twin
def _(close):
    out = np.zeros(len(close) + 1)
    out[signal.find_peaks(close)[0] + 1] = -1
    return out[:-1]


@leak(markets.daily, WHOLE)
def best_parameter(df):
    returns = df.close.pct_change()
    signals = {n: np.sign(df.close.diff(n)) for n in (2, 5, 10, 20)}
    profit = {n: (s.shift(1) * returns).sum() for n, s in signals.items()}  # leak
    best = max(profit, key=profit.get)
    return signals[best]


@best_parameter.twin
def _(df):
    signals = pd.DataFrame({n: np.sign(df.close.diff(n)) for n in (2, 5, 10)}).fillna(0)
    profit = signals.shift(1).mul(df.close.pct_change(), axis=0).fillna(0).cumsum()
    return signals.to_numpy()[np.arange(len(df)), profit.to_numpy().argmax(axis=1)]


@leak(markets.daily, WHOLE)
def winsorised(df):
    returns = df.close.pct_change().fillna(0)
    low, high = np.percentile(returns, [1, 99])  # leak
    return returns.clip(low, high)


@winsorised.twin
def _(df):
    returns = df.close.pct_change()
    return returns.clip(-2 * returns.rolling(50).std(), 2 * returns.rolling(50).std())


@leak(markets.daily, WHOLE)
def piped_buckets(df):
    bucket = functools.partial(pd.qcut, q=5, labels=False)
    return (
        df.close.pct_change(5)
        .pipe(bucket)  # leak
        .shift(1)
    )  # fmt: skip


@piped_buckets.twin
def _(df):
    return pd.cut(df.close.pct_change(5), [-1, -0.02, 0, 0.02, 1])


@leak(short, WHOLE)
def regimes(df):
    x = stats.norm.cdf(df.close.pct_change().fillna(0).to_numpy()[:, None] * 50)
    model = KMeans(2, n_init=1, random_state=0).fit(x)  # leak
    return model.transform(x).min(axis=1)


@regimes.twin
def _(df):
    noise = np.random.default_rng(0).normal(size=len(df))
    return np.sign(df.close.diff() + noise)


@leak(markets.closes, WHOLE)
def detrended(close):
    x = add_constant(np.arange(len(close)))
    fit = OLS(close, x).fit()  # leak
    return fit.resid


@detrended.twin
def _(close):
    days_left = close.groupby(close.index.to_period("M")).cumcount(ascending=False)
    return np.sign(close.diff()) * (days_left < 3)


@leak(markets.daily, "sees 9 bars ahead")
def reversed_rolling(df):
    backwards = df.low[::-1]
    floor = backwards.rolling(10, min_periods=1).min()[::-1]  # leak
    return df.low == floor


@reversed_rolling.twin
def _(df):
    return df.low.rolling("14D").min() == df.low


@leak(markets.daily, "sees 26 bars ahead")
def ichimoku_lagging_span(df):
    lines = {}
    for name, source, offset in [("lead", "high", 26), ("lag", "close", -26)]:
        lines[name] = df[source].shift(offset)  # leak
    return pd.DataFrame(lines)


@ichimoku_lagging_span.twin
def _(df):
    return ((df.high.rolling(9).max() + df.low.rolling(9).min()) / 2).shift(26, freq="B")


@leak(markets.with_gaps, WHOLE)
def mean_imputation(df):
    match df.close.isna().any():
        case True | np.True_:
            close = df.close.fillna(average := df.close.mean())  # leak
            assert average > 0, f"{average:.2f}"
        case _:
            close = df.close
    return close.diff()


@mean_imputation.twin
def _(df):
    return df.dropna().query("volume > 200000").close.diff()


@leak(markets.hourly, "ahead", lag=1)
def daily_position_from_hours(df):
    days = df.close.resample("D").last().dropna()  # leak
    return np.sign(days.diff())


@daily_position_from_hours.twin
def _(df):
    return np.sign(df.close.resample("D").last().dropna().diff()).shift(1)


@leak(lambda: markets.wide()[:60], "sees 1 bar ahead")
def column_by_column(prices):
    out = pd.DataFrame(0.0, prices.index, prices.columns)
    for column in range(prices.shape[1]):
        values = prices.iloc[:, column].to_numpy()
        for row in range(2, len(values) - 1):
            drift = values[row] - values[row - 2]
            drift += values[row + 1] - values[row]  # leak
            out.iat[row, column] = drift if row % 5 == 0 else 0.0
    return out


@column_by_column.twin
def _(prices):
    return prices.apply(lambda column: column.diff(2)).stack()
