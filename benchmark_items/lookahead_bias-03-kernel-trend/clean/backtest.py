"""Trade gold in the direction of a smoothed log price."""

import numpy as np
import pandas as pd

TAPS = 21
ONE_WAY_COST = 0.0003


def smooth(values, taps):
    kernel = np.hanning(taps + 2)[1:-1]
    kernel /= kernel.sum()
    return np.convolve(values, kernel, mode="full")[: len(values)]


def positions(close):
    level = smooth(np.log(close / close[0]), TAPS)
    slope = np.diff(level, prepend=level[0])
    side = np.sign(slope)
    side[:TAPS] = 0.0  # the kernel is still filling
    return side


def net_returns(close, side):
    moves = close[1:] / close[:-1] - 1
    held = side[:-1]
    trades = np.abs(np.diff(held, prepend=0.0))
    return held * moves - trades * ONE_WAY_COST


def main():
    close = pd.read_csv("data/gld.csv")["close"].to_numpy()
    net = net_returns(close, positions(close))
    print(f"Annual return {252 * net.mean():.2%}")
    print(f"Sharpe        {np.sqrt(252) * net.mean() / net.std():.3f}")


if __name__ == "__main__":
    main()
