"""A coarse bar is used before it closes."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import leaks
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in leaks(ledger, Taint.UNCLOSED):
        yield leak.verdict("the decision uses a coarse bar that has not closed yet")


RULE = Rule(
    id="unclosed-bar",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A coarse bar is used before it closes.",
    explanation=(
        "Hourly and daily bins are stamped at their start, and a statistic of a day's group"
        " covers the whole day. Laid over finer bars, they show each bar how its period ends."
    ),
    fix=(
        "Lag the coarse series by one of its own bars before joining it, or use a running"
        " statistic."
    ),
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
daily = bars["close"].resample("1D").last()
signal = daily.reindex(bars.index, method="ffill") > bars["close"]
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
daily = bars["close"].resample("1D").last().shift(1)
signal = daily.reindex(bars.index, method="ffill") > bars["close"]
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
daily = bars["close"].resample("1D", label="right").last()
signal = daily.reindex(bars.index, method="ffill") > bars["close"]
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    check=_check,
)
