"""Buy when the price is unusually low, and sell short when it is unusually high."""

import pandas as pd
from indicators import zscore

COST = 0.0005

close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
stretch = zscore(close)
position = -stretch.clip(-1, 1).shift(1)
pnl = position * close.pct_change() - position.diff().abs() * COST
print(f"Sharpe ratio: {pnl.mean() / pnl.std() * 252**0.5:.2f}")
