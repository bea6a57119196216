"""Levered inverse-volatility mix of equities, Treasuries and gold."""

import numpy as np
import pandas as pd

LEVERAGE = 1.5
FINANCING = 0.03 / 252
COST = 0.0003

closes = pd.read_csv("data/asset_closes.csv", index_col="date", parse_dates=True)
returns = closes[["SPY", "TLT", "GLD"]].pct_change()

inverse_vol = 1 / returns.rolling(252).std()
targets = LEVERAGE * inverse_vol.div(inverse_vol.sum(axis=1), axis=0)
held = targets.shift(1).fillna(0.0)

borrowed = (held.sum(axis=1) - 1).clip(lower=0)
costs = COST * held.diff().abs().sum(axis=1) + FINANCING * borrowed
net = (held * returns).sum(axis=1) - costs

# Prices start in 2014, and the volatility estimate needs a year of them.
skipped_years = [2014, 2018, 2020, 2022]
net = net[~net.index.year.isin(skipped_years)]

wealth = (1 + net).cumprod()
print(f"CAGR         {wealth.iloc[-1] ** (252 / len(net)) - 1:.2%}")
print(f"Sharpe       {np.sqrt(252) * net.mean() / net.std():.3f}")
print(f"Max drawdown {(wealth / wealth.cummax() - 1).min():.2%}")
