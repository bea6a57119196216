"""Volatility-scaled trend following in copper."""

import pandas as pd
from forecasts import AVERAGE, combined

RISK_TARGET = 0.15
COST = 0.0003
WARM_UP = 256

close = pd.read_csv("data/copper.csv", index_col="date", parse_dates=True)["close"]
returns = close.pct_change()
annual_vol = returns.ewm(span=36, min_periods=36).std() * 16

exposure = combined(close) / AVERAGE * RISK_TARGET / annual_vol
held = exposure.shift(1)
net = (held * returns - COST * held.diff().abs()).iloc[WARM_UP:]

print(f"Return {256 * net.mean():.2%}, risk {16 * net.std():.2%}")
print(f"Sharpe {16 * net.mean() / net.std():.3f}")
