"""Today's company figures decide trades in the past."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import carried
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in carried(ledger, Taint.SNAPSHOT):
        yield leak.verdict("past trades depend on company figures as they are today")


RULE = Rule(
    id="current-fundamentals",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="Today's company figures decide trades in the past.",
    explanation=(
        "A quote page gives the latest market value, margins and ratios, with no history. A"
        " company that is large or profitable today is one that did well during the backtest."
    ),
    fix="Use each figure as it had been published by the day of the trade.",
    flawed="""\
names = open("members_on_2015-01-01.txt").read().split()
cheap = [name for name in names if yf.Ticker(name).info["trailingPE"] < 15]
prices = yf.download(cheap, start="2015-01-01")["Close"]
pnl = ((prices.pct_change(250) > 0).shift(1) * prices.pct_change()).mean(axis=1)
""",
    repaired="""\
filed = pd.read_csv("ratios_on_2015-01-01.csv")
cheap = filed.loc[filed["pe"] < 15, "ticker"].tolist()
prices = yf.download(cheap, start="2015-01-01")["Close"]
pnl = ((prices.pct_change(250) > 0).shift(1) * prices.pct_change()).mean(axis=1)
""",
    lookalike="""\
names = open("members_on_2015-01-01.txt").read().split()
cheap = [name for name in names if yf.Ticker(name).info["currency"] == "USD"]
prices = yf.download(cheap, start="2015-01-01")["Close"]
pnl = ((prices.pct_change(250) > 0).shift(1) * prices.pct_change()).mean(axis=1)
""",
    check=_check,
)
