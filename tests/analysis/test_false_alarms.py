"""Sound or immaterial code that resembles a flaw. In each case, the first twin is that flaw."""

import pytest

from tests.analysis.support import (
    BARS,
    CLOSE,
    TRADE,
    audit,
    error_rules,
    errors,
    findings,
    flawed,
    repaired,
    with_imports,
)

SHARPE = (
    CLOSE
    + """
from scipy.stats import norm
def sharpe(close, window):
    pnl = (close > close.rolling(window).mean()).shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()
WINDOWS = range(10, 200, 5)
"""
)
SEARCH = SHARPE + "scores = {w: sharpe(close, w) for w in WINDOWS}\nbest = max(scores.values())\n"
UNIVERSE = """
weights = (prices.pct_change(250).rank(axis=1) <= 10) / 10
print((1 + (weights.shift(1) * prices.pct_change()).sum(axis=1)).prod())
"""
PRICES = 'prices = pd.read_csv("closes.csv", index_col="date", parse_dates=True)\n'
LOOP = CLOSE + "average = close.rolling(20).mean()\ncash = 1e4\nfor i in range(20, len(bars)):\n"

# The flaw is an error, and its lookalike is still worth a warning.
DEMOTED = {
    "a universe that passes through unknown code": (
        "complete-histories",
        PRICES + "prices = <<|vendor.repair>>(prices.dropna(axis=1))" + UNIVERSE,
    ),
    "a warm-up that is filled backwards": (
        "backward-fill",
        CLOSE + "signal = (100 - <<bars['survey']|ret.rolling(14).std()>>).bfill() > 50" + TRADE,
    ),
    "a warm-up that is filled with a statistic": (
        "whole-sample-statistic",
        CLOSE + "signal = <<bars['survey']|ret.rolling(20).std()>>.fillna(ret.std()) < 1" + TRADE,
    ),
    "a lot that the highest price allows": (
        "whole-sample-statistic",
        CLOSE + "lot = 5000 / <<ret.std()|close.max()>>\nsignal = (ret > 0) * lot" + TRADE,
    ),
    "a total that may be one date's": (
        "whole-sample-statistic",
        CLOSE + "signal = bars['weight'] > bars['weight'].<<mean|sum>>() * 0.1" + TRADE,
    ),
    "a result in each regime": (
        "same-bar-return",
        CLOSE
        + "bear = close < close.rolling(200).mean()\n"
        + "print((1 + <<ret * bear|ret[bear]>>).prod())",
    ),
    "a fill that needs volume": (
        "signal-after-fill",
        LOOP
        + "    if bars['<<close|volume>>'].iloc[i] > average.iloc[i - 1]:\n"
        + "        cash -= 10 * bars['open'].iloc[i] * 1.001",
    ),
    "a fill that is worked out from the whole bar": (
        "signal-after-fill",
        LOOP
        + """
    bar = bars.iloc[i]
    if bar["close"] > <<bar["open"]|(bar["open"] + bar["low"]) / 2>>:
        cash -= 10 * bar["open"] * 1.001
""",
    ),
    "an entry's price that an exit reads back": (
        "signal-after-fill",
        LOOP
        + """
    entry = bars["open"].iloc[i] * 1.001
    <<pass|cash -= 10 * entry>>
    if close.iloc[i] < average.iloc[i]:
        cost = entry * 1.0005
        cash *= close.iloc[i] / cost
""",
    ),
    "a window at the end of data that a caller may cut": (
        "whole-sample-statistic",
        BARS
        + """
def run(bars):
    signal = bars["close"] < bars["close"].<<|iloc[-60:].>>mean()
    pnl = signal.shift(1) * bars["close"].pct_change()
    return pnl.mean() / pnl.std()
""",
    ),
    "rows that are counted in many ways": (
        "whole-sample-statistic",
        CLOSE
        + """
def run(close, a, b, c, d, e):
    level = close.mean()<<| + close[a+1] + close[b+1] + close[c+1] + close[d+1] + close[e+1]>>
    pnl = (close < level).shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()
""",
    ),
    "a rolling test of a year at a time": (
        "future-row",
        LOOP
        + """
    if close.iloc[i : i + <<5|252>>].mean() > close.iloc[i]:
        cash -= 10 * close.iloc[i] * 1.001
""",
    ),
    "days that are joined to another table": (
        "unclosed-bar",
        CLOSE
        + 'ticks = pd.read_csv("ticks.csv", index_col="time", parse_dates=True)\n'
        + "daily = <<close|ticks['close']>>.resample('1D').last()\n"
        + "signal = daily.reindex(close.index, method='ffill') > close"
        + TRADE,
    ),
    "a table of the best": (
        "in-sample-winner",
        SHARPE
        + "table = pd.DataFrame([{'w': w, 'sharpe': sharpe(close, w)} for w in WINDOWS])\n"
        + "top = table.sort_values('sharpe', ascending=False).head(5)\nprint(top<<.iloc[0]|>>)",
    ),
    "a permutation test of the winner": (
        "in-sample-winner",
        SEARCH
        + "print(best)\nfor _ in range(500):\n    print(<<ret.std()|np.random.permutation(ret)>>)",
    ),
    "a solver for a level of risk": (
        "stop-at-threshold",
        CLOSE
        + """
for window in range(5, 200):
    pnl = (close > close.rolling(window).mean()).shift(1) * ret
    if <<pnl.mean() / pnl.std() > 0.1|pnl.std() < 0.01>>:
        break
""",
    ),
    "an order's offset of zero": (
        "zero-costs",
        LOOP.replace("cash =", "RATE = 0.0\ncash =")
        + """
    price = bars["open"].iloc[i] * (1 + RATE)
    if <<close.iloc[i - 1] > average.iloc[i - 1]|bars["low"].iloc[i] < price>>:
        cash -= 10 * price
""",
    ),
    "gaps in a pair": (
        "complete-histories",
        "prices = yf.download(['KO', 'PEP'<<, 'GE', 'F'|>>])['Close'].dropna(axis=1)" + UNIVERSE,
    ),
    "an exchange's list of all its markets": (
        "current-members",
        "import binance\nnames = list(binance.Client().<<get_all_tickers|get_exchange_info>>())\n"
        + "prices = yf.download(names)['Close']"
        + UNIVERSE,
    ),
    "closing out, where a caller may cut the data": (
        "last-row",
        BARS
        + """
def run(bars):
    signal = bars["close"] < bars["close"].iloc[-1]
    pnl = signal.shift(1) * bars["close"].pct_change()
    return pnl.mean() / pnl.std()
<<print(run(bars))|>>
""",
    ),
}

# The flaw is an error, and its lookalike is not reported under that rule.
CLEARED = {
    "a count of the trials in a probability": (
        "in-sample-winner",
        SEARCH + "print(best, norm.sf(best * len(close) ** 0.5<<| - np.log(len(WINDOWS))>>))",
    ),
    "an expected maximum": (
        "in-sample-winner",
        SEARCH + "print(best, norm.cdf(best - norm.ppf(<<0.975|1 - 1 / len(WINDOWS)>>)))",
    ),
    "a Bonferroni correction": (
        "in-sample-winner",
        SEARCH + "print(best, norm.sf(best) * <<2|len(WINDOWS)>>)",
    ),
    "a haircut by hand": (
        "in-sample-winner",
        SEARCH + "print(best, best - (2 * <<0.5|np.log(len(scores))>> / len(close)) ** 0.5)",
    ),
    "p-values that are corrected by hand": (
        "significance-filter",
        CLOSE
        + """
tests = {n: ttest_1samp((close > close.shift(n)).shift(1) * ret, 0).pvalue for n in range(5, 99)}
p = pd.Series(tests)
print(p[p<<| * len(tests)>> < 0.05])
""",
    ),
    "instruments whose prices move at all": (
        "chosen-on-reported-rows",
        PRICES
        + "risk = prices.pct_change().var()\nprices = prices[risk[risk > <<0.01|0>>].index]"
        + UNIVERSE,
    ),
    "more lags than are unrolled": (
        "same-bar-return",
        BARS
        + """
bars["returns"], columns = bars["close"].pct_change(), []
for lag in range(<<0|1>>, 9):
    bars[f"lag_{lag}"] = bars["returns"].shift(lag)
    columns.append(f"lag_{lag}")
print((1 + np.sign(bars[columns].sum(axis=1)) * bars["returns"]).prod())
""",
    ),
    "a table that may have been made from one series": (
        "extreme-fill",
        BARS
        + """
def coerce(data):
    if isinstance(data, pd.Series):
        return pd.DataFrame({"close": data, "low": data})
    return data
table, cash = coerce(bars[["close", "low"]]), 1e4
for i in range(20, len(table)):
    if table["close"].iloc[i - 1] > table["close"].iloc[i - 2]:
        cash -= 10 * table["<<low|close>>"].iloc[i]
""",
    ),
    "a date that is given": (
        "last-row",
        CLOSE
        + """
def rising(close, day=None):
    known = close.loc[:day] if day else close
    return known.iloc[-1] > known.iloc[-20]
equity = 1.0
for day in close.index:
    equity *= 1 + rising(close<<|, day>>) * ret.shift(-1).loc[day]
""",
    ),
}

# These have no flawed twin.
SOUND = {
    "the largest difference between two implementations": SHARPE
    + """
old = np.array([sharpe(close, w) for w in WINDOWS])
new = np.array([sharpe(close.astype("float32"), w) for w in WINDOWS])
print(np.abs(old - new).max())
""",
    "a count of the variants that beat a benchmark": SHARPE
    + """
table = pd.DataFrame([{"window": w, "sharpe": sharpe(close, w)} for w in WINDOWS])
for benchmark in (20, 200):
    table["beats"] = table["sharpe"] > sharpe(close, benchmark)
    print(table["beats"].sum())
""",
    "a running true range": LOOP
    + """
    if close.iloc[i] > average.iloc[i]:
        cash += bars["high"].iloc[i] - bars["low"].iloc[i]
""",
    "a total of stored profits": BARS
    + """
won = 0
for row in bars.itertuples():
    if row.pnl > 0:
        won += row.pnl
print(won)
""",
    "two exits, each with its own trigger": LOOP
    + """
    bar, price = bars.iloc[i], None
    if bar["open"] < average.iloc[i - 1]:
        price = bar["open"]
    elif bar["close"] < average.iloc[i]:
        price = bar["close"]
    if price is not None:
        cash += 10 * price * 0.999
""",
    "a statistic of finished backtests": CLOSE
    + """
results = pd.DataFrame({n: (close > close.shift(n)).shift(1) * ret for n in (5, 20, 60)})
print(((results - results.mean()) / results.std()).corr(), results.cumsum().iloc[-1].median())
""",
    "the best day of each try": SHARPE
    + """
def summary(window):
    pnl = (close > close.rolling(window).mean()).shift(1) * ret
    return pd.Series([pnl.loc["2019"].sum(), pnl.loc["2020"].sum()]).max()
for window in WINDOWS:
    print(summary(window))
""",
    "a weight that looks like a profit": CLOSE
    + """
weight = (bars["leg"] > bars["leg"].shift(1)) * bars["leg"] / 2
print((1 + weight.shift(1) * ret).prod())
""",
    "weights that are lined up with the next returns": PRICES
    + """
returns, equity = prices.pct_change(), 1.0
for i in range(20, len(returns) - 1):
    weights, ahead = (returns.iloc[i] > 0) / 10, returns.iloc[i + 1]
    both = weights.index.intersection(ahead.index)
    equity *= 1 + (weights[both] * ahead[both]).sum()
""",
    "stepwise regression": CLOSE
    + """
features = bars[["a", "b", "c"]]
while True:
    p = sm.OLS(ret, features).fit().pvalues
    if p.max() < 0.05:
        break
    features = features.drop(columns=p.idxmax())
""",
    "a residual of one factor on another": CLOSE
    + """
score = (bars["volume"] > bars["volume"].shift(1)) * 1.0
beta = np.dot(ret, score) / np.dot(ret, ret)
print((score - beta * ret).mean())
""",
}


@pytest.mark.parametrize(("rule", "twins"), DEMOTED.values(), ids=DEMOTED)
def test_what_may_be_harmless_is_a_warning(rule, twins):
    assert rule in errors(flawed(twins))
    found = findings(repaired(twins))
    assert error_rules(found) == set()
    assert rule in {finding.rule for finding in found}


@pytest.mark.parametrize(("rule", "twins"), CLEARED.values(), ids=CLEARED)
def test_a_lookalike_is_cleared(rule, twins):
    assert rule in errors(flawed(twins))
    found = findings(repaired(twins))
    assert error_rules(found) == set()
    assert rule not in {finding.rule for finding in found}


@pytest.mark.parametrize("code", SOUND.values(), ids=SOUND)
def test_sound_code_is_not_blocked(code):
    assert errors(code) == set()


@pytest.mark.parametrize(
    ("data", "blocked"),
    [("pd.read_csv('p.csv')['close']", True), ("pd.Series(np.random.randn(99)).cumsum()", False)],
)
def test_a_unit_test_is_blocked_only_on_real_data(data, blocked):
    code = f"""
    def test_profit():
        close = {data}
        pnl = (close < close.mean()).shift(1) * close.pct_change()
        sharpe = pnl.mean() / pnl.std()
        assert sharpe > 0
    """
    found = audit({"test_profit.py": with_imports(code)})
    assert "whole-sample-statistic" in {finding.rule for finding in found}
    assert bool(error_rules(found)) is blocked


def test_the_last_row_in_a_simulator_is_a_warning():
    """Its rows may be a buffer or a lookup by date, which the analyzer takes for the whole."""
    body = """
    if close.iloc[-1] > average.iloc[i - 1]:
        cash -= 10 * bars["open"].iloc[i]
"""
    found = findings(LOOP + body)
    assert "last-row" in {finding.rule for finding in found} - error_rules(found)


BY_BLOCK = """
import numpy as np
import pandas as pd

close = pd.read_csv("prices.csv")["close"]
X, daily = close.pct_change(5).values[{warm_up}:], close.pct_change().values[{warm_up}:]
forecast = np.zeros(len(X))
for start in range(250, len(X), 10):
    forecast[start : start + 10] = X[start : start + 10] * 2
print((np.sign(forecast)[{held}] * daily[1:]).sum())
"""


@pytest.mark.parametrize("warm_up", ["", "40"])
@pytest.mark.parametrize(("held", "errors"), [(":-1", 0), ("1:", 1)])
def test_blocks_that_are_stored_in_place_keep_their_rows(warm_up, held, errors):
    found = findings(BY_BLOCK.format(warm_up=warm_up, held=held))
    assert sum(each.severity == "error" for each in found) == errors
