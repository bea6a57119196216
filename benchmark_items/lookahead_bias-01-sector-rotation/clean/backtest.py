"""Weekly rotation into the three strongest US equity sectors."""

import numpy as np
import pandas as pd

WINDOW = 63
TOP = 3
COMMISSION_BPS = 1.0
HALF_SPREAD_BPS = 2.0

closes = pd.read_csv("data/sector_closes.csv", index_col="date", parse_dates=True).sort_index()
returns = closes.pct_change()

strength = closes / closes.shift(WINDOW) - 1
leaders = strength.rank(axis=1, ascending=False) <= TOP

# Trade on Fridays and carry the book through the week.
fridays = closes.index.day_of_week == 4
targets = (leaders / TOP).loc[fridays].reindex(closes.index).ffill().fillna(0.0)
held = targets.shift(1).fillna(0.0)

turnover = held.diff().abs().sum(axis=1)
costs = turnover * (COMMISSION_BPS + HALF_SPREAD_BPS) / 10_000
net = (held * returns).sum(axis=1) - costs

equity = (1 + net).cumprod()
print(f"Sharpe        {np.sqrt(252) * net.mean() / net.std():.3f}")
print(f"Max drawdown  {(equity / equity.cummax() - 1).min():.2%}")
print(f"Turnover/year {252 * turnover.mean():.1f}")
