"""A model trades the rows that it was trained on."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import trade_leaks
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in trade_leaks(ledger, Taint.FITTED):
        if not _also_trades_other_data(ledger, leak.mark):
            yield leak.verdict("the model trades rows that it was fitted on")


def _also_trades_other_data(ledger: Ledger, fit: Mark) -> bool:
    """A training result that stands beside one on other data is there for comparison."""
    return any(
        any(mark is fit for mark in trade.facts.marks)
        and trade.facts.roots.isdisjoint(fit.roots)
        and any(root.loaded for root in trade.facts.roots)
        for trade in ledger.trades
    )


RULE = Rule(
    id="in-sample-model",
    flaw=Flaw.FULL_SAMPLE_LEAKAGE,
    summary="A model trades the rows that it was trained on.",
    explanation=(
        "A model has seen the outcome of every row that it was fitted on, so its profit on"
        " those rows is a measure of fit and not of foresight."
    ),
    fix="Train on earlier rows and trade only later ones, or walk forward.",
    flawed="""\
from sklearn.linear_model import Ridge
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change().shift(-1)
cut = int(len(X) * 0.7)
model = Ridge().fit(X, y)
pnl = (model.predict(X.iloc[cut:]) > 0) * y.iloc[cut:]
""",
    repaired="""\
from sklearn.linear_model import Ridge
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change().shift(-1)
cut = int(len(X) * 0.7)
model = Ridge().fit(X.iloc[:cut], y.iloc[:cut])
pnl = (model.predict(X.iloc[cut:]) > 0) * y.iloc[cut:]
""",
    lookalike="""\
from sklearn.linear_model import Ridge
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change().shift(-1)
cut = int(len(X) * 0.7)
model = Ridge().fit(X.iloc[:cut], y.iloc[:cut])
in_sample = (model.predict(X.iloc[:cut]) > 0) * y.iloc[:cut]
pnl = (model.predict(X.iloc[cut:]) > 0) * y.iloc[cut:]
""",
    check=_check,
)
