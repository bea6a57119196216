"""A two-sided window is read before it has closed."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.lateness import caused_by
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    return caused_by(ledger, Cause.WINDOW, "a two-sided window")


RULE = Rule(
    id="centred-window",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A two-sided window is read before it has closed.",
    explanation=(
        "A centred window, a local extremum and a Savitzky-Golay filter all need bars on both"
        " sides of the one that they mark. The result is sound only once it is lagged by the"
        " half that lies ahead."
    ),
    fix="Use a trailing window, or lag the result by half the window's length.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trend = bars["close"].rolling(5, center=True).mean()
signal = bars["close"] > trend
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trend = bars["close"].rolling(5).mean()
signal = bars["close"] > trend
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trend = bars["close"].rolling(5, center=True).mean().shift(2)
signal = bars["close"] > trend
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    check=_check,
)
