"""Fundamentals are used from the end of their period."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import leaks
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in leaks(ledger, Taint.UNPUBLISHED):
        yield leak.verdict("the decision uses figures before they were published")


RULE = Rule(
    id="unpublished-data",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="Fundamentals are used from the end of their period.",
    explanation=(
        "A company's figures become public weeks after the period that they describe. Joined on"
        " the period's end, they are traded before anyone could have read them."
    ),
    fix="Join on the filing date, or add a publication lag to the end of the period.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
reports = pd.read_csv("reports.csv", parse_dates=["period_end", "filing_date"])
reports["margin"] = reports["income"] / reports["revenue"]
table = pd.merge_asof(bars, reports, left_on="date", right_on="period_end")
signal = table["margin"] > 0.1
pnl = signal.shift(1) * table["close"].pct_change()
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
reports = pd.read_csv("reports.csv", parse_dates=["period_end", "filing_date"])
reports["margin"] = reports["income"] / reports["revenue"]
table = pd.merge_asof(bars, reports, left_on="date", right_on="filing_date")
signal = table["margin"] > 0.1
pnl = signal.shift(1) * table["close"].pct_change()
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
reports = pd.read_csv("reports.csv", parse_dates=["period_end", "filing_date"])
reports["margin"] = reports["income"] / reports["revenue"]
reports["period_end"] += pd.DateOffset(days=90)
table = pd.merge_asof(bars, reports, left_on="date", right_on="period_end")
signal = table["margin"] > 0.1
pnl = signal.shift(1) * table["close"].pct_change()
""",
    check=_check,
)
