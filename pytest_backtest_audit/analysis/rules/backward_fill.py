"""Gaps are filled from later rows."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import leaks
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in leaks(ledger, Taint.BACKFILL, Taint.WARM_UP_FILL):
        warm_up = leak.mark.taint is Taint.WARM_UP_FILL
        hedge = "only the rows before the first value are affected" if warm_up else ""
        yield leak.verdict("the decision uses values that were filled in from later rows", hedge)


RULE = Rule(
    id="backward-fill",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="Gaps are filled from later rows.",
    explanation=(
        "A backward fill, an interpolation and a nearest match all copy a later value into an"
        " earlier row. No lag cures it, because the gap can be any length. After a forward fill"
        " only the first rows are affected, and that is a warning."
    ),
    fix="Fill forward, and drop the rows that are still empty.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["inventory"].interpolate().diff() < 0
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["inventory"].ffill().diff() < 0
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["inventory"].ffill().diff() < 0
bars["inventory"].interpolate().plot()
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    check=_check,
)
