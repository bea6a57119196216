"""Hold the four coins with the best 30-day return, rebalanced on Sundays."""

import pandas as pd
from feeds import load_closes

TAKER_FEE = 0.0010
SLIPPAGE = 0.0015

closes = load_closes("data/coins", until=pd.Timestamp("2025-12-31"))
returns = closes.pct_change()

momentum = closes / closes.shift(30) - 1
winners = momentum.rank(axis=1, ascending=False) <= 4
targets = (winners / 4)[closes.index.day_of_week == 6]
held = targets.reindex(closes.index).ffill().shift(1).fillna(0.0)

costs = held.diff().abs().sum(axis=1) * (TAKER_FEE + SLIPPAGE)
net = (held * returns).sum(axis=1) - costs
print(f"Sharpe {net.mean() / net.std() * 365**0.5:.3f}")
print(f"Worst day {net.min():.2%}")
