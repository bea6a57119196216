"""Do last year's best equity funds keep winning?"""

import pandas as pd

SWITCH_FEE = 0.0025


def load_returns():
    funds = pd.read_csv("data/funds.csv", parse_dates=["closed_on"])
    funds = funds[(funds["category"] == "equity") & funds["closed_on"].isna()]
    # Monthly, after management fees, through each fund's liquidation payment.
    returns = pd.read_csv("data/fund_returns.csv", index_col="date", parse_dates=True)
    return returns[funds["fund"]]


def top_quintile(returns):
    record = (1 + returns).rolling(12).apply(lambda year: year.prod(), raw=True)
    chosen = record.rank(axis=1, pct=True) > 0.8
    return chosen.div(chosen.sum(axis=1), axis=0).fillna(0.0)


def evaluate(returns):
    held = top_quintile(returns).shift(1).fillna(0.0)
    fees = held.diff().abs().sum(axis=1) * SWITCH_FEE
    return ((held * returns).sum(axis=1) - fees).iloc[12:]


if __name__ == "__main__":
    net = evaluate(load_returns())
    print(f"Months  {len(net)}")
    print(f"CAGR    {(1 + net).prod() ** (12 / len(net)) - 1:.2%}")
    print(f"Sharpe  {net.mean() / net.std() * 12**0.5:.3f}")
