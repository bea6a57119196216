"""Arithmetic that has the shape of a trade or a search, and is only a figure or an indicator."""

import pytest

from tests.analysis.support import BARS, CLOSE, TRADE, errors

FIGURES = {
    "the cost of walking an order book": """
def cost_of(order_book, amount):
    total = 0
    for offer in order_book["asks"]:
        if amount < offer[1]:
            total += amount * offer[0]
    return total
""",
    "an exponential average of a list": """
def average(values, weight=0.1):
    level, levels = 0.0, []
    for i in range(1, len(values)):
        if values[i] > values[i - 1]:
            level = values[i] * weight + level * (1 - weight)
        levels.append(level)
    return levels
""",
    "a drawdown from an array of peaks": """
def drawdowns(equity):
    peaks, falls = np.zeros(len(equity)), np.zeros(len(equity))
    for i in range(1, len(equity)):
        if equity[i] > peaks[i - 1]:
            peaks[i] = equity[i]
        else:
            peaks[i] = peaks[i - 1]
        peak = peaks[i]
        falls[i] = equity[i] / peak - 1
    return falls
""",
    "the returns of the days below an average": CLOSE
    + """
level = pd.read_csv("index.csv")["close"]
print(ret.where(level < level.rolling(200).mean()).std())
""",
    "a downside deviation about a target": CLOSE
    + """
TARGET = 0.02
print(ret.mean() / (ret[ret < TARGET] - TARGET).std())
""",
    "the worst result of a sweep": CLOSE
    + """
results = [((close > close.shift(lag)).shift(1) * ret).sum() for lag in range(5, 50)]
print(min(results), np.array(results).min())
""",
    "short gaps filled forwards, and then backwards": CLOSE
    + """
rate = pd.read_csv("rates.csv")["rate"].ffill(limit=5).bfill(limit=5)
signal = rate < rate.rolling(20).mean()
"""
    + TRADE,
    "the best of several years' summaries": CLOSE
    + """
def summary(year):
    return {"year": year, "gain": ((ret > 0).shift(1) * ret).where(vendor.within(year)).sum()}
print(max([summary(2018), summary(2019), summary(2020)], key=lambda row: row["gain"]))
""",
    "a test for NaN": BARS
    + """
cash = 1000.0
for i in range(len(bars)):
    price = bars["close"].iloc[i]
    if price == price:
        cash -= 10 * price
""",
    "a solver whose tolerance is a setting": CLOSE
    + """
def settle(tolerance):
    before = 0.0
    for lag in range(5, 100):
        level = ((close > close.shift(lag)).shift(1) * ret).mean()
        if abs(level - before) < tolerance:
            break
        before = level
""",
    "a position that is closed when the bars run out": BARS
    + """
cash, entry = 1000.0, None
for i in range(20, len(bars)):
    price = bars["close"].iloc[i]
    if entry is None and bars["close"].iloc[i - 1] > bars["close"].iloc[i - 20]:
        entry = bars["open"].iloc[i]
if entry is not None and bars["close"].iloc[-1] > entry:
    cash += 10 * price
""",
    "pages of bars": """
def pages(fetch, limit):
    for attempt in range(50):
        batch = pd.DataFrame(fetch())
        dearest_lot = (batch["close"] * 1000).max()
        if dearest_lot <= limit:
            break
""",
    "pages that are read until one has enough turnover": """
def first_busy_page(fetch):
    for page in range(50):
        turnover = 0
        for row in fetch(page):
            turnover += row["close"] * row["amount"]
        if turnover > 1e6:
            break
""",
    "the high before the open": BARS
    + """
ceiling = bars.between_time("08:30", "09:29")["high"].max()
cash = 1000.0
for i in range(len(bars) - 1):
    if bars["close"].iloc[i] > ceiling:
        cash -= 10 * bars["open"].iloc[i + 1]
""",
    "the age of a cache": """
import os, time
def load(path):
    if os.path.exists(path) and time.time() - os.path.getmtime(path) < 3600:
        return pd.read_csv(path)
    return yf.download("SPY")
close, cash = load("prices.csv")["close"].to_numpy(), 1000.0
for i in range(0, len(close), 21):
    cash -= 10 * close[i]
""",
    "the lesser of two series, as the rows of a table": CLOSE
    + """
signal = close > pd.DataFrame([bars["open"], bars["low"].shift(1)]).min()
"""
    + TRADE,
}


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_passes(name):
    assert errors(FIGURES[name]) == set()


def test_cash_that_a_signal_moved_is_a_result():
    search = """
for lag in range(5, 99):
    cash = 1000.0
    for i in range(99, len(bars) - 1):
        if bars["close"].iloc[i] > bars["close"].iloc[i - lag]:
            cash -= 10 * bars["open"].iloc[i + 1]
    if cash > 2000:
        break
"""
    assert errors(BARS + search) == {"stop-at-threshold"}
