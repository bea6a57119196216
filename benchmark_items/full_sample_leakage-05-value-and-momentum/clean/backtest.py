"""Monthly stock selection on value and momentum."""

import pandas as pd

COST = 0.0012


def load(path):
    """All stocks listed in each month, with delisting returns and accounts as published."""
    panel = pd.read_csv(path, parse_dates=["date"]).sort_values(["ticker", "date"])
    panel["momentum"] = panel.groupby("ticker")["close"].pct_change(6)
    return panel.dropna(subset=["momentum"])


def impute(panel, column):
    typical = panel.groupby("date")[column].transform("median")
    return panel[column].fillna(typical)


def standardise(values, dates):
    by_date = values.groupby(dates)
    return ((values - by_date.transform("mean")) / by_date.transform("std")).clip(-3, 3)


def target_weights(panel, names=12):
    value = standardise(impute(panel, "book_to_price"), panel["date"])
    momentum = standardise(panel["momentum"], panel["date"])
    place = (value + momentum).groupby(panel["date"]).rank(ascending=False, method="first")
    picks = panel.assign(weight=(place <= names) / names)
    return picks.pivot(index="date", columns="ticker", values="weight").fillna(0.0)


def main():
    panel = load("data/stocks_monthly.csv")
    returns = panel.pivot(index="date", columns="ticker", values="ret")
    held = target_weights(panel).shift(1).fillna(0.0)
    net = (held * returns).sum(axis=1) - COST * held.diff().abs().sum(axis=1)
    print(f"Annual return {12 * net.mean():.2%}, Sharpe {12**0.5 * net.mean() / net.std():.3f}")


if __name__ == "__main__":
    main()
