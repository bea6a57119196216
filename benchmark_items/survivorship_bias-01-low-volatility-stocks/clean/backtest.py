"""Own the ten calmest stocks, rebalanced monthly."""

import numpy as np
import pandas as pd

NAMES = 10
COST_BPS = 12

# Total-return closes. A stock's final close is what its holders were paid.
closes = pd.read_csv("data/stock_closes.csv", index_col="date", parse_dates=True)
daily = closes.pct_change()

listed = closes.notna()
volatility = daily.rolling(126).std()
eligible = volatility.notna() & listed

month_ends = closes.groupby(closes.index.to_period("M")).tail(1).index
ranks = volatility.where(eligible).loc[month_ends].rank(axis=1, method="first")
targets = (ranks <= NAMES) / NAMES

held = targets.reindex(closes.index).ffill().shift(1).fillna(0.0)
turnover = held.diff().abs().sum(axis=1)
net = (held * daily).sum(axis=1) - turnover * COST_BPS / 10_000
net = net.iloc[126:]

print(f"Annual return {252 * net.mean():.2%}")
print(f"Annual risk   {np.sqrt(252) * net.std():.2%}")
print(f"Sharpe        {np.sqrt(252) * net.mean() / net.std():.3f}")
