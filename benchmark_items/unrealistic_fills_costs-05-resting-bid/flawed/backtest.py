"""Rest a bid under the market each morning and sell any fill in the closing auction."""

import numpy as np
import pandas as pd

OFFSET = 0.5  # average true ranges below the previous close
TICK = 0.01
COMMISSION = 0.0001
AUCTION_SLIPPAGE = 0.0002

bars = pd.read_csv("data/qqq.csv", index_col="date", parse_dates=True)
previous = bars["close"].shift(1)

true_range = np.maximum(bars["high"], previous) - np.minimum(bars["low"], previous)
atr = true_range.rolling(14).mean().shift(1)
limit = (previous - OFFSET * atr).round(2)

# Ask for a tick beyond the limit, since a touch may not reach our place in the queue.
filled = bars["high"] >= limit + TICK
entry = np.minimum(limit, bars["open"])
proceeds = bars["close"] * (1 - AUCTION_SLIPPAGE)

trade = proceeds / entry - 1 - 2 * COMMISSION
daily = trade.where(filled, 0.0)[limit.notna()]

print(f"Fills         {int(filled.sum())}")
print(f"Average trade {trade[filled].mean() * 1e4:.2f} bp")
print(f"Sharpe        {np.sqrt(252) * daily.mean() / daily.std():.3f}")
