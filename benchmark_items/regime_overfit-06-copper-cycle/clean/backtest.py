import numpy as np
import pandas as pd


class Study:
    """Long-only copper: in above the 50-day average, out below it."""

    average = 50
    cost = 0.0004

    def __init__(self, path):
        self.close = pd.read_csv(path, index_col="date", parse_dates=True)["close"]
        self.trend = self.close.rolling(self.average).mean()

    def span(self):
        ready = self.close[self.trend.notna()]
        first = ready.index.min()
        last = ready.index.max()
        return first, last

    def returns(self):
        held = (self.close > self.trend).astype(float).shift(1)
        net = held * self.close.pct_change() - self.cost * held.diff().abs()
        first, last = self.span()
        return net.loc[first:last]

    def report(self):
        net = self.returns()
        wealth = (1 + net).cumprod()
        print(f"Annual return {252 * net.mean():.2%}")
        print(f"Sharpe        {np.sqrt(252) * net.mean() / net.std():.3f}")
        print(f"Max drawdown  {(wealth / wealth.cummax() - 1).min():.2%}")


if __name__ == "__main__":
    Study("data/copper.csv").report()
