"""Buy the day after a fall of 2%, and sell after the next rise."""

from common import COST, load_bars

bars = load_bars()
cash, shares = 10_000, 0
for i in range(1, len(bars) - 1):
    move = bars["close"].iloc[i] / bars["close"].iloc[i - 1] - 1
    if not shares and move < -0.02:
        shares = cash * (1 - COST) / bars["low"].iloc[i + 1]
        cash = 0
    elif shares and move > 0:
        cash = shares * bars["open"].iloc[i + 1] * (1 - COST)
        shares = 0
print(f"Final equity: {cash + shares * bars['close'].iloc[-1]:,.0f}")
