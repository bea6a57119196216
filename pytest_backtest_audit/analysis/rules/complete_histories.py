"""Only instruments with a complete history are traded."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules.hindsight import leaks
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in leaks(ledger, Taint.COMPLETE, acts=(Act.EARN, Act.FILL, Act.ORDER, Act.OUTPUT)):
        few = all(root.few for root in leak.mark.roots)
        hedge = "one or two named instruments are no universe" if few else ""
        yield leak.verdict("the universe keeps only histories that turn out to be complete", hedge)


RULE = Rule(
    id="complete-histories",
    flaw=Flaw.SURVIVORSHIP_BIAS,
    summary="Only instruments with a complete history are traded.",
    explanation=(
        "A history has gaps because the instrument was delisted or listed late. Dropping those"
        " keeps exactly the ones that survived."
    ),
    fix="Keep every instrument, and trade each only on the dates when it has a price.",
    flawed="""\
import pandas as pd

prices = pd.read_csv("closes.csv", index_col="date", parse_dates=True)
prices = prices.dropna(axis=1)
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    repaired="""\
import pandas as pd

prices = pd.read_csv("closes.csv", index_col="date", parse_dates=True)
prices = prices.dropna(axis=1, how="all")
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    lookalike="""\
import pandas as pd

prices = pd.read_csv("closes.csv", index_col="date", parse_dates=True)
prices = prices.loc["2015":, prices.loc[:"2014"].notna().all()]
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    check=_check,
    inferred=True,
)
