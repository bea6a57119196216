import numpy as np
import pandas as pd


class MinimumVariance:
    """Long-only sector weights from recent volatilities and slower-moving correlations."""

    def __init__(self, returns, vol_days=63, history_days=504, shrinkage=0.2):
        self.returns = returns
        self.vol_days = vol_days
        self.history_days = history_days
        self.shrinkage = shrinkage

    def covariance(self, day):
        history = self.returns.loc[:day].tail(self.history_days)
        vols = history.tail(self.vol_days).std().to_numpy()
        correlation = self.returns.corr().to_numpy()
        shrunk = (1 - self.shrinkage) * correlation + self.shrinkage * np.eye(len(vols))
        return shrunk * np.outer(vols, vols)

    def weights(self, day):
        covariance = self.covariance(day)
        raw = np.linalg.solve(covariance, np.ones(len(covariance))).clip(min=0)
        return raw / raw.sum()

    def run(self, cost=0.0004):
        days = self.returns.index[self.history_days :: 21]
        targets = pd.DataFrame([self.weights(day) for day in days], days, self.returns.columns)
        held = targets.reindex(self.returns.index).ffill().shift(1).fillna(0.0)
        net = (held * self.returns).sum(axis=1) - cost * held.diff().abs().sum(axis=1)
        return net.iloc[self.history_days + 1 :]


if __name__ == "__main__":
    closes = pd.read_csv("data/sector_closes.csv", index_col="date", parse_dates=True)
    net = MinimumVariance(closes.pct_change().iloc[1:]).run()
    print(f"Volatility {net.std() * np.sqrt(252):.3%}")
    print(f"Sharpe     {net.mean() / net.std() * np.sqrt(252):.3f}")
