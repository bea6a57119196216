"""Buy yesterday's two weakest sectors and short the two strongest."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Settings:
    names: int
    commission_bps: float
    slippage_bps: float


def target_weights(returns, names):
    weakest = returns.rank(axis=1) <= names
    strongest = returns.rank(axis=1, ascending=False) <= names
    return (weakest.astype(float) - strongest.astype(float)) / (2 * names)


def backtest(closes, settings):
    returns = closes.pct_change()
    held = target_weights(returns, settings.names).shift(1).fillna(0.0)
    turnover = held.diff().abs().sum(axis=1)
    costs = turnover * (settings.commission_bps + settings.slippage_bps) / 10_000
    return (held * returns).sum(axis=1) - costs, turnover


if __name__ == "__main__":
    closes = pd.read_csv("data/sector_closes.csv", index_col="date", parse_dates=True)
    settings = Settings(names=2, commission_bps=0.0, slippage_bps=0.0)
    net, turnover = backtest(closes, settings)
    print(f"Daily turnover {turnover.mean():.0%}")
    print(f"Sharpe         {np.sqrt(252) * net.mean() / net.std():.3f}")
