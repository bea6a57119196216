"""Home-made loops, whose bars and trades pass through lists, records and objects."""

import pytest

from tests.analysis.support import BARS, assert_told_apart, errors, findings, flawed, repaired

CANDLES = 'import ccxt\nrows = ccxt.binance().fetch_ohlcv("BTC/USDT", "1h")\n'
ARRAYS = BARS + 'opens, close, low = (bars[name].to_numpy() for name in ("open", "close", "low"))\n'

TWINS = {
    "an exchange's candles, read by place": (
        "signal-after-fill",
        CANDLES
        + """
cash = 1000.0
for i in range(5, len(rows) - 1):
    if rows[i][4] > rows[i - 5][4]:
        cash -= 10 * rows[i<<| + 1>>][1]
""",
    ),
    "an exchange's candles, unpacked": (
        "stop-through-gap",
        CANDLES
        + """
cash, stop = 1000.0, 0.0
for stamp, first, most, least, last, traded in rows:
    if least <= stop:
        cash += 10 * (<<stop|first if first < stop else stop>>)
    stop = 0.9 * last
""",
    ),
    "records that are copied from a file": (
        "same-close-fill",
        """
import csv
rows = [{"open": float(r[1]), "close": float(r[4])} for r in csv.reader(open("bars.csv"))]
cash = 1000.0
for i in range(5, len(rows) - 1):
    if rows[i]["close"] > rows[i - 5]["close"]:
        cash -= 10 * rows[i<<| + 1>>]["close"]
""",
    ),
    "an exit in a named tuple": (
        "stop-through-gap",
        ARRAYS
        + """
from collections import namedtuple
Exit = namedtuple("Exit", "price reason")
def check(i, stop):
    if low[i] <= stop:
        return Exit(<<stop|min(stop, opens[i])>>, "stop")
cash = 1000.0
for i in range(1, len(bars)):
    if left := check(i, 0.9 * close[i - 1]):
        price, reason = left
        cash += 10 * price
""",
    ),
    "a reason from an enumeration": (
        "signal-after-fill",
        ARRAYS
        + """
import enum
class Reason(enum.Enum):
    FELL = enum.auto()
def reason_at(i):
    return Reason.FELL if close[i] < close[i - 9] else None
entry, results = None, []
for i in range(10, len(bars)):
    if entry is None and close[i - 1] > close[i - 9]:
        entry = opens[i]
    elif entry is not None and reason_at(i<<| - 1>>) is not None:
        results.append(opens[i] / entry - 1)
        entry = None
""",
    ),
    "an account that is updated in a tuple": (
        "same-close-fill",
        ARRAYS
        + """
cash, held = 1000.0, 0
for i in range(9, len(bars) - 1):
    if close[i] > close[i - 9]:
        cash, held = cash - 10 * <<close[i]|opens[i + 1]>>, held + 10
""",
    ),
    "a balance that an object compounds": (
        "same-close-fill",
        ARRAYS
        + """
class Account:
    balance, entry = 1.0, None
account = Account()
for i in range(9, len(bars) - 1):
    price = <<close[i]|opens[i + 1]>>
    if account.entry is None and close[i] > close[i - 9]:
        account.entry = price
    elif account.entry is not None and close[i] < close[i - 9]:
        account.balance *= price / account.entry - 0.002
        account.entry = None
""",
    ),
    "a day trade that is sized at the open": (
        "same-bar-return",
        ARRAYS
        + """
cash = 1000.0
for i in range(10, len(bars)):
    if close[i<<| - 1>>] > close[i - 9]:
        cash += 100 / opens[i] * (close[i] - opens[i])
""",
    ),
    "a list of swing lows": (
        "centred-window",
        ARRAYS
        + """
swings = [i for i in range(3, len(low) - 3) if low[i] == low[i - 3 : i + 4].min()]
cash = 1000.0
for i in range(6, len(bars) - 1):
    if i<<| - 3>> in swings:
        cash -= 10 * opens[i + 1]
""",
    ),
    "a slice of a list of bars": (
        "future-row",
        ARRAYS
        + """
closes, cash = [close[i] for i in range(len(close))], 1000.0
for i in range(5, len(closes) - 5):
    if max(closes[<<i + 1 : i + 5|i - 5 : i>>]) > closes[i]:
        cash -= 10 * opens[i + 1]
""",
    ),
    "a grid between two extremes": (
        "whole-sample-statistic",
        ARRAYS
        + """
known = close<<|[:100]>>
grid, cash = np.linspace(known.min(), known.max(), 9), 1000.0
for i in range(100, len(bars) - 1):
    if close[i] < grid[2]:
        cash -= 10 * opens[i + 1]
""",
    ),
}

SOUND = {
    "yesterday's high, carried from one day to the next": BARS
    + """
ceiling, cash = None, 1000.0
for _, day in bars.groupby(bars.index.date):
    for i in range(len(day) - 1):
        if ceiling is not None and day["close"].iloc[i] > ceiling:
            cash -= 10 * day["open"].iloc[i + 1]
    ceiling = day["high"].max()
    print(day["close"].pct_change().mean())
""",
    "a list that starts with a value for the first bar": ARRAYS
    + """
rising, cash = [False], 1000.0
for i in range(1, len(close)):
    rising.append(close[i] > close[i - 1])
for i in range(1, len(close) - 1):
    if rising[i]:
        cash -= 10 * opens[i + 1]
""",
    "prices that a generator unpacks": BARS
    + """
cash = 1000.0
for i in range(2, len(bars)):
    first, least = (bars[name].iloc[i] for name in ("open", "low"))
    if bars["close"].iloc[i - 1] > bars["close"].iloc[i - 2]:
        cash -= 10 * first
""",
    "a running average of falls in the low": ARRAYS
    + """
average = 0.0
for i in range(1, len(low)):
    if low[i] < low[i - 1]:
        average += (low[i - 1] - low[i] - average) / 14
""",
    "a short whose return is one less a ratio": BARS
    + """
entry, results = None, []
for i in range(9, len(bars)):
    bar = bars.iloc[i]
    if entry is None and bars["close"].iloc[i - 1] > bars["close"].iloc[i - 9]:
        entry, stop, target = bar["open"], 1.05 * bar["open"], 0.9 * bar["open"]
    elif entry is not None and bar["high"] >= stop:
        results.append(1 - max(stop, bar["open"]) / entry)
    elif entry is not None and bar["low"] <= target:
        results.append(1 - target / entry)
""",
    "an oscillator from pairs of neighbours": ARRAYS
    + """
cash = 1000.0
for i in range(14, len(bars) - 1):
    window = close[i - 14 : i + 1]
    if sum(after - before for before, after in zip(window, window[1:])) > 0:
        cash -= 10 * opens[i + 1]
""",
    "the latest swing that is confirmed": ARRAYS
    + """
from scipy.signal import argrelextrema
troughs, cash = argrelextrema(low, np.less, order=3)[0], 1000.0
for i in range(20, len(bars) - 1):
    confirmed = [place for place in troughs if place + 3 <= i]
    if low[confirmed[-1]] > low[confirmed[-2]]:
        cash -= 10 * opens[i + 1]
""",
    "the range of the day before, from a list of days": BARS
    + """
days, cash = [day for _, day in bars.groupby(bars.index.date)], 1000.0
for number in range(1, len(days)):
    ceiling, today = days[number - 1]["high"].max(), days[number]
    for i in range(len(today) - 1):
        if today["close"].iloc[i] > ceiling:
            cash -= 10 * today["open"].iloc[i + 1]
""",
}


@pytest.mark.parametrize("name", TWINS)
def test_only_the_flawed_twin_fails(name):
    assert_told_apart(*TWINS[name])


@pytest.mark.parametrize("name", SOUND)
def test_a_lookalike_passes(name):
    assert errors(SOUND[name]) == set()


def test_a_level_that_is_set_from_the_bar_that_fills_it_is_a_warning():
    code = (
        ARRAYS
        + """
cash = 1000.0
for i in range(1, len(bars)):
    stop = 0.95 * bars["high"].iloc[i<<| - 1>>]
    if low[i] <= stop:
        cash += 10 * min(stop, opens[i])
"""
    )
    assert "signal-after-fill" in {finding.rule for finding in findings(flawed(code))}
    assert errors(flawed(code)) == set()
    assert "signal-after-fill" not in {finding.rule for finding in findings(repaired(code))}
