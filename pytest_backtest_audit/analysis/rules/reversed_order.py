"""Windows and shifts run over rows that are newest first."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.lateness import caused_by
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    return caused_by(ledger, Cause.REVERSAL, "rows in reverse order")


RULE = Rule(
    id="reversed-order",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="Windows and shifts run over rows that are newest first.",
    explanation=(
        "On rows in descending order of date, a trailing window looks forward and a lag is a lead."
    ),
    fix="Sort by date, oldest first, before any window or shift.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
bars = bars.sort_index(ascending=False)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * (bars["close"] / bars["open"] - 1)
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
bars = bars.sort_index(ascending=True)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * (bars["close"] / bars["open"] - 1)
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
print(bars.sort_index(ascending=False).head())
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * (bars["close"] / bars["open"] - 1)
""",
    check=_check,
)
