"""Dollar-neutral ten-day reversal."""

import pandas as pd
from accounting import net_returns

# Every stock listed at the time; a final close is what its holders were paid.
closes = pd.read_csv("data/stock_closes.csv", index_col="date", parse_dates=True)
returns = closes.pct_change()

ranks = (-closes.pct_change(10) / returns.rolling(60).std()).rank(axis=1)
centred = ranks.sub(ranks.mean(axis=1), axis=0)
targets = centred.div(centred.abs().sum(axis=1), axis=0).fillna(0.0)

net = net_returns(targets, returns).iloc[61:]
print(f"Annual return {252 * net.mean():.2%}")
print(f"Sharpe        {net.mean() / net.std() * 252**0.5:.3f}")
