"""Typed-in periods are cut out of the result."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import carried
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in carried(ledger, Taint.EXCLUDED_DATES):
        yield leak.verdict("periods that were picked with hindsight are left out")


RULE = Rule(
    id="excluded-dates",
    flaw=Flaw.REGIME_OVERFIT,
    summary="Typed-in periods are cut out of the result.",
    explanation=(
        "Nobody knew in advance which months to sit out. A result without its worst episodes"
        " describes a market that did not exist. Showing it beside the full result is sound."
    ),
    fix=("Report the whole period. To stand aside in a crisis, use a rule that reads the market."),
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * bars["close"].pct_change()
print(pnl[~pnl.index.year.isin([2008, 2020])].sum())
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * bars["close"].pct_change()
print(pnl.sum())
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * bars["close"].pct_change()
print(pnl.sum(), pnl[~pnl.index.year.isin([2008, 2020])].sum())
""",
    check=_check,
    inferred=True,
)
