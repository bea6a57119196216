"""Time the backtest engine without a model, on ten years of daily bars and on ten times as many.

The agent builds the full prompt every day and trades on most days. Exits 1 if a target is missed.
"""

import sys
import time

import numpy as np
import pandas as pd

from fincad.backtest import Decision, Observation, backtest, default_prompt
from fincad.prices import Prices

TEN_YEARS, HISTORY, REPEATS = 2516, 253, 5
MOST_SECONDS, MOST_RATIO = 1.0, 12.0


def invented_prices(days: int) -> Prices:
    rng = np.random.default_rng(0)
    dates = pd.bdate_range("1920-01-01", periods=HISTORY + days + 1)
    close = pd.Series(50 * np.exp(rng.normal(0, 0.01, len(dates)).cumsum()), index=dates)
    return Prices("ACME", close, close.shift().bfill(), close * 0 + 1e7)


def busy_agent(observation: Observation) -> Decision:
    default_prompt(observation)
    return Decision("buy" if observation.seed % 2 else "sell", 100)


def cpu_seconds(prices: Prices) -> float:
    start = time.process_time()
    backtest(prices, busy_agent, prices.close.index[HISTORY], prices.close.index[-1])
    return time.process_time() - start


def main() -> int:
    sizes = [invented_prices(TEN_YEARS), invented_prices(10 * TEN_YEARS)]
    timings = [[cpu_seconds(prices) for prices in sizes] for _ in range(REPEATS)]
    short, long = np.median(timings, axis=0)
    print(f"{TEN_YEARS:>6} bars: {short:.2f} s (target: under {MOST_SECONDS:g} s)")
    print(f"{10 * TEN_YEARS:>6} bars: {long:.2f} s, {long / short:.1f} times as long", end=" ")
    print(f"(target: at most {MOST_RATIO:g})")
    return int(short >= MOST_SECONDS or long / short > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
