"""Weekly long-short reversal in single stocks."""

import numpy as np
import pandas as pd

COMMISSION = 0.0002
HALF_SPREAD = 0.0006
BORROW = 0.01 / 52


def weights(returns):
    score = -returns.sub(returns.mean(axis=1), axis=0)
    return score.div(score.abs().sum(axis=1), axis=0).fillna(0.0)


def ledger(returns):
    held = weights(returns).shift(1).fillna(0.0)
    traded = held.diff().abs().sum(axis=1)
    book = pd.DataFrame({"trading": (held * returns).sum(axis=1)})
    book["commission"] = traded * COMMISSION
    book["spread"] = traded * HALF_SPREAD
    book["borrow"] = held.clip(upper=0).abs().sum(axis=1) * BORROW
    book["charges"] = book["commission"] + book["spread"] + book["borrow"]
    book["equity"] = (1 + book["trading"]).cumprod()
    return book


def tear_sheet(equity):
    weekly = equity.pct_change().dropna()
    print(f"CAGR         {equity.iloc[-1] ** (52 / len(weekly)) - 1:.2%}")
    print(f"Sharpe       {np.sqrt(52) * weekly.mean() / weekly.std():.3f}")
    print(f"Max drawdown {(equity / equity.cummax() - 1).min():.2%}")


if __name__ == "__main__":
    # Every stock listed at the time; a final close is what its holders were paid.
    closes = pd.read_csv("data/stock_closes.csv", index_col="date", parse_dates=True)
    tear_sheet(ledger(closes.resample("W-FRI").last().pct_change())["equity"])
