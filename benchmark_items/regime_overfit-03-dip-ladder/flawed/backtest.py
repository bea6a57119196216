"""Add to the S&P 500 fund as it falls from its recent high. Prices cover 2014 to 2025."""

import argparse

import numpy as np
import pandas as pd


def parse_args():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prices", default="data/spy.csv")
    parser.add_argument("--start", default="2020-03-24")
    parser.add_argument("--end", default="2021-12-31")
    parser.add_argument("--step", type=float, default=0.01)
    parser.add_argument("--cost-bps", type=float, default=2.0)
    return parser.parse_args()


def ladder(close, step, rungs=4):
    fall = 1 - close / close.rolling(20).max()
    return np.floor(fall / step).clip(upper=rungs).fillna(0.0) / rungs


def main():
    args = parse_args()
    close = pd.read_csv(args.prices, index_col="date", parse_dates=True)["close"]
    held = ladder(close, args.step).shift(1)
    net = held * close.pct_change() - held.diff().abs() * args.cost_bps / 1e4
    net = net.loc[args.start : args.end].dropna()

    print(f"Expected annual return {252 * net.mean():.2%}")
    print(f"Expected Sharpe        {np.sqrt(252) * net.mean() / net.std():.3f}")


if __name__ == "__main__":
    main()
