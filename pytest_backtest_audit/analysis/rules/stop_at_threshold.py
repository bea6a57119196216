"""A search stops as soon as the result looks good."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import tested_later
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for trail, score in ledger.thresholds:
        if not score.rows.known or score.rows.moving or not tested_later(ledger, score):
            message = "attempts are repeated until the score passes a threshold"
            yield Verdict(message, trail, score.hedge)


RULE = Rule(
    id="stop-at-threshold",
    flaw=Flaw.P_HACKED_RULE,
    summary="A search stops as soon as the result looks good.",
    explanation=(
        "Try enough variants, seeds or sample lengths and one will pass any threshold by"
        " chance. The attempts that failed are what says so, and they are thrown away."
    ),
    fix=("Fix the rule beforehand, or report every attempt and correct for their number."),
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


for window in range(5, 200):
    result = sharpe(bars["close"], window)
    if result > 0.1:
        break
print(window, result)
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


window = 20
result = sharpe(bars["close"], window)
print(window, result)
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


for window in range(5, 200):
    result = sharpe(bars["close"], window)
    if window > len(bars):
        break
print(window, result)
""",
    check=_check,
    inferred=True,
)
