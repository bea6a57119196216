"""A statistic of the whole sample feeds decisions inside it."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import LENGTH
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules.hindsight import Leak, leaks, may_be_cut
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in leaks(ledger, Taint.STATISTIC):
        learning = leak.decision.act in (Act.TRAIN, Act.PREDICT)
        subject = "the features use" if learning else "the decision uses"
        message = f"{subject} a statistic of rows that had not happened yet"
        yield leak.verdict(message, _hedge(leak))
    for leak in leaks(ledger, Taint.SCORE, acts=(Act.EARN,)):
        facts = leak.decision.facts
        if (
            leak.decision.rows is not None
            and leak.mark.about is Kind.PNL
            and not facts.marked(Taint.CHOICE)
        ):
            origin = leak.mark.trail[0]._replace(label="origin: measured on the whole sample")
            verdict = leak.verdict("the position is sized by how the strategy did on all its rows")
            yield verdict._replace(trail=(origin, *verdict.trail[1:]))


def _hedge(leak: Leak) -> str:
    if leak.decision.act is Act.PREDICT and not leak.mark.rows.known:
        return "these may be the training rows"
    if leak.mark.rows.first.weight(LENGTH) == 1 and (cut := may_be_cut(leak)):
        return cut  # a window that ends at the last row
    if leak.decision.act is Act.FILL and not leak.decision.facts.reach:
        return "it may only size the account"
    return ""


RULE = Rule(
    id="whole-sample-statistic",
    flaw=Flaw.FULL_SAMPLE_LEAKAGE,
    summary="A statistic of the whole sample feeds decisions inside it.",
    explanation=(
        "A mean, quantile, rank, scaler or regression that has seen every row tells each row"
        " where the series will go. Lagging the signal afterwards does not help. Trailing,"
        " cross-sectional, train-only and report-only statistics are sound."
    ),
    fix=("Use a rolling or expanding statistic, or fit on earlier rows and trade only later ones."),
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] < bars["close"].mean()
pnl = signal.shift(1) * bars["close"].pct_change()
print(pnl.loc["2020":].sum())
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] < bars["close"].expanding().mean()
pnl = signal.shift(1) * bars["close"].pct_change()
print(pnl.loc["2020":].sum())
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] < bars["close"].loc[:"2019"].mean()
pnl = signal.shift(1) * bars["close"].pct_change()
print(pnl.loc["2020":].sum())
""",
    check=_check,
)
