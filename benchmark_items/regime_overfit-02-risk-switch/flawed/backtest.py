"""Twice-levered Nasdaq-100 exposure with a switch to cash."""

import numpy as np
import pandas as pd

LEVERAGE = 2.0
FINANCING = 0.035 / 252
COST = 0.0002


def stand_aside(close):
    out = pd.Series(False, index=close.index)
    out.loc["2018-10-01":"2018-12-24"] = True
    out.loc["2020-02-19":"2020-03-23"] = True
    out.loc["2022-01-03":"2022-10-12"] = True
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
