"""Each cure's edit, which must also run, and leave the past alone when the future changes."""

import textwrap
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

HEAD = """\
import numpy as np
import pandas as pd
from scipy.signal import butter, filtfilt
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_predict, train_test_split
from sklearn.preprocessing import StandardScaler

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
close = bars["close"]
"""
TRADE = "pnl = signal.astype(float).shift(1) * close.pct_change()\nprint(pnl.sum())"
LABELLED = """\
HORIZON = 10
table = pd.DataFrame({"week": close.pct_change(5), "y": close.shift(-HORIZON) / close - 1}).dropna()
X, y = table[["week"]], table["y"]
"""
PARTS = "X_fit, X_test, y_fit, y_test"
SCORED = "model = Ridge().fit(X_fit, y_fit)\nprint(model.score(X_test, y_test))"
LOOP = """\
opens, closes = bars["open"].to_numpy(), close.to_numpy()
cash, shares = 1000.0, 0
for i in range({first}, len(bars)):
    if shares == 0 and closes[i] > opens[i]:
        shares = 10
        cash -= shares * opens[i] * 1.001
print(cash)"""
COSTS = """\
held = (close > close.rolling(20).mean()).astype(float).shift(1)
gross = held * close.pct_change()
"""

STOPS = """\
long, short, trades = None, None, []
for bar in bars.itertuples():
    if long is None and short is None:
        if bar.close > bar.open:
            long, stop = bar.close, bar.close * 0.98
        else:
            short, stop = bar.close, bar.close * 1.02
    elif long is not None and bar.low <= stop:
        trades.append(stop / long - 1)
        long = None
    elif short is not None and bar.high >= stop:
        trades.append(1 - stop / short)
        short = None
print(sum(trades))"""
PANEL = """\
panel = pd.concat([bars.assign(ticker=name) for name in "AB"]).reset_index()
panel["ret"] = panel.groupby("ticker")["close"].pct_change()
panel["side"] = np.sign(panel["ret"])
pnl = (panel["side"] * panel["ret"]).groupby(panel["date"]).mean()
print(pnl.sum())"""

# The flawed code, and what the repaired code holds.
CURED = {
    "a test is lagged as a test": (
        "up = close > close.rolling(20).mean()\npnl = up * close.pct_change()\nprint(pnl.sum())",
        "pnl = up.shift(1, fill_value=False) * close.pct_change()",
    ),
    "a formula is lagged whole": (
        "pnl = np.sign(close.diff(5)) * close.pct_change()\nprint(pnl.sum())",
        "np.sign(close.diff(5)).shift(1, fill_value=0) *",
    ),
    "an array has no shift": (
        "side = np.where(close > close.rolling(20).mean(), 1, -1)\n"
        "pnl = side * close.pct_change()\nprint(pnl.sum())",
        "np.concatenate([np.zeros_like(side[:1]), side[:-1]]) *",
    ),
    "a lag of nothing is set where it is named": (
        "LAG = 0\nsignal = (close > close.rolling(20).mean()).astype(float)\n"
        "pnl = signal.shift(LAG) * close.pct_change()\nprint(pnl.sum())",
        "LAG = 1\n",
    ),
    "a number on the line is not taken for the lag": (
        "EDGE = 1.0\nsignal = np.sign(close.diff() - EDGE)\n"
        "pnl = signal * close.pct_change()\nprint(pnl.sum())",
        "signal.shift(1, fill_value=0)",
    ),
    "a lead moves back with all that it is compared with": (
        f"signal = close.shift(-3) > close\n{TRADE}",
        "signal = close > close.shift(3)\n",
    ),
    "a lead that is a typing slip": (
        "signal = (close > close.rolling(20).mean()).astype(float).shift(-1)\n"
        "pnl = signal * close.pct_change()\nprint(pnl.sum())",
        ".astype(float).shift(1)\n",
    ),
    "a change over a negative number of bars": (
        f"signal = close.pct_change(periods=-3) < 0\n{TRADE}",
        "pct_change(periods=3)",
    ),
    "a period's total becomes a running one": (
        'weeks = close.groupby(close.index.to_period("W"))\n'
        f'signal = close < weeks.transform("max") * 0.99\n{TRADE}',
        "weeks.cummax() * 0.99",
    ),
    "a loop decides from the bar before": (LOOP.format(first=1), "closes[i - 1] > opens[i - 1]"),
    "a whole condition moves back": (
        LOOP.format(first=2).replace(
            "> opens[i]:", "> opens[i] and closes[i - 1] <= opens[i - 1]:"
        ),
        "closes[i - 1] > opens[i - 1] and closes[i - 2] <= opens[i - 2]:",
    ),
    "a name that a second strategy takes over": (
        "held = np.sign(close.diff())\nprint((held * close.pct_change() - held * 1e-4).sum())\n"
        "held = np.sign(close.diff(9)).shift(1)\npnl = held * close.pct_change()\nprint(pnl.sum())",
        "held = np.sign(close.diff()).shift(1, fill_value=0)\n",
    ),
    "only the late factor is lagged": (
        "side, risk = np.sign(close.diff()).shift(1), close.pct_change().rolling(9).std()\n"
        "held = side / risk\npnl = held * close.pct_change() - held.abs() * 1e-5\nprint(pnl.sum())",
        "held = side / risk.shift(1)\n",
    ),
    "a window that runs past the present": (
        "signal = pd.Series(0.0, index=close.index)\nfor i in range(20, len(close)):\n"
        f"    signal.iloc[i] = float(close.iloc[i - 20 : i + 4].mean() > close.iloc[i])\n{TRADE}",
        "close.iloc[i - 20 : i + 1]",
    ),
    "a centred window in a chain": (
        "trend = (\n    close.rolling(\n        5,  # a week\n        center=True,\n    )\n"
        f"    .mean()\n)\nsignal = close > trend\n{TRADE}",
        "        5,  # a week\n        center=False,\n",
    ),
    "a two-sided filter, with its import": (
        f"b, a = butter(2, 0.1)\nsignal = close > filtfilt(b, a, close)\n{TRADE}",
        "import butter, lfilter\n",
    ),
    "a backward fill": (f'signal = bars["supply"].bfill() > close\n{TRADE}', '"supply"].ffill() >'),
    "an interpolation": (
        f'signal = bars["supply"].interpolate(method="time", limit=9) > close\n{TRADE}',
        ".ffill(limit=9) >",
    ),
    "two statistics on one line": (
        f"signal = (close - close.mean()) / close.std() < 0\n{TRADE}",
        "(close - close.expanding().mean()) / close.expanding().std()",
    ),
    "a statistic that has a name": (
        f"floor = np.percentile(close, 20) * 0.99\nsignal = close < floor\n{TRADE}",
        "floor = close.expanding().quantile(20 / 100) * 0.99",
    ),
    "a scaler is fitted on the training rows": (
        f"{LABELLED}cut = int(len(X) * 0.7)\n"
        "early, y_fit, y_test = X.iloc[: cut - 10], y.iloc[: cut - 10], y.iloc[cut:]\n"
        "scaler = StandardScaler().fit(X)\n"
        f"X_fit, X_test = scaler.transform(early), scaler.transform(X.iloc[cut:])\n{SCORED}",
        "StandardScaler().fit(early)",
    ),
    "a split in order needs a gap too": (
        f"{LABELLED}{PARTS} = train_test_split(X, y, stratify=y > 0)\n{SCORED}",
        "train_test_split(X, y, shuffle=False)\nmodel = Ridge().fit(X_fit[:-HORIZON], y_fit[:-HOR",
    ),
    "a scaler before a split in order": (
        "X, y = close.pct_change(5).fillna(0).to_frame(), close.pct_change().shift(-1).fillna(0)\n"
        "scaled = StandardScaler().fit_transform(X)\n"
        f"{PARTS} = train_test_split(scaled, y, test_size=0.2, shuffle=False)\n{SCORED}",
        "StandardScaler().fit(X.iloc[: int(len(X) * (1 - 0.2))]).transform(X)",
    ),
    "an option that comes in a dict": (
        'window = {"window": 5, "center": True}\n'
        f"signal = close > close.rolling(**window).mean()\n{TRADE}",
        '"center": False}',
    ),
    "a price that is compared with its own lead": (
        f"later = close.shift(-2)\nsignal = later > close\n{TRADE}",
        "later = close.shift(-2)\nsignal = later > close\npnl = signal.astype(float).shift(3) *",
    ),
    "a stacked panel is lagged by instrument": (
        PANEL,
        'panel.groupby("ticker")["side"].shift(1, fill_value=0) * panel["ret"]',
    ),
    "a search is scored on the earlier period": (
        "def earned(n):\n    return np.sign(close.diff(n)).shift(1) * close.pct_change()\n"
        'early, late = slice("2021-01-01", "2021-09-30"), slice("2021-10-01", "2022-12-31")\n'
        "best = max([5, 10, 20], key=lambda n: earned(n).loc[late].mean())\n"
        "pnl = earned(best).loc[late]\nprint(pnl.sum())",
        "earned(n).loc[early].mean())\npnl = earned(best).loc[late]",
    ),
    "folds get a gap": (
        f"{LABELLED}for fit, test in TimeSeriesSplit(3).split(X):\n"
        "    print(Ridge().fit(X.iloc[fit], y.iloc[fit]).score(X.iloc[test], y.iloc[test]))",
        "TimeSeriesSplit(3, gap=HORIZON)",
    ),
    "the stops of both sides": (
        STOPS,
        "(min(stop, bar.open) / long - 1)\n        long = None\n"
        "    elif short is not None and bar.high >= stop:\n"
        "        trades.append(1 - max(stop, bar.open) / short)",
    ),
    "costs are charged": (
        f"{COSTS}costs = held.diff().abs() * 0.001\nprint(gross.sum())",
        "print((gross - costs).sum())",
    ),
    "costs are charged once": (
        f"{COSTS}costs = held.diff().abs() * 0.001\npnl = gross.dropna()\nprint(pnl.sum())",
        "pnl = (gross - costs).dropna()\nprint(pnl.sum())",
    ),
    "tomorrow's order is not lagged": (
        "held = np.sign(close.diff())\n"
        "pnl = held * close.pct_change() - held.diff().abs() * 0.001\n"
        "print(pnl.sum(), held.iloc[-1])",
        "held = np.sign(close.diff())\npnl = held.shift(1, fill_value=0) *",
    ),
    "sales cost too": (
        f"{COSTS}pnl = gross - held.diff() * 0.001\nprint(pnl.sum())",
        "held.diff().abs() * 0.001",
    ),
    "a crash that was cut out": (
        f"{COSTS}pnl = gross\npnl = pnl.drop(pnl.loc['2021-06-01':'2021-07-31'].index)\n"
        "print(pnl.sum())",
        "pnl = gross\nprint",
    ),
    "costs move with the position": (
        "held = np.sign(close.diff())\n"
        "pnl = held * close.pct_change() - held.abs() * 0.001\nprint(pnl.sum())",
        "held = np.sign(close.diff()).shift(1, fill_value=0)\npnl = held * close",
    ),
    "a position that is set in steps is lagged after the last": (
        'bars["side"] = 0.0\nbars.loc[close > close.shift(), "side"] = 1.0  # long\n'
        'pnl = bars["side"] * close.pct_change() - bars["side"].diff().abs() * 0.001\n'
        "print(pnl.sum())",
        '# long\nbars["side"] = bars["side"].shift(1, fill_value=0)\npnl',
    ),
    "a signal that another trade lags is left to that one": (
        f"signal = np.sign(close.diff())\nnaive = signal * close.pct_change()\n{TRADE}\n"
        "print(naive.sum())",
        "signal = np.sign(close.diff())\nnaive = signal.shift(1, fill_value=0) *",
    ),
}

# Errors for which the obvious edit would break the script, or leave the leak.
LEFT_ALONE = {
    "a statistic that is also formatted": (
        f'level = close.mean()\nprint(f"{{level:.2f}}")\nsignal = close < level\n{TRADE}'
    ),
    "a statistic that is also tested": (
        f"level = close.mean()\nif level > 1e6:\n    print()\nsignal = close < level\n{TRADE}"
    ),
    "a statistic that meets other rows": (
        "change = close.pct_change()\nsignal = change.dropna() < change.mean()\n" + TRADE
    ),
    "a statistic of an array": (
        "values = close.to_numpy()\n"
        f"signal = pd.Series(values < values.mean(), index=close.index)\n{TRADE}"
    ),
    "gaps that would reach a model": (
        'X = pd.DataFrame({"supply": bars["supply"].bfill()})\n'
        "y = close.pct_change().shift(-1).fillna(0)\ncut = int(len(X) * 0.7)\n"
        f"X_fit, X_test, y_fit, y_test = X[:cut], X[cut:], y[:cut], y[cut:]\n{SCORED}"
    ),
    "years that are left out, perhaps as a warm-up": (
        f"{COSTS}print(gross[~gross.index.year.isin([2021, 2023])].sum())"
    ),
    "a label that is traded": f"label = close.shift(-5) / close - 1\nsignal = label > 0\n{TRADE}",
    "costs in money beside returns": (
        f"{COSTS}costs = held.diff().abs() * 50_000 * 0.001\nprint(gross.sum())"
    ),
    "a scorer that also gets signals that are on time": (
        "def score(held):\n    return (held * close.pct_change()).sum()\n"
        "print(score(np.sign(close.diff()).shift(1)), score(np.sign(close.diff(5))))"
    ),
    "a window that would equal what it is compared with": (
        "trend = close.rolling(11, center=True).mean()\nlabel = trend.pct_change()\n"
        f"signal = trend > close.rolling(11).mean()\n{TRADE}"
    ),
    "a window that lies wholly ahead": (
        "signal = pd.Series(0.0, index=close.index)\nfor i in range(20, len(close) - 6):\n"
        f"    signal.iloc[i] = float(close.iloc[i + 1 : i + 6].max() > close.iloc[i])\n{TRADE}"
    ),
    "a channel that would hold the bar that is to break it": LOOP.format(first=30).replace(
        "closes[i] > opens[i]", "closes[i] > closes[i - 20 : i].max()"
    ),
    "code that was written for rows newest first": (
        "close = close.sort_index(ascending=False)\nsignal = close > close.rolling(5).mean()\n"
        "pnl = signal.shift(-1) * close.pct_change(-1)\nprint(pnl.sum())"
    ),
    "forecasts that are stored by fold, and all scored": (
        "from sklearn.metrics import r2_score\n"
        f"from sklearn.model_selection import KFold\n{LABELLED}"
        "guess = np.full(len(X), np.nan)\nfor fit, test in KFold(5, shuffle=True).split(X):\n"
        "    guess[test] = Ridge().fit(X.iloc[fit], y.iloc[fit]).predict(X.iloc[test])\n"
        "print(r2_score(y, guess))"
    ),
    "a mean that fills a model's first rows": (
        "week = close.pct_change(5)\nX = week.fillna(week.mean()).to_frame()\n"
        "y = close.pct_change().shift(-1).fillna(0)\ncut = int(len(X) * 0.7)\n"
        f"{PARTS} = X[:cut], X[cut:], y[:cut], y[cut:]\n{SCORED}"
    ),
    "training rows that have weights": (
        f"{LABELLED}cut = int(len(X) * 0.7)\n"
        "model = Ridge().fit(X[:cut], y[:cut], sample_weight=np.linspace(0, 1, cut))\n"
        "print(model.score(X[cut:], y[cut:]))"
    ),
    "a series that is rebased on its first row": (
        f'supply = bars["supply"].bfill()\nsignal = supply / supply.iloc[0] > 1\n{TRADE}'
    ),
    "gaps that would be None in a loop": (
        'import polars as pl\ntable = pl.read_csv("prices.csv")\n'
        'table = table.with_columns(pl.col("supply").fill_null(strategy="backward"))\n'
        'side = np.array([1.0 if level > 100 else 0.0 for level in table["supply"]])\n'
        'price = table["close"].to_numpy()\nprint((side[:-1] * (price[1:] / price[:-1] - 1)).sum())'
    ),
    "a loop that would read the last row first": LOOP.format(first=0),
    "folds that must cover every row": (
        f"from sklearn.model_selection import KFold\n{LABELLED}"
        "signal = pd.Series(cross_val_predict(Ridge(), X, y, cv=KFold(5, shuffle=True)), X.index)\n"
        + TRADE
    ),
}

_ROWS, _CUT = 400, 250


@cache
def market(seed):
    random = np.random.default_rng(seed)
    walks = 100 + random.normal(size=(_ROWS, 3)).cumsum(axis=0)
    dates = pd.bdate_range("2021-01-04", periods=_ROWS, name="date")
    bars = pd.DataFrame(walks, index=dates, columns=["open", "close", "supply"])
    bars["low"], bars["high"] = walks[:, :2].min(axis=1) - 1, walks[:, :2].max(axis=1) + 1
    return bars.assign(supply=bars["supply"].where(np.arange(_ROWS) % 7 == 3))


def run(desk, code, bars):
    bars.to_csv(desk.root / "prices.csv")
    with warnings.catch_warnings(action="ignore"):
        exec(code, names := {"print": lambda *_: None})
    return names.get("pnl")


@pytest.mark.parametrize("case", CURED)
def test_the_repair_runs_and_reads_only_the_past(desk, case):
    flawed, expected = CURED[case]
    desk.write({"backtest.py": f"{HEAD}{flawed}\n"})
    assert desk.check().status == 1

    assert desk.run("check", "--fix").status == 0

    repaired = (desk.root / "backtest.py").read_text()
    assert expected in repaired, repaired
    other_future = pd.concat([market(0).iloc[:_CUT], market(1).iloc[_CUT:] * 2])
    pnl, other = (run(desk, repaired, bars) for bars in (market(0), other_future))
    if pnl is not None:
        assert pnl.dtype == float
        past = slice(None, market(0).index[_CUT - 1])
        assert pnl.loc[past].abs().sum() > 0
        pd.testing.assert_series_equal(pnl.loc[past], other.loc[past])


@pytest.mark.parametrize("case", LEFT_ALONE)
def test_an_edit_that_is_not_safe_is_not_offered(desk, case):
    code = f"{HEAD}{textwrap.dedent(LEFT_ALONE[case])}\n"
    desk.write({"backtest.py": code})

    fixed = desk.run("check", "--fix")

    assert (desk.root / "backtest.py").read_text() == code
    assert fixed.status == 1
    assert "No error has a repair" in fixed.out
