"""Rows with overlapping labels are split at random."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.analysis.rules.splits import horizon
from pytest_backtest_audit.findings import Flaw

_ONE_BAR = "the label is seen to look only one bar ahead, and labels of one bar do not overlap"


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for validation in ledger.validations:
        split = validation.train.split
        found = horizon(validation)
        test = validation.test
        if split is None or not split.shuffled or found is None or test is None:
            continue
        if test.split is not split or test.same_as(validation.train):
            continue
        bars, reach = found
        hedge = "" if (bars - 1).sign == 1 else _ONE_BAR
        label = reach.trail[0]._replace(label=f"path: the label looks ahead to t+{bars}")
        trail = (split.step, label, *validation.trail, validation.step)
        message = "rows whose labels overlap are split at random"
        yield Verdict(message, trail, hedge, reach.doubt, validation.uncalled)


RULE = Rule(
    id="shuffled-labels",
    flaw=Flaw.OVERLAPPING_LABEL_LEAKAGE,
    summary="Rows with overlapping labels are split at random.",
    explanation=(
        "Neighbouring rows share most of a label that spans several bars. Shuffling puts one in"
        " the training set and its neighbour in the test set, so the model has seen the answer."
        " `train_test_split` shuffles by default. With one-bar labels this is a warning."
    ),
    fix="Split by date, and leave a gap as long as the label's horizon.",
    flawed="""\
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change(10).shift(-10)
X_fit, X_test, y_fit, y_test = train_test_split(X, y)
print(Ridge().fit(X_fit, y_fit).score(X_test, y_test))
""",
    repaired="""\
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change(10).shift(-10)
X_fit, X_test, y_fit, y_test = train_test_split(X, y, shuffle=False)
print(Ridge().fit(X_fit[:-10], y_fit[:-10]).score(X_test, y_test))
""",
    lookalike="""\
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["sector_code"]
X_fit, X_test, y_fit, y_test = train_test_split(X, y)
print(Ridge().fit(X_fit, y_fit).score(X_test, y_test))
""",
    check=_check,
)
