"""The gap between training and test rows is shorter than the label's horizon."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.linear import DAY, END, STRIDE, TICK, Linear, Role
from pytest_backtest_audit.analysis.ledger import Ledger, Validation
from pytest_backtest_audit.analysis.recognise.holdouts import FEWEST_HELD_OUT
from pytest_backtest_audit.analysis.rules.lateness import MAY_BE_A_LAG
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.analysis.rules.splits import horizon
from pytest_backtest_audit.findings import Flaw

TRADING_DAYS_A_WEEK = 5


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for validation in ledger.validations:
        found, gap = horizon(validation), _gap(ledger, validation)
        if found is None or gap is None:
            continue
        bars, reach = found
        labelled_apart = (
            reach.limit is not None and validation.train.stop.terms == reach.limit.terms
        )
        # One bar short is forgiven: conventions differ on whether a bar's own close counts.
        if not labelled_apart and (bars - gap - 2).sign == 1:
            label = reach.trail[0]._replace(label=f"origin: the label looks {bars} bars ahead")
            cut = (validation.train.cut,) if validation.train.cut else ()
            trail = (label, *cut, *validation.trail, validation.step)
            message = f"training labels span {bars} bars, but the gap before the test is {gap}"
            hedge = MAY_BE_A_LAG if reach.doubt else ""
            if bars.has(Role.LENGTH):
                hedge = hedge or "the label's horizon could not be worked out"
            yield Verdict(message, trail, hedge, reach.doubt, validation.uncalled)


def _gap(ledger: Ledger, validation: Validation) -> Linear | None:
    train, test = validation.train, validation.test
    first = validation.time if test is None else test.first
    if first is not None and (END - first - FEWEST_HELD_OUT).sign == -1:
        return None  # a forecast for tomorrow is no test
    if first is None or not train.known or (test and not test.known):
        return None
    if train.split is not None and train.split.shuffled:
        return None
    gap = first - train.stop
    if gap.has(Role.CLOCK) or gap.has(Role.UNKNOWN) or gap.has(Role.LENGTH):
        return None
    if gap.weight(TICK) or gap.weight(STRIDE) or gap.nominal < -2:
        return None
    if train.split is not None and train.split.counts_rows:
        return Linear(0)
    days = gap.weight(DAY)
    if days > 1 and not ledger.trading_days:
        return None  # a day may be many bars
    return gap.substitute(DAY, Linear(TRADING_DAYS_A_WEEK / 7))


RULE = Rule(
    id="missing-gap",
    flaw=Flaw.OVERLAPPING_LABEL_LEAKAGE,
    summary="The gap between training and test rows is shorter than the label's horizon.",
    explanation=(
        "The last training labels reach into the test period, so the model has seen the returns"
        " that it is tested on. A gap in calendar days, or in the rows of a stacked panel, is"
        " fewer bars than it looks."
    ),
    fix="End the training rows a whole label horizon before the first test row.",
    flawed="""\
from sklearn.linear_model import Ridge
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change(10).shift(-10)
cut = int(len(X) * 0.7)
model = Ridge().fit(X[:cut], y[:cut])
print(model.score(X[cut:], y[cut:]))
""",
    repaired="""\
from sklearn.linear_model import Ridge
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change(10).shift(-10)
cut = int(len(X) * 0.7)
model = Ridge().fit(X[: cut - 10], y[: cut - 10])
print(model.score(X[cut:], y[cut:]))
""",
    lookalike="""\
from sklearn.linear_model import Ridge
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
X = pd.DataFrame({"momentum": bars["close"].pct_change(20)})
y = bars["close"].pct_change().shift(-1)
cut = int(len(X) * 0.7)
model = Ridge().fit(X[:cut], y[:cut])
print(model.score(X[cut:], y[cut:]))
""",
    check=_check,
)
