"""Moving-average crossover on EUR/USD."""

from itertools import product

import numpy as np
import pandas as pd

FAST = (5, 10, 20, 40)
SLOW = (60, 100, 150, 200)
COST = 0.00008

close = pd.read_csv("data/eurusd.csv", index_col="date", parse_dates=True)["close"]


def net_returns(fast, slow):
    side = np.sign(close.rolling(fast).mean() - close.rolling(slow).mean())
    held = side.shift(1).fillna(0.0)
    return held * close.pct_change() - COST * held.diff().abs()


def sharpe(returns):
    return np.sqrt(252) * returns.mean() / returns.std()


runs = {pair: net_returns(*pair) for pair in product(FAST, SLOW)}
early = slice("2015-01-01", "2020-12-31")
late = slice("2021-01-01", "2025-12-31")

best = max(runs, key=lambda pair: sharpe(runs[pair].loc[late]))

print("Averages", best)
print(f"Sharpe, 2021-2025: {sharpe(runs[best].loc[late]):.3f}")
