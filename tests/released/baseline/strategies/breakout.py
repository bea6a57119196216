"""Buy a close above the last 20 highs, and sell a close below the last 10 lows."""

import pandas as pd

FEE = 0.001


class Breakout:
    def __init__(self, cash):
        self.cash = cash
        self.shares = 0

    def buy(self, price):
        self.shares = self.cash * (1 - FEE) / price
        self.cash = 0

    def sell(self, price):
        self.cash = self.shares * price * (1 - FEE)
        self.shares = 0

    def run(self, bars):
        for i in range(20, len(bars) - 1):
            close = bars["close"].iloc[i]
            fill = bars["close"].iloc[i]
            if not self.shares and close > bars["high"].iloc[i - 20 : i].max():
                self.buy(fill)
            elif self.shares and close < bars["low"].iloc[i - 10 : i].min():
                self.sell(fill)
        return self.cash + self.shares * bars["close"].iloc[-1]


bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
print(f"Final equity: {Breakout(10_000).run(bars):,.0f}")
