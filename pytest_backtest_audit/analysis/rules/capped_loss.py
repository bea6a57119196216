"""Each bar's loss is cut off at a stop's distance."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules.hindsight import Leak
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for trade in ledger.trades:
        earned = trade.context.marked(Taint.CAPPED_LOSS) if trade.context else []
        reported = [result.marked(Taint.CAPPED_LOSS) for result in trade.reports]
        caps = earned or (reported[0] if reported and all(reported) else [])
        if caps and trade.act is Act.EARN:
            yield Leak(trade, caps[0]).verdict("losses are capped as if every stop were honoured")


RULE = Rule(
    id="capped-loss",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="Each bar's loss is cut off at a stop's distance.",
    explanation=(
        "Flooring a return keeps the bars that touched the stop and recovered, and pays the"
        " stop's level on those that gapped through it. A real stop does neither."
    ),
    fix="Test the stop against each bar's low, and fill at the worse of the stop and the open.",
    flawed="""\
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * bars["close"].pct_change().clip(lower=-0.02)
""",
    repaired="""\
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].rolling(20).mean()
pnl = signal.shift(1) * bars["close"].pct_change().clip(-0.25, 0.25)
""",
    check=_check,
    inferred=True,
)
