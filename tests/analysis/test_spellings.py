"""Timing and fills in many spellings. Each case is a flaw and its nearest repair."""

import pytest

from tests.analysis.support import BARS, CLOSE, TRADE, assert_told_apart

TIMING = {
    "a day's leaders that earn that day": (
        "same-bar-return",
        """
close = yf.download(["A", "B", "C"])["Close"]
ret, strength, earned = close.pct_change(), close.pct_change(20)<<|.shift(1)>>, []
for day in close.index:
    earned.append(ret.loc[day, strength.loc[day].nlargest(2).index].mean())
print((1 + pd.Series(earned)).prod())
""",
    ),
    "names that are sorted by a day's close and bought at its open": (
        "signal-after-fill",
        """
tables, cash = {name: yf.download(name) for name in ("A", "B", "C")}, 1000.0
for i in range(21, len(tables["A"])):
    moves = {n: t["Close"].iloc[i<<| - 1>>] / t["Close"].iloc[i - 20] for n, t in tables.items()}
    for name in sorted(moves, key=moves.get)[:2]:
        bar = tables[name].iloc[i]
        cash += 100 * (bar["Close"] / bar["Open"] - 1)
""",
    ),
    "a list that becomes a table's one column": (
        "same-bar-return",
        CLOSE
        + """
sides = [int(close[i] > close[i - 1]) for i in range(len(close))]
held = pd.DataFrame(sides).rename(columns={0: "side"}).set_index(bars.index)
print((pd.concat([close, held], axis=1).side<<|.shift(1)>> * ret).sum())
""",
    ),
    "a column that is named by a setting": (
        "lead: same-bar-return",
        """
def run(pair, other: str):
    close = yf.download(["A", "B"])["Close"]
    signal = close[pair.asset_a] > close[other]
    return (1 + signal<<|.shift(1)>> * close[other].pct_change()).prod()
""",
    ),
    "a day's range against its opening range": (
        "unclosed-bar",
        CLOSE
        + """
highs = bars["high"]<<|.where(bars.index.hour < 10)>>
signal = close > highs.groupby(bars.index.date).transform("max")
"""
        + TRADE,
    ),
    "a session's range against its opening range": (
        "unclosed-bar",
        CLOSE
        + """
highs = bars.between_time("09:30", "<<16|10>>:00")["high"].resample("D").max()
signal = close > highs.reindex(close.index, method="ffill")
"""
        + TRADE,
    ),
    "the range of the rows before some hour": (
        "unclosed-bar",
        CLOSE
        + """
part = bars[(bars.index.hour >= 9) & (bars.index.hour < <<17|10>>)]
signal = close > part["high"].resample("D").max().reindex(close.index, method="ffill")
"""
        + TRADE,
    ),
    "an Ichimoku cloud's lagging span": (
        "future-shift",
        CLOSE
        + """
from technical.indicators import ichimoku
signal = ichimoku(bars)["<<chikou_span|tenkan_sen>>"] > close
"""
        + TRADE,
    ),
    "a loader that fills one price of many instruments backwards": (
        "lead: backward-fill",
        """
def load(tickers):
    return yf.download(tickers)["Close"].<<b|f>>fill()
""",
    ),
    "chained assignment": (
        "same-bar-return",
        CLOSE
        + """
bars["side"] = 0
bars["side"][close > close.rolling(20).mean()] = 1
print((bars["side"]<<|.shift(1)>> * ret).sum())
""",
    ),
    "columns of a table that starts empty": (
        "future-shift",
        CLOSE
        + """
table = pd.DataFrame()
table["gap"] = close.shift(<<-3|3>>) - close
signal = table["gap"] > 0
"""
        + TRADE,
    ),
    "a dict keyed by date": (
        "future-row",
        CLOSE
        + """
sides = {}
for i in range(5, len(close) - 5):
    sides[close.index[i]] = close.iloc[i <<+|->> 5] > close.iloc[i]
signal = pd.Series(sides)
"""
        + TRADE,
    ),
    "a lead for each step of a range": (
        "future-shift",
        CLOSE + "signal = sum(ret.shift(<<-|>>k) for k in range(1, 30)) > 0" + TRADE,
    ),
    "weights that learn from a label before it is known": (
        "future-shift",
        CLOSE
        + """
X = np.column_stack([close.diff(5), close.diff(20)])
ahead, weights, side = (close.shift(-10) - close).to_numpy(), np.zeros(2), np.zeros(len(close))
for t in range(30, len(close) - 10):
    weights = weights + np.sign(ahead[t - <<1|10>>]) / 100
    side[t] = np.sign(np.abs(X[t]) - weights)
signal = pd.Series(side)
"""
        + TRADE,
    ),
    "a cosine transform": (
        "two-sided-filter",
        CLOSE
        + """
from scipy import fft
level = <<fft.idct(fft.dct(close))|close.ewm(span=9).mean()>>
signal = close < level
"""
        + TRADE,
    ),
    "a table that is known to be in order, reversed": (
        "reversed-order",
        """
bars = <<yf.download("SPY")|pd.read_csv("newest_first.csv")>>.iloc[::-1]
ret = bars["Close"].pct_change()
signal = bars["Close"] > bars["Close"].rolling(20).mean()
"""
        + TRADE,
    ),
    "an observation that is pieced together": (
        "future-row",
        """
import gymnasium
class Market(gymnasium.Env):
    def __init__(self, bars):
        self.close, self.at = bars["close"].to_numpy(), 0
    def step(self, action):
        reward = action * self.close[self.at]
        self.at += 1
        seen = np.insert(self.close[: self.at + <<2|1>>].max(), 0, action)
        return seen, reward, False, False, {}
""",
    ),
    "instruments that are ranked on the bar that they earn": (
        "same-bar-return",
        """
ret = pd.read_csv("panel.csv", index_col="date", parse_dates=True).pct_change()
level, earned = (1 + ret).cumprod(), []
for i in range(60, len(ret) - 1):
    leaders = (level.iloc[i] / level.iloc[i - 60]).sort_values().index[-4:]
    earned.append(ret.iloc[i<<| + 1>>][leaders].mean())
print((1 + pd.Series(earned)).prod())
""",
    ),
    "coarse bars that are loaded apart": (
        "unclosed-bar",
        """
fine = pd.read_csv("btc_15m.csv", index_col="date", parse_dates=True)["close"]
coarse = pd.read_csv("btc_4h.csv", index_col="date", parse_dates=True)["close"]
rising = (coarse > coarse.rolling(50).mean())<<|.shift(1)>>
ret, signal = fine.pct_change(), rising.reindex(fine.index, method="ffill")
"""
        + TRADE,
    ),
}

FILLS = {
    "levels that a position holds": (
        "target-before-stop",
        """
def outcome(position, bar):
<<|    if bar["low"] <= position.stop_loss: return min(position.stop_loss, bar["open"])>>
    if bar["high"] >= position.take_profit:
        return position.take_profit
    if bar["low"] <= position.stop_loss:
        return min(position.stop_loss, bar["open"])
def replay(position, bars, profits):
    for _, bar in bars.iterrows():
        price = outcome(position, bar)
        if price:
            profits.append((price - position.entry_price) * position.side)
    print(sum(profits))
""",
    ),
    "a cost on a position less its own past": (
        "netted-costs",
        CLOSE
        + """
held = (close > close.rolling(20).mean()).astype(int).shift(1)
print((held * ret - 0.001 * <<|abs>>(held - held.shift(1))).sum())
""",
    ),
    "all in and all out": (
        "same-close-fill",
        BARS
        + """
cash, shares = 1000.0, 0
for i in range(1, len(bars) - 1):
    price = bars[<<"close"].iloc[i|"open"].iloc[i + 1>>]
    if not shares and bars["close"].iloc[i] > bars["close"].iloc[i - 1]:
        shares = cash / price
        cash = 0
""",
    ),
    "a calendar gathered from several tables": (
        "same-close-fill",
        """
def run(strategy, tables):
    days = set()
    for table in tables.values():
        days.update(table.index)
    cash, waiting = 1e6, []
    for day in sorted(days):
        bar = tables["SPY"].loc[day]
        <<waiting = strategy.on_bar(bar)|>>
        for order in waiting:
            price = bar[<<"close"|"open">>]
            cash -= order.size * (price + price * 5 / 10_000)
        <<|waiting = strategy.on_bar(bar)>>
    return cash
""",
    ),
}


TWINS = TIMING | FILLS


@pytest.mark.parametrize("name", TWINS)
def test_only_the_flawed_twin_fails(name):
    assert_told_apart(*TWINS[name])
