"""The universe is ranked by where instruments end up."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import (
    may_be_the_present,
    trade_leaks,
)
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in trade_leaks(ledger, Taint.FINAL_RANK):
        message = "the universe is picked by data from the end of the sample"
        yield leak.verdict(message, may_be_the_present(leak))


RULE = Rule(
    id="end-of-sample-rank",
    flaw=Flaw.SURVIVORSHIP_BIAS,
    summary="The universe is ranked by where instruments end up.",
    explanation=(
        "The largest or most traded names at the end of the sample, or on average over it, are"
        " those that did well during it."
    ),
    fix="Rank on data up to each rebalance date.",
    flawed="""\
import pandas as pd

prices = pd.read_csv("closes.csv", index_col="date", parse_dates=True)
prices = prices[prices.iloc[-1].nlargest(50).index]
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    repaired="""\
import pandas as pd

prices = pd.read_csv("closes.csv", index_col="date", parse_dates=True)
prices = prices[prices.iloc[0].nlargest(50).index]
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    lookalike="""\
import pandas as pd

prices = pd.read_csv("closes.csv", index_col="date", parse_dates=True)
print(prices.iloc[-1].nlargest(50))
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    check=_check,
    inferred=True,
)
