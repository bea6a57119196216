"""Is holding the small-cap fund from each close to the next open worth its costs?"""

import numpy as np
import pandas as pd

ROUND_TRIP = 0.0001  # both orders rest in the auctions
CRITICAL_T = 2.0


def overnight_returns(path):
    bars = pd.read_csv(path, index_col="date", parse_dates=True)
    return (bars["open"] / bars["close"].shift(1) - 1 - ROUND_TRIP).dropna()


def t_statistic(sample):
    return sample.mean() / sample.std() * np.sqrt(len(sample))


def study(nights):
    quarter_ends = pd.date_range("2014-12-31", "2025-12-31", freq="QE")
    end = quarter_ends[-1]
    return nights.loc[:end]


def main():
    sample = study(overnight_returns("data/iwm.csv"))
    t = t_statistic(sample)
    print(f"{len(sample)} nights, mean {sample.mean() * 1e4:.2f} bp, t = {t:.2f}")
    print("The premium is real" if t > CRITICAL_T else "No evidence of a premium")


if __name__ == "__main__":
    main()
