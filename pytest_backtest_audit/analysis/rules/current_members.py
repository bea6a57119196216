"""Today's index members or listed names are traded in the past."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import carried
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    if not ledger.lists_the_delisted:
        for leak in carried(ledger, Taint.ROSTER):
            yield leak.verdict("the past is traded with the instruments that are listed today")


RULE = Rule(
    id="current-members",
    flaw=Flaw.SURVIVORSHIP_BIAS,
    summary="Today's index members or listed names are traded in the past.",
    explanation=(
        "A list taken today leaves out every company that failed or was dropped, and includes"
        " those that later grew into it."
    ),
    fix="Use the members as of each date, delisted ones included.",
    flawed="""\
import pandas as pd
import yfinance as yf

page = "https://en.wikipedia.org/wiki/List_of_S%26P_500_companies"
members = pd.read_html(page)[0]["Symbol"]
prices = yf.download(list(members), start="2010-01-01")["Close"]
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    repaired="""\
import pandas as pd
import yfinance as yf

members = pd.read_csv("members_on_2010-01-01.csv")["Symbol"]
prices = yf.download(list(members), start="2010-01-01")["Close"]
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
pnl = (weights.shift(1) * prices.pct_change()).sum(axis=1)
""",
    lookalike="""\
import pandas as pd
import yfinance as yf

page = "https://en.wikipedia.org/wiki/List_of_S%26P_500_companies"
members = pd.read_html(page)[0]["Symbol"]
prices = yf.download(list(members), start="2010-01-01")["Close"]
weights = (prices.pct_change(250).rank(axis=1, ascending=False) <= 10) / 10
print(weights.iloc[-1])
""",
    check=_check,
    inferred=True,
)
