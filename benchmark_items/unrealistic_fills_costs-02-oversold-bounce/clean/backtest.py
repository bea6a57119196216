"""Two-day RSI dip buying in the small-cap fund."""

import pandas as pd

SLIPPAGE = 0.0002
COMMISSION = 0.005  # dollars a share


def rsi(close, length):
    change = close.diff()
    gains = change.clip(lower=0).ewm(alpha=1 / length).mean()
    losses = (-change.clip(upper=0)).ewm(alpha=1 / length).mean()
    return 100 * gains / (gains + losses)


prices = pd.read_csv("data/iwm.csv", parse_dates=["date"])
prices["rsi"] = rsi(prices["close"], 2)
bars = prices.to_dict("records")

cash, shares, round_trips = 100_000.0, 0, 0
for i in range(10, len(bars) - 1):
    bar = bars[i]
    price = bars[i + 1]["open"]
    if shares == 0 and bar["rsi"] < 10:
        shares = int(0.95 * cash / bar["close"])
        cash -= shares * (price * (1 + SLIPPAGE) + COMMISSION)
    elif shares > 0 and bar["rsi"] > 70:
        cash += shares * (price * (1 - SLIPPAGE) - COMMISSION)
        shares = 0
        round_trips += 1

print(f"Round trips  {round_trips}")
print(f"Final equity ${cash + shares * bars[-1]['close']:,.0f}")
