"""Channel breakout on crude oil, long or short one contract."""

import pandas as pd

CHANNEL = 40
MULTIPLIER = 1_000
SLIPPAGE = 0.02  # dollars a barrel
FEE = 2.50  # dollars a contract


def simulate(bars):
    opens, highs, lows, closes = (bars[c].to_numpy() for c in ("open", "high", "low", "close"))
    cash, position, marks = 0.0, 0, []
    for i in range(CHANNEL + 1, len(bars)):
        upper = highs[i - CHANNEL - 1 : i - 1].max()
        lower = lows[i - CHANNEL - 1 : i - 1].min()
        last = closes[i]

        wanted = position
        if last > upper:
            wanted = 1
        elif last < lower:
            wanted = -1

        order = wanted - position
        if order:
            price = opens[i] + (SLIPPAGE if order > 0 else -SLIPPAGE)
            cash -= order * price * MULTIPLIER + abs(order) * FEE
            position = wanted
        marks.append(cash + position * closes[i] * MULTIPLIER)
    return pd.Series(marks, index=bars.index[CHANNEL + 1 :])


if __name__ == "__main__":
    crude = pd.read_csv("data/crude.csv", index_col="date", parse_dates=True)
    account = simulate(crude)
    daily = account.diff().dropna()
    print(f"Net P&L ${account.iloc[-1]:,.0f}")
    print(f"Sharpe  {daily.mean() / daily.std() * 252**0.5:.3f}")
