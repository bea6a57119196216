from collections import deque

import pandas as pd


class Broker:
    """Executes market orders against the quote on which they arrive."""

    def __init__(self, fee_per_million=20.0):
        self.fee = fee_per_million / 1e6
        self.cash = 0.0
        self.units = 0

    def market_order(self, units, quote):
        price = quote.bid if units > 0 else quote.ask
        self.cash -= units * price + abs(units) * price * self.fee
        self.units += units

    def value(self, quote):
        return self.cash + self.units * (quote.bid + quote.ask) / 2


class Fade:
    def __init__(self, minutes=30, band=0.0004, size=100_000):
        self.mids = deque(maxlen=minutes)
        self.band, self.size = band, size

    def target(self, quote):
        self.mids.append((quote.bid + quote.ask) / 2)
        stretch = self.mids[-1] - sum(self.mids) / len(self.mids)
        if abs(stretch) < self.band:
            return 0
        return -self.size if stretch > 0 else self.size


def main():
    broker, strategy, pending = Broker(), Fade(), 0
    for quote in pd.read_csv("data/eurusd_quotes.csv").itertuples():
        if pending:
            broker.market_order(pending, quote)
        pending = strategy.target(quote) - broker.units
    print(f"Net P&L ${broker.value(quote):,.2f}")


if __name__ == "__main__":
    main()
