"""Day-of-the-week effects, after costs."""

from calendar import day_name
from typing import NamedTuple

import pandas as pd
from scipy.stats import ttest_1samp

MARKETS = ["spy", "qqq", "iwm", "tlt", "gld", "crude", "copper", "eurusd"]
ROUND_TRIP = 0.0002
ALPHA = 0.05


class Result(NamedTuple):
    name: str
    mean: float
    p_value: float


def experiments():
    for market in MARKETS:
        close = pd.read_csv(f"data/{market}.csv", index_col="date", parse_dates=True)["close"]
        returns = close.pct_change().dropna()
        for weekday in range(5):
            trades = returns[returns.index.day_of_week == weekday] - ROUND_TRIP
            test = ttest_1samp(trades, 0.0, alternative="greater")
            yield Result(f"{market} on {day_name[weekday]}", trades.mean(), test.pvalue)


def write_up(results):
    """Print each result, with a Bonferroni adjustment for the number printed."""
    for result in results:
        adjusted = min(1.0, result.p_value * len(results))
        mark = "*" if adjusted < ALPHA else ""
        print(f"{result.name:22} {result.mean * 1e4:6.2f} bp  p = {adjusted:.4f}{mark}")


if __name__ == "__main__":
    write_up(list(experiments()))
