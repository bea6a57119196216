"""A choice is made on rows on which the result is then reported."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules.hindsight import Leak, leaks, overlaps, tested_elsewhere
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    acts = (Act.EARN, Act.FILL, Act.ORDER, Act.EVALUATE)
    for leak in leaks(ledger, Taint.CHOICE, acts=acts) if not ledger.deflates else ():
        if leak.mark.detail is not Taint.SEED and not tested_elsewhere(ledger, leak.mark):
            yield leak.verdict("the result is reported on rows that were used to choose it")
    yield from _typed_back_in(ledger)


def _typed_back_in(ledger: Ledger) -> Iterator[Verdict]:
    """A screen's winners are printed, and instruments of the same table are then traded."""
    printed = {m.trail[0].node for facts, _ in ledger.shown for m in facts.marked(Taint.CHOICE)}
    for screen in ledger.screens:
        if screen.rows.reach_the_end and screen.trail[0].node in printed:
            for trade in ledger.trades:
                if overlaps(ledger, trade, screen):
                    yield Leak(trade, screen).verdict("pairs are screened on the rows then traded")


RULE = Rule(
    id="chosen-on-reported-rows",
    flaw=Flaw.DATA_SNOOPING,
    summary="A choice is made on rows on which the result is then reported.",
    explanation=(
        "Parameters, pairs, features or a stopping round that were picked for doing well on"
        " some rows will do well on those rows. The result is out of sample only if the rows"
        " that chose come before the rows that report."
    ),
    fix="Choose on earlier rows, and report on later rows that the choice never saw.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


early, late = bars["close"].loc[:"2019"], bars["close"].loc["2020":]
best = max([10, 20, 50], key=lambda window: sharpe(bars["close"], window))
print(sharpe(late, best))
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


early, late = bars["close"].loc[:"2019"], bars["close"].loc["2020":]
best = max([10, 20, 50], key=lambda window: sharpe(early, window))
print(sharpe(late, best))
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


early, late = bars["close"].loc[:"2019"], bars["close"].loc["2020":]
best = max([10, 20, 50], key=lambda window: sharpe(early, window))
print(sharpe(early, best))
print(sharpe(late, best))
""",
    check=_check,
    inferred=True,
)
