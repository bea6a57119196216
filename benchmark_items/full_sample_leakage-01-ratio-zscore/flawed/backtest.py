"""Mean reversion in the ratio of the Nasdaq-100 fund to the S&P 500 fund."""

import numpy as np
import pandas as pd

ENTRY = 1.0
WARM_UP = 252
COST_PER_LEG = 0.0002
DAILY_BORROW = 0.005 / 252

closes = pd.read_csv("data/asset_closes.csv", index_col="date", parse_dates=True)
ratio = np.log(closes["QQQ"] / closes["SPY"])

z = (ratio - ratio.mean()) / ratio.std()

side = pd.Series(0.0, index=ratio.index)
side[z > ENTRY] = -1.0
side[z < -ENTRY] = 1.0
side.iloc[:WARM_UP] = 0.0
held = side.shift(1).fillna(0.0)

spread_return = closes["QQQ"].pct_change() - closes["SPY"].pct_change()
costs = 2 * COST_PER_LEG * held.diff().abs() + DAILY_BORROW * held.abs()
net = (held * spread_return - costs).iloc[WARM_UP:]

print(f"Days invested {int(held.abs().sum())}")
print(f"Total return  {(1 + net).prod() - 1:.2%}")
print(f"Sharpe        {np.sqrt(252) * net.mean() / net.std():.3f}")
