"""Small backtests on seeded prices. `{...}` marks what a leak and its honest twin differ in."""

import numpy as np
import pandas as pd

HEAD = """\
import numpy as np

table = np.genfromtxt("prices.csv", delimiter=",", skip_header=1)
opens, highs, lows, closes = table[:, 1:5].T
moves = closes[1:] / closes[:-1] - 1


def show(name, returns):
    print(name, "Sharpe", round(returns.mean() / returns.std() * 252**0.5, 2))


"""
FIRST_LINE = HEAD.count("\n") + 1

MOMENTUM = (
    HEAD
    + """\
rising = closes[10:] > closes[:-10]
position = rising[{bars}]
strategy = position * moves[10:]
show("strategy", strategy)
show("market", moves)
"""
)
LEAKY, HONEST = MOMENTUM.format(bars="1:"), MOMENTUM.format(bars=":-1")
PANDAS = """\
import pandas as pd

close = pd.read_csv("prices.csv", index_col=0, parse_dates=True)["Close"]
rising = (close > close.rolling(10).mean()).astype(int)
position = {position}
strategy = position * close.pct_change()
print(f"Sharpe {{strategy.mean() / strategy.std() * 252**0.5:.2f}}")
"""


def sharpe(returns):
    return f"{returns.mean() / returns.std() * 252**0.5:.2f}"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def bars(count=400, seed=0):
    rng = np.random.default_rng(seed)
    gaps, days, up, down = rng.normal(0, [[0.004], [0.012], [0.004], [0.004]], (4, count))
    closes = 100 * np.exp((gaps + days).cumsum())
    opens = closes / np.exp(days)
    columns = {
        "Open": opens,
        "High": np.maximum(opens, closes) * (1 + abs(up)),
        "Low": np.minimum(opens, closes) * (1 - abs(down)),
        "Close": closes,
        "Volume": rng.integers(1000, 9000, count),
    }
    return pd.DataFrame(columns, pd.bdate_range("2020-01-01", periods=count, name="Date")).round(4)
