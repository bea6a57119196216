"""Hold equities while the manufacturing survey improves, and bonds otherwise."""

import pandas as pd
from macro import load_survey, on_calendar

COST = 4 / 10_000

closes = pd.read_csv("data/asset_closes.csv", index_col="date", parse_dates=True)
returns = closes[["SPY", "TLT"]].pct_change()

pmi = on_calendar(load_survey("data/pmi.csv"), closes.index)
change = pmi.diff(42)

targets = pd.DataFrame({"SPY": change > 0, "TLT": change <= 0}).astype(float)
# One session to read the release and one to trade.
held = targets.shift(2).fillna(0.0)

net = (held * returns).sum(axis=1) - COST * held.diff().abs().sum(axis=1)
print(f"Sharpe {net.mean() / net.std() * 252**0.5:.3f}")
print(f"Growth of $1: {(1 + net).prod():.3f}")
