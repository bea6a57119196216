"""A stop is paid at its level even when the bar opens beyond it."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    if ledger.handles_gaps:
        return
    for decision, touch, one_sided in ledger.level_fills:
        # Where a level serves longs and shorts alike, the one that is tested first is the stop.
        is_stop = decision.buying is (touch.side is Field.HIGH) and (one_sided or not touch.after)
        if not one_sided and touch.is_stop is not None:
            is_stop = touch.is_stop
        if is_stop and decision.quote:
            message = "a stop is filled at its own level, whatever the bar opened at"
            trail = (*decision.quote.trail, decision.step)
            unsure = decision.uncalled and touch.is_stop is None
            yield Verdict(
                message, trail, "it may be a limit order" if unsure else "", trade=decision
            )


RULE = Rule(
    id="stop-through-gap",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="A stop is paid at its level even when the bar opens beyond it.",
    explanation=(
        "A stop becomes a market order. When the price gaps through it, the fill is the open,"
        " which is worse. A profit limit that is filled at its level is sound."
    ),
    fix="Fill at the worse of the stop and the open.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trades, entry = [], None
for bar in bars.itertuples():
    if entry is None:
        entry = bar.open * 1.001
        level = entry * 0.95
    elif bar.low <= level:
        trades.append(level / entry - 1)
        entry = None
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trades, entry = [], None
for bar in bars.itertuples():
    if entry is None:
        entry = bar.open * 1.001
        level = entry * 0.95
    elif bar.low <= level:
        trades.append(min(bar.open, level) / entry - 1)
        entry = None
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trades, entry = [], None
for bar in bars.itertuples():
    if entry is None:
        entry = bar.open * 1.001
        level = entry * 1.05
    elif bar.high >= level:
        trades.append(level / entry - 1)
        entry = None
""",
    check=_check,
)
