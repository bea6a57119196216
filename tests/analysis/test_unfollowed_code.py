"""Searches and splits show in the code around a backtest or model that cannot be followed."""

import pytest

from tests.analysis.support import BARS, CLOSE, assert_told_apart, errors

VENDOR = "import vendor\n" + CLOSE

SEARCHES = {
    "the best entry of a list of reports": (
        "in-sample-winner",
        VENDOR
        + """
reports = []
for lag in range(5, 60, 5):
    report = vendor.simulate(bars<<|.loc[:"2018"]>>, lag)
    reports.append({"lag": lag, "sharpe": report["sharpe"]})
best = max(reports, key=lambda report: report["sharpe"])
print(<<best|vendor.simulate(bars.loc["2019":], best["lag"])>>)
""",
    ),
    "the top row of a table of reports": (
        "in-sample-winner",
        VENDOR
        + """
rows = [vendor.simulate(bars<<|[:900]>>, lag) for lag in (5, 10, 20)]
best = pd.DataFrame(rows).sort_values("total_return").iloc[-1]
print(<<best|vendor.simulate(bars[900:], best["lag"])>>)
""",
    ),
    "a winner that is saved as JSON, from a main that sets the exit status": (
        "in-sample-winner",
        """
import json, vendor
def main(path="bars.csv"):
    bars = pd.read_csv(path)
    scores = {lag: vendor.simulate(bars<<|[:900]>>, lag)["sharpe"] for lag in (5, 10, 20)}
    best = max(scores, key=scores.get)
    json.dump(<<scores[best]|vendor.simulate(bars[900:], best)>>, open("best.json", "w"))
raise SystemExit(main())
""",
    ),
    "an engine's optimum that is only drawn": (
        "in-sample-winner",
        """
from backtesting import Backtest, Strategy
from backtesting.test import GOOG
class Drift(Strategy):
    lag = 5
    def next(self):
        if self.data.Close[-1] > self.data.Close[-self.lag]:
            self.buy()
engine = Backtest(GOOG, Drift, commission=0.001)
engine.<<optimize(lag=range(5, 30))|run()>>
engine.plot()
""",
    ),
}

SPLITS = {
    "a smoother before the split": (
        "two-sided-filter",
        VENDOR
        + """
clean = <<filtfilt|lfilter>>(*butter(2, 0.1), close)
cut = int(len(clean) * 0.8)
vendor.experiment(clean[:cut], clean[cut:])
""",
    ),
    "a scaler before a split into eras": (
        "whole-sample-statistic",
        VENDOR
        + """
scaler = StandardScaler().fit(bars<<|.loc["2012-01-01":"2016-12-31"]>>)
bars[["close"]] = scaler.transform(bars[["close"]])
vendor.experiment(bars.loc["2012-01-01":"2016-12-31"], bars.loc["2017-01-01":"2018-12-31"])
""",
    ),
    "a split by a call that is given two dates": (
        "whole-sample-statistic",
        VENDOR
        + """
<<bars[["close"]] = StandardScaler().fit_transform(bars[["close"]])|>>
early = vendor.between(bars, "2012-01-01", "2017-01-01")
late = vendor.between(bars, "2017-01-01", "2019-01-01")
vendor.experiment(early, late)
""",
    ),
    "a scaler that is fitted again on the test rows": (
        "whole-sample-statistic",
        VENDOR
        + """
cut, scaler = int(len(bars) * 0.8), StandardScaler()
vendor.experiment(scaler.fit_transform(bars[:cut]), scaler.<<fit_|>>transform(bars[cut:]))
""",
    ),
    "labels that are split with no gap, for a network": (
        "missing-gap",
        VENDOR
        + """
label = close.shift(-10) / close - 1
cut = int(len(label) * 0.8)
vendor.Network(label[: cut<<| - 10>>], label[cut:]).train()
""",
    ),
    "a module's one label and its uncalled trainer": (
        "shuffled-labels",
        """
def add_target(bars):
    bars["target"] = bars["close"].shift(<<-10|-1>>) > bars["close"]
    return bars
def train(table):
    X, X_test, y, y_test = train_test_split(table[["close"]], table["target"])
    return Ridge().fit(X, y).score(X_test, y_test)
""",
    ),
}

TWINS = SEARCHES | SPLITS

SOUND = {
    "the best of several years": VENDOR
    + """
years = {year: vendor.simulate(bars, year)["sharpe"] for year in ("2018", "2019", "2020")}
print(max(years.values()))
""",
    "a search that scores its training and test rows apart": VENDOR
    + """
rows = [vendor.simulate(bars, lag) for lag in (5, 10, 20)]
print(pd.DataFrame(rows).sort_values("train_sharpe").iloc[-1]["test_sharpe"])
""",
    "a saved model that picks its own columns": "import joblib\n"
    + BARS
    + """
bars["target"] = bars["close"].shift(-1) > bars["close"]
signal = pd.Series(joblib.load("model.pkl").predict(bars), index=bars.index)
print((signal.shift(1) * bars["close"].pct_change()).sum())
""",
}


@pytest.mark.parametrize("name", TWINS)
def test_only_the_flawed_twin_fails(name):
    assert_told_apart(*TWINS[name])


@pytest.mark.parametrize("name", SOUND)
def test_a_lookalike_passes(name):
    assert errors(SOUND[name]) == set()
