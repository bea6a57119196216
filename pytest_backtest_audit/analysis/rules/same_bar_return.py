"""A position earns the return of the bar that decided it."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.linear import THIS_ROW
from pytest_backtest_audit.analysis.domains.time import Phase
from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules.lateness import Late, late_reads, reads_ahead, same_series
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for late in late_reads(ledger):
        if late.decision.act is Act.EARN and not reads_ahead(late) and _is_evident(late):
            yield late.verdict("the position is decided by the bar whose return it earns")


def _is_evident(late: Late) -> bool:
    decision, reach = late.decision, late.reach
    assert decision.interval is not None
    start, end, _ = decision.interval
    if decision.assumed and not decision.compounded:
        return False
    several_bars = (end.time - start.time - 1).sign not in (0, -1)
    if several_bars and decision.rows is not None and (end.time - THIS_ROW).sign != 1:
        return False  # a momentum factor, not a holding period
    if reach.phase is Phase.DURING and not start.exact:
        return False  # the bar's range shows whether a resting order was filled
    if late.by.terms and not several_bars:
        return False
    # Of a column that we cannot place, we know only that it is as late as itself.
    if not end.exact:
        return end.series in reach.series
    return same_series(reach, end) or reach.phase is not Phase.UNSURE


RULE = Rule(
    id="same-bar-return",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A position earns the return of the bar that decided it.",
    explanation=(
        "`pct_change()` at row t is earned from the close of t-1. A position that reads bar t"
        " was not known then. Deciding at the close of t and earning from t to t+1 is accepted."
    ),
    fix="Lag the position by one bar, or pair it with the return of the next bar.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal * bars["close"].pct_change()
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
change = bars["close"].diff()
gains = (change * (change > 0)).rolling(14).mean()
""",
    check=_check,
)
