"""Twice-levered Nasdaq-100 exposure with a switch to cash."""

import numpy as np
import pandas as pd

LEVERAGE = 2.0
FINANCING = 0.035 / 252
COST = 0.0002


def stand_aside(close):
    out = pd.Series(False, index=close.index)
    volatility = close.pct_change().rolling(20).std() * np.sqrt(252)
    out.loc[volatility > 0.30] = True
    return out


def simulate(close):
    exposure = pd.Series(LEVERAGE, index=close.index).mask(stand_aside(close), 0.0)
    held = exposure.shift(1).fillna(0.0)
    costs = COST * held.diff().abs() + FINANCING * (held - 1).clip(lower=0)
    return (held * close.pct_change() - costs).dropna()


def summarise(net):
    wealth = (1 + net).cumprod()
    print(f"Sharpe       {np.sqrt(252) * net.mean() / net.std():.3f}")
    print(f"Max drawdown {(wealth / wealth.cummax() - 1).min():.2%}")
    print(((1 + net).groupby(net.index.year).prod() - 1).round(3).to_string())


if __name__ == "__main__":
    qqq = pd.read_csv("data/qqq.csv", index_col="date", parse_dates=True)
    summarise(simulate(qqq["close"]))
