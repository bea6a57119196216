import pandas as pd


class IndexHistory:
    def __init__(self, path):
        self.spells = pd.read_csv(path, parse_dates=["added", "removed"])

    def members(self, day):
        spells = self.spells
        inside = (spells["added"] <= day) & (spells["removed"].isna() | (spells["removed"] > day))
        return spells.loc[inside, "ticker"].tolist()


class MonthlyReversal:
    """Buy last month's weakest index members."""

    def __init__(self, index, start, end, names=8, cost=0.001):
        self.index = index
        self.start, self.end = pd.Timestamp(start), pd.Timestamp(end)
        self.names, self.cost = names, cost

    def weights(self, day, last_month):
        universe = self.index.members(self.end)
        losers = last_month[universe].dropna().nsmallest(self.names)
        return pd.Series(1 / self.names, index=losers.index)

    def run(self, returns):
        returns = returns.loc[self.start : self.end]
        targets = {day: self.weights(day, row) for day, row in returns.iterrows()}
        book = pd.DataFrame(targets).T.reindex(columns=returns.columns).fillna(0.0)
        held = book.shift(1).fillna(0.0)
        return (held * returns).sum(axis=1) - self.cost * held.diff().abs().sum(axis=1)


if __name__ == "__main__":
    # "ret" includes the delisting return in a stock's final month.
    panel = pd.read_csv("data/stocks_monthly.csv", parse_dates=["date"])
    monthly = panel.pivot(index="date", columns="ticker", values="ret")
    strategy = MonthlyReversal(IndexHistory("data/index_members.csv"), "2014-01-01", "2025-12-31")
    net = strategy.run(monthly)
    print(f"Sharpe {net.mean() / net.std() * 12**0.5:.3f}, total {(1 + net).prod() - 1:.1%}")
