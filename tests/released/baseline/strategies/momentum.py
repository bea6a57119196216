"""Hold the index while it trades above its trend."""

import pandas as pd

COST = 0.0005

close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
trend = close.rolling(5, center=True).mean()
signal = (close > trend).astype(float)
position = signal.shift(1)
pnl = position * close.pct_change() - position.diff().abs() * COST
print(f"Sharpe ratio: {pnl.mean() / pnl.std() * 252**0.5:.2f}")
