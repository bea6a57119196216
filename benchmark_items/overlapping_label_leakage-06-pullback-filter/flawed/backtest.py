"""Learn which pullbacks in the Nasdaq-100 fund go on to recover."""

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsRegressor

COST = 0.0002


def pullbacks(close, patience=90):
    """A day 3% under the 60-day high, followed until that high is regained or time runs out."""
    prices, highs = close.to_numpy(), close.rolling(60).max().to_numpy()
    month = close.pct_change(21).to_numpy()
    rows = []
    for i in range(60, len(prices) - patience):
        if prices[i] < 0.97 * highs[i]:
            regained = np.flatnonzero(prices[i + 1 : i + patience + 1] >= highs[i])
            j = i + (regained[0] + 1 if len(regained) else patience)
            depth, outcome = prices[i] / highs[i] - 1, prices[j] / prices[i] - 1
            rows.append((close.index[i], close.index[j], depth, month[i], outcome))
    return pd.DataFrame(rows, columns=["t0", "t1", "depth", "month", "outcome"])


class QuarterlySplit:
    def __init__(self, first, last, embargo_days=5):
        self.quarters = pd.period_range(first, last, freq="Q")
        self.embargo = pd.Timedelta(days=embargo_days)

    def split(self, events):
        for quarter in self.quarters:
            test = events[events["t0"].between(quarter.start_time, quarter.end_time)]
            train = events[events["t0"] < quarter.start_time - self.embargo]
            if len(test) and len(train) >= 50:
                yield train, test


if __name__ == "__main__":
    close = pd.read_csv("data/qqq.csv", index_col="date", parse_dates=True)["close"]
    inputs = ["depth", "month"]
    wanted = pd.Series(0.0, index=close.index)
    for train, test in QuarterlySplit("2017Q1", "2025Q2").split(pullbacks(close)):
        model = KNeighborsRegressor(15).fit(train[inputs].to_numpy(), train["outcome"])
        wanted.loc[test["t0"]] = (model.predict(test[inputs].to_numpy()) > 0).astype(float)

    held = wanted.shift(1)
    net = (held * close.pct_change() - COST * held.diff().abs()).loc["2017":"2025-06"]
    print(f"Sharpe {np.sqrt(252) * net.mean() / net.std():.3f}")
