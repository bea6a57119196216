"""Correct code, of the kinds that fill real projects, which looks like a flaw in some way."""

import pytest

from tests.analysis.support import BARS, CLOSE, TRADE, errors

SOUND = {
    "Wilder's smoothing of gains": CLOSE
    + """
step = np.diff(close.to_numpy(), prepend=0)
gain = np.where(step > 0, step, 0)
smooth = np.zeros(len(close))
for i in range(14, len(close)):
    smooth[i] = (smooth[i - 1] * 13 + gain[i]) / 14
""",
    "a risk-free rate of zero": CLOSE
    + """
def sharpe(pnl, risk_free=0.0):
    excess = pnl - ((1 + risk_free) ** (1 / 252) - 1)
    return excess.mean() / excess.std()
print(sharpe((close > close.shift(9)).shift(1) * ret))
""",
    "windows whose length comes from a settings file": CLOSE
    + """
import yaml
length = yaml.safe_load(open("settings.yaml"))["length"]
values, windows, labels = close.to_numpy(), [], []
for i in range(len(values) - length):
    windows.append(values[i : i + length])
    labels.append(values[i + length])
Ridge().fit(np.array(windows), np.array(labels))
""",
    "ranks within the quarters of a quarterly panel": """
banks = pd.read_csv("banks.csv", parse_dates=["quarter"])
place = banks["book_value"].groupby(banks["quarter"]).rank()
print((1 + banks[place <= 5].groupby("quarter")["next_return"].mean()).prod())
""",
    "a first observation that is scaled by itself": BARS
    + """
class Market:
    def __init__(self):
        self.close, self.at = bars["close"].to_numpy(), 10
    def observe(self):
        return np.diff(self.close[self.at - 10 : self.at + 1])
    def step(self, side):
        self.at += 1
        return side * (self.close[self.at] / self.close[self.at - 1] - 1)
market, total = Market(), 0
seen = market.observe()
while market.at < len(bars) - 1:
    total += market.step(np.sign(seen.mean() / seen.std()))
    seen = market.observe()
""",
    "pending orders, and positions that are valued at their entry": BARS
    + """
cash, held, pending = 1e5, {}, []
for day, bar in bars.iterrows():
    for order in pending:
        worth = 0
        for position in held.values():
            worth += position["shares"] * position["entry"]
        cash -= 10 * bar["open"]
        held[order] = {"shares": 10, "entry": bar["open"]}
    pending = ["SPY"] if bar["close"] > bar["open"] else []
""",
    "an average of gains whose list starts with padding": CLOSE
    + """
values, strength = close.tolist(), [50.0]
for before, now in zip(values, values[1:]):
    strength.append(100 if now > before else 0)
signal = pd.Series(strength, index=close.index) > 50
"""
    + TRADE,
    "an oscillator in an array as long as the prices": BARS
    + """
close, opens = bars["close"].to_numpy(), bars["open"].to_numpy()
step, strength, results = np.diff(close), np.full(len(close), np.nan), []
for i in range(14, len(step)):
    strength[i + 1] = step[i] * 100
for i in np.where((strength < 30) & (bars["volume"].to_numpy() > 1e6))[0]:
    entry = opens[i + 1]
    results.append(close[i + 5] / entry - 1)
""",
    "a target that is a multiple of the distance to the stop": BARS
    + """
results = []
for i in range(1, len(bars) - 9):
    if bars["close"].iloc[i] > bars["close"].iloc[i - 1]:
        stop, entry = bars["low"].iloc[i], bars["open"].iloc[i + 1]
        target, leave = entry + (entry - stop) * 2, bars["close"].iloc[i + 9]
        if bars["open"].iloc[i + 9] >= target:
            leave = target
        results.append(leave / entry - 1)
""",
    "drawdowns from a running peak": CLOSE
    + """
peak, drawdowns = close.iloc[0], []
for value in close:
    if value > peak:
        peak = value
    drawdowns.append((value - peak) / peak)
""",
    "totals of a list of finished trades": """
def late_exits(trades):
    lost = 0.0
    for i in range(len(trades)):
        if trades[i]["pnl"] < -5:
            lost -= trades[i]["pnl"] * 0.5
    return lost
""",
    "equity that is valued afresh at each close": BARS
    + """
cash, shares, curve = 1e4, 0, []
for bar in bars.itertuples():
    equity = cash
    if bar.close > bar.open:
        equity += shares * 10 * bar.close
    curve.append(equity)
""",
    "directional movement": BARS
    + """
high, low, rises = bars["high"].to_numpy(), bars["low"].to_numpy(), np.zeros(len(bars))
for i in range(1, len(bars)):
    up, down = high[i] - high[i - 1], low[i - 1] - low[i]
    if up > down:
        rises[i] = up
print(rises.cumsum() / rises.max())
""",
    "the gap of each signal's own bar, kept as a statistic": BARS
    + """
busy = bars["volume"] > 1e6
bars["gap"] = np.where(busy, bars["open"] / bars["close"].shift(1) - 1, 0)
""",
    "features that are dropped for missing values": """
table = pd.read_csv("features.csv", index_col="date", parse_dates=True).dropna(axis=1)
ret, signal = table["daily_return"], table["momentum"] > 0
"""
    + TRADE,
    "a few days around a scheduled event": CLOSE
    + """
signal = (close > close.shift(20)).astype(int)
vote = pd.Timestamp("2024-11-05")
signal[(close.index >= vote - pd.Timedelta(days=1)) & (close.index <= vote)] = 0
"""
    + TRADE,
    "stops tested first, for longs and for shorts": BARS
    + """
side, total = 0, 0.0
for bar in bars.itertuples():
    leave = None
    if side == 0:
        side, entry = bar.side, bar.open
        stop, target = entry - side, entry + side
    elif side > 0:
        if bar.low <= stop:
            leave = min(stop, bar.open)
        elif bar.high >= target:
            leave = target
    else:
        if bar.high >= stop:
            leave = max(stop, bar.open)
        elif bar.low <= target:
            leave = target
    if leave is not None:
        total += leave - entry if side > 0 else entry - leave
        side = 0
""",
    "windows of the training rows, scaled by those rows": CLOSE
    + """
cut = int(len(close) * 0.8)
train = StandardScaler().fit_transform(bars[["close"]][:cut])
starts = range(len(train) - 61)
windows, labels = np.array([train[i : i + 60] for i in starts]), [train[i + 60] for i in starts]
print(Ridge().fit(windows, np.array(labels)).predict(windows))
""",
    "directional movement of whole columns": BARS
    + """
up, down = bars["high"].diff(), -bars["low"].diff()
print(np.where((up > down) & (up > 0), up, 0.0)[-14:].sum())
""",
    "directional movement of series that have no names": """
def movement(high, low):
    up, down = high.diff(), -low.diff()
    rises = np.where((up > down) & (up > 0), up, 0.0)
    return rises[-14:].sum()
""",
    "an average of gains that is divided in place": CLOSE
    + """
step, average = np.diff(close.to_numpy()), 0.0
for i in range(len(step)):
    if step[i] > 0:
        average += step[i]
    average /= 14
""",
    "gaps between bars, in a list": BARS
    + """
high, low, gaps = bars["high"].to_numpy(), bars["low"].to_numpy(), []
for i in range(1, len(bars) - 1):
    if high[i - 1] < low[i + 1]:
        bottom, top = high[i - 1], low[i + 1]
        gaps.append({"bar": i + 1, "size": (top - bottom) / bottom})
""",
    "an opening range": BARS
    + """
import datetime
total = 0.0
for _, day in bars.groupby(bars.index.date):
    top = day["high"][day.index.time < datetime.time(10)].max()
    for i in range(6, len(day) - 9):
        if day["close"].iloc[i] > top:
            total += day["close"].iloc[i + 9] / day["open"].iloc[i + 1] - 1
""",
    "the members of each year": """
MEMBERS = {"2019": ["AAA", "BBB"], "2020": ["BBB", "CCC"]}
ret = pd.read_csv("panel.csv", index_col="date", parse_dates=True).pct_change()
wealth = 1.0
for day in ret.index:
    wealth *= 1 + ret.loc[day, MEMBERS[str(day.year)]].mean()
""",
    "a tax on purchases alone": CLOSE
    + """
held = (close > close.rolling(20).mean()).astype(int).shift(1)
print((held * ret - np.maximum(held.diff(), 0) * 0.005).sum())
""",
    "an oscillator whose signals are then compounded": CLOSE
    + """
step = close.diff()
strength = step.where(step > 0, 0).rolling(14).mean() / step.abs().rolling(14).mean()
wealth = 1.0
for i in range(20, len(close)):
    wealth *= 1 + (strength.iloc[i - 1] < 0.3) * ret.iloc[i]
""",
    "the mean of several models' forecasts": CLOSE
    + """
forecasts = np.array([close.pct_change(n).to_numpy() for n in (5, 20, 60)])
signal = pd.Series(forecasts.mean(axis=0) > 0)
"""
    + TRADE,
    "returns that are weighted into a feature": CLOSE
    + 'bars["heavy"] = ret * (1e6 / bars["volume"]).clip(0.5, 2)',
    "the first bar of the latest window": CLOSE
    + """
recent = close.iloc[-500:]
ret, signal = recent.pct_change(), recent > recent.iloc[0]
"""
    + TRADE,
    "a gap that is allowed for by a price with no name": """
def run(bars, firsts, stop):
    cash = 0.0
    for i in range(len(bars)):
        if bars["low"].iloc[i] <= stop:
            cash += 10 * min(firsts.iloc[i], stop)
    return cash
""",
    "prices whose date column is named as a fiscal one": """
rows = pd.read_csv("daily.csv")
close = rows.pivot(index="datadate", columns="tic", values="adj_close")
ret, signal = close.pct_change(), close > close.shift(20)
"""
    + TRADE,
    "a permutation test": CLOSE
    + """
def mean_return(lag):
    return ((close > close.shift(lag)).shift(1) * ret).mean()
for lag in (10, 20):
    null = np.array([mean_return(k) for k in range(30, 90)])
    print(np.mean(null >= mean_return(lag)))
""",
    "each window scaled by its own values": CLOSE
    + """
windows = np.array([close.values[i : i + 20] for i in range(len(close) - 21)])
scaled = StandardScaler().fit_transform(windows.T).T
cut = len(scaled) // 2
Ridge().fit(scaled[:cut], ret.values[21:][:cut])
""",
    "prices that an engine's strategy notes down": """
import backtrader as bt
class Logged(bt.Strategy):
    def __init__(self):
        self.profits, self.entry = [], 0
    def next(self):
        close = self.data.close
        if not self.position and close[0] > close[-5]:
            self.buy()
            self.entry = close[0]
        elif self.position and close[0] < close[-5]:
            self.close()
            self.profits.append(close[0] / self.entry - 1)
    def stop(self):
        print(sum(self.profits))
""",
    "a stop that is hit on the bar of its entry, and allows for a gap": BARS
    + """
opens, lows, growth, entry = bars["open"].to_numpy(), bars["low"].to_numpy(), 1.0, None
for i in range(9, len(bars)):
    if entry is None and bars["close"].iloc[i - 1] > bars["close"].iloc[i - 9]:
        entry = opens[i]
        stop = 0.95 * entry
    if entry and lows[i] <= stop:
        growth *= (opens[i] if opens[i] < stop else stop) / entry
        entry = None
""",
    "one live order at the latest price": """
def trade(broker, ticker):
    close = yf.download(ticker, period="5d")["Close"]
    broker.submit_order(size=broker.cash_by_day(close) / close.iloc[-1])
""",
    "a reply from a server that lists the newest row first": """
import requests
reply = requests.get("http://127.0.0.1/bars").json()
close = pd.DataFrame(reply["values"]).iloc[::-1]["close"]
ret, signal = close.pct_change(), close > close.rolling(9).mean()
"""
    + TRADE,
}


@pytest.mark.parametrize("name", SOUND)
def test_a_lookalike_passes(name):
    assert errors(SOUND[name]) == set()
