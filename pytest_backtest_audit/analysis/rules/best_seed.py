"""The luckiest random seed is kept."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import tested_later, trade_leaks
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    message = "the best of many random seeds is put forward as the result"
    for facts, step in ledger.shown:
        for mark in facts.marked(Taint.CHOICE):
            if mark.detail is Taint.SEED and not (mark.rows.known and tested_later(ledger, mark)):
                yield Verdict(message, (*mark.trail, step))
    for leak in trade_leaks(ledger, Taint.CHOICE):
        if leak.mark.detail is Taint.SEED:
            yield leak.verdict(message)


RULE = Rule(
    id="best-seed",
    flaw=Flaw.P_HACKED_RULE,
    summary="The luckiest random seed is kept.",
    explanation=(
        "A seed carries no information about the market. The best of many differs from the rest"
        " by luck alone."
    ),
    fix="Report the mean and spread over seeds, or average their forecasts.",
    flawed="""\
from sklearn.neural_network import MLPRegressor
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change().shift(-1)
cut, profits = int(len(X) * 0.7), []
for seed in range(50):
    model = MLPRegressor(random_state=seed).fit(X[:cut], y[:cut])
    profits.append(((model.predict(X[cut:]) > 0) * y[cut:]).sum())
print(max(profits))
""",
    repaired="""\
from sklearn.neural_network import MLPRegressor
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change().shift(-1)
cut, profits = int(len(X) * 0.7), []
for seed in range(50):
    model = MLPRegressor(random_state=seed).fit(X[:cut], y[:cut])
    profits.append(((model.predict(X[cut:]) > 0) * y[cut:]).sum())
print(sum(profits) / len(profits))
""",
    lookalike="""\
from sklearn.neural_network import MLPRegressor
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change().shift(-1)
cut, profits = int(len(X) * 0.7), []
for seed in range(50):
    model = MLPRegressor(random_state=seed).fit(X[:cut], y[:cut])
    profits.append(((model.predict(X[cut:]) > 0) * y[cut:]).sum())
print(profits)
""",
    check=_check,
    inferred=True,
)
