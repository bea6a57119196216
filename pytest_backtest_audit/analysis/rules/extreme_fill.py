"""A trade is filled at the bar's best price."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.ledger import Ledger, Sighting
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    message = "the trade is filled at the best price of its bar"
    for trail in ledger.seen(Sighting.EXTREME_FILL):
        yield Verdict(message, trail)
    for decision in ledger.trades:
        quote, buying = decision.quote, decision.buying
        if decision.interval is not None and decision.compounded:
            quote, buying = decision.interval.start, decision.interval.long
        if quote is None or buying is None or decision.idle:
            continue
        if quote.field is (Field.LOW if buying else Field.HIGH):
            yield Verdict(message, (*quote.trail, decision.step), trade=decision)


RULE = Rule(
    id="extreme-fill",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="A trade is filled at the bar's best price.",
    explanation=(
        "The low of a bar is known only afterwards, and hardly trades. Buying there, or selling"
        " at the high, cannot be done on purpose."
    ),
    fix="Fill at the open, or at a limit price that was set before the bar.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
average = bars["close"].rolling(20).mean()
cash, shares = 10_000.0, 0
for i in range(20, len(bars) - 1):
    if shares == 0 and bars["close"].iloc[i] > average.iloc[i]:
        shares = 10
        cash -= shares * bars["low"].iloc[i + 1] * 1.001
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
average = bars["close"].rolling(20).mean()
cash, shares = 10_000.0, 0
for i in range(20, len(bars) - 1):
    if shares == 0 and bars["close"].iloc[i] > average.iloc[i]:
        shares = 10
        cash -= shares * bars["open"].iloc[i + 1] * 1.001
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
average = bars["close"].rolling(20).mean()
cash, shares = 10_000.0, 0
for i in range(20, len(bars) - 1):
    if shares == 0 and bars["close"].iloc[i] > average.iloc[i]:
        shares = 10
        cash -= shares * bars["high"].iloc[i + 1] * 1.001
""",
    check=_check,
)
