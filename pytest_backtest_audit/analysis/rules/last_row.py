"""The sample's last rows decide earlier trades."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules.hindsight import (
    Leak,
    leaks,
    may_be_the_present,
)
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in leaks(ledger, Taint.LAST_ROW):
        if leak.mark.about is not Kind.DATE and not _may_close_out(leak):
            yield leak.verdict(
                "the decision uses the last rows of the sample", may_be_the_present(leak)
            )


def _may_close_out(leak: Leak) -> bool:
    """What is still held at the end is rightly sold at the last price, on no bar's signal."""
    decision = leak.decision
    signalled = any(reach.tested for reach in decision.facts.reach)
    nearby = decision.step.parsed is leak.mark.trail[0].parsed
    return decision.act is Act.FOLLOW or (decision.act is Act.FILL and not (signalled and nearby))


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
    inferred=True,
)
