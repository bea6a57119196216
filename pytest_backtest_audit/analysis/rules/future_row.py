"""An index or slice runs past the present."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.lateness import caused_by
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    return caused_by(ledger, Cause.INDEX, "an index")


RULE = Rule(
    id="future-row",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="An index or slice runs past the present.",
    explanation=(
        "In a loop, `x[i + 1]` and `x[: i + 2]` are rows that have not happened yet. They may"
        " price a fill, but they may not decide it. In backtrader a positive index is the"
        " future."
    ),
    fix=("Decide from rows up to the present one, and read later rows only for the fill."),
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
close, signal = bars["close"], pd.Series(0.0, index=bars.index)
for i in range(20, len(bars) - 1):
    signal.iloc[i] = close.iloc[i - 20 : i + 4].mean() > close.iloc[i - 20]
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
close, signal = bars["close"], pd.Series(0.0, index=bars.index)
for i in range(20, len(bars) - 1):
    signal.iloc[i] = close.iloc[i - 20 : i + 1].mean() > close.iloc[i - 20]
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
close, trades = bars["close"], []
for i in range(20, len(bars) - 6):
    if close.iloc[i] > close.iloc[i - 20]:
        entry = bars["open"].iloc[i + 1]
        trades.append(bars["open"].iloc[i + 6] / entry - 1 - 0.001)
""",
    check=_check,
)
