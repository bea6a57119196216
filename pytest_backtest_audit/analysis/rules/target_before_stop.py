"""A bar that reaches both the target and the stop is booked as a win."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for decision, touch, one_sided in ledger.level_fills:
        is_stop = decision.buying is (touch.side is Field.HIGH) if one_sided else touch.is_stop
        if touch.after and is_stop:
            trail = (
                touch.after._replace(label="origin: the profit target is tested first"),
                touch.step._replace(label="path: the stop counts only if that fails"),
                decision.step,
            )
            message = "a bar that reaches both the target and the stop is booked as a win"
            yield Verdict(message, trail, trade=decision)


RULE = Rule(
    id="target-before-stop",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="A bar that reaches both the target and the stop is booked as a win.",
    explanation=(
        "A bar's high and low do not say which came first. Testing the target first gives the"
        " strategy the benefit of every such doubt."
    ),
    fix="Test the stop first, or settle such bars on finer data.",
    flawed="""\
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trades, entry = [], None
for bar in bars.itertuples():
    if entry is None:
        entry = bar.open * 1.001
        target, stop = entry * 1.02, entry * 0.98
    elif bar.high >= target:
        trades.append(target / entry - 1)
        entry = None
    elif bar.low <= stop:
        trades.append(min(stop, bar.open) / entry - 1)
        entry = None
""",
    repaired="""\
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trades, entry = [], None
for bar in bars.itertuples():
    if entry is None:
        entry = bar.open * 1.001
        target, stop = entry * 1.02, entry * 0.98
    elif bar.low <= stop:
        trades.append(min(stop, bar.open) / entry - 1)
        entry = None
    elif bar.high >= target:
        trades.append(target / entry - 1)
        entry = None
""",
    lookalike="""\
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trades, entry = [], None
for bar in bars.itertuples():
    if entry is None:
        entry = bar.open * 1.001
        target, stop = entry * 1.02, entry * 0.98
    elif bar.low <= stop and bar.high >= target:
        trades.append(min(stop, bar.open) / entry - 1)
        entry = None
    elif bar.high >= target:
        trades.append(target / entry - 1)
        entry = None
    elif bar.low <= stop:
        trades.append(min(stop, bar.open) / entry - 1)
        entry = None
""",
    check=_check,
)
