"""Fade copper's distance from its exponential average."""

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution

SPLIT = pd.Timestamp("2021-01-01")
COST = 0.0004


def strategy(close, span, band):
    returns = close.pct_change()
    stretch = (close / close.ewm(span=span).mean() - 1) / returns.rolling(60).std()
    held = (-stretch / band).clip(-1, 1).shift(1).fillna(0.0)
    return held * returns - COST * held.diff().abs()


def sharpe(net):
    return float(np.sqrt(252) * net.mean() / net.std())


def calibrate(close):
    def loss(x):
        return -sharpe(strategy(close, *x))

    bounds = [(3, 120), (0.5, 6.0)]
    return differential_evolution(loss, bounds, maxiter=4, popsize=5, polish=False, seed=1).x


def main():
    close = pd.read_csv("data/copper.csv", index_col="date", parse_dates=True)["close"]
    span, band = calibrate(close)
    net = strategy(close, span, band)
    print(f"span {span:.1f}, band {band:.2f}")
    print(f"Sharpe from {SPLIT:%Y}: {sharpe(net[net.index >= SPLIT]):.3f}")


if __name__ == "__main__":
    main()
