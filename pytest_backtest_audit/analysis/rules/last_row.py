"""The sample's last rows decide earlier trades."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.facts import Kind, Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import leaks
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in leaks(ledger, Taint.LAST_ROW):
        if leak.mark.about is not Kind.DATE:
            yield leak.verdict("the decision uses the last rows of the sample")


RULE = Rule(
    id="last-row",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="The sample's last rows decide earlier trades.",
    explanation=(
        "`iloc[-1]` is the present only on data that ends at the present. On the whole history"
        " it is the end of the sample."
    ),
    fix="Cut the data at the present before taking its last row.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] < bars["close"].iloc[-1]
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] < bars["close"].shift(20)
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] < bars["close"].iloc[0]
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    check=_check,
)
