"""A typed-in list of tickers is traded in the past."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import carried
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw, Severity


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in carried(ledger, Taint.TICKERS):
        yield leak.verdict("the universe is a list that was typed in today")


RULE = Rule(
    id="fixed-tickers",
    flaw=Flaw.SURVIVORSHIP_BIAS,
    summary="A typed-in list of tickers is traded in the past.",
    explanation="Names that come to mind today are mostly winners.",
    fix="Build the universe from the members as of each date.",
    flawed="""\
import yfinance as yf

names = ["AAPL", "MSFT", "NVDA", "AMZN", "META"]
prices = yf.download(names, start="2013-01-01")["Close"]
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    repaired="""\
import yfinance as yf

names = open("members_on_2013-01-01.txt").read().split()
prices = yf.download(names, start="2013-01-01")["Close"]
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    lookalike="""\
import yfinance as yf

names = ["SPY", "TLT"]
prices = yf.download(names, start="2013-01-01")["Close"]
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    check=_check,
    severity=Severity.WARNING,
)
