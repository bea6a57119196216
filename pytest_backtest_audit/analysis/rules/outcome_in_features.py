"""A model is given the bar that it is asked to predict."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger, Sighting
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for trail in ledger.seen(Sighting.OUTCOME_IN_FEATURES):
        yield Verdict("the features hold the bar whose outcome the model predicts", trail)


RULE = Rule(
    id="outcome-in-features",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A model is given the bar that it is asked to predict.",
    explanation=(
        "The label is a bar's own close or direction, and the features are computed from that"
        " same bar. The model reads the answer, and nobody could trade on it."
    ),
    fix="Take the label from the next bar, or lag the features by one.",
    flawed="""\
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
bars["change"] = bars["close"].pct_change()
bars["trend"] = bars["close"] / bars["close"].rolling(20).mean()
model = Ridge().fit(bars[["trend"]], bars["change"] > 0)
""",
    repaired="""\
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
bars["change"] = bars["close"].pct_change()
bars["trend"] = bars["close"] / bars["close"].rolling(20).mean()
model = Ridge().fit(bars[["trend"]], bars["change"].shift(-1) > 0)
""",
    lookalike="""\
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
bars["change"] = bars["close"].pct_change()
bars["trend"] = bars["close"] / bars["close"].rolling(20).mean()
model = Ridge().fit(bars[["trend"]].shift(1), bars["change"] > 0)
""",
    check=_check,
)
