from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass
class TargetedTrend:
    """Long above the moving average, scaled to a constant volatility."""

    average: int = 150
    vol_span: int = 10
    target_vol: float = 0.12
    max_leverage: float = 2.0
    cost_bps: float = 2.5

    def direction(self, close):
        return (close > close.rolling(self.average).mean()).astype(float)

    def leverage(self, returns):
        realised = returns.ewm(span=self.vol_span, min_periods=20).std() * np.sqrt(252)
        return (self.target_vol / realised).clip(upper=self.max_leverage)

    def run(self, close):
        returns = close.pct_change()
        exposure = (self.direction(close) * self.leverage(returns)).shift(1)
        costs = exposure.diff().abs() * self.cost_bps / 1e4
        return (exposure * returns - costs).iloc[self.average :]


def describe(net):
    wealth = (1 + net).cumprod()
    return {
        "sharpe": round(float(net.mean() / net.std() * np.sqrt(252)), 3),
        "volatility": round(float(net.std() * np.sqrt(252)), 4),
        "drawdown": round(float((wealth / wealth.cummax() - 1).min()), 4),
    }


if __name__ == "__main__":
    qqq = pd.read_csv("data/qqq.csv", index_col="date", parse_dates=True)
    print(describe(TargetedTrend().run(qqq["close"])))
