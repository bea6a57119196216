"""Costs are charged on signed trades, which cancel."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for trade in [trade for trade in ledger.trades if trade.reports][-1:]:
        for cost in ledger.costs:
            if cost.signed and cost.reported and not cost.zero:
                result = trade.step._replace(label="decision: this result pays only the net")
                message = "costs are charged on buys less sells, so they cancel"
                yield Verdict(message, (*cost.trail, result), trade=trade)


RULE = Rule(
    id="netted-costs",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="Costs are charged on signed trades, which cancel.",
    explanation=(
        "A sale costs as much as a purchase. A rate times the signed change in a position refunds"
        " every sale, and changes that are summed across instruments before their sign is dropped"
        " leave a market-neutral book trading for nothing."
    ),
    fix="Take the absolute change of each position first, then add them up and charge the cost.",
    flawed="""\
import pandas as pd

close = pd.read_csv("panel.csv", index_col="date", parse_dates=True)
held = (close.pct_change(20) > 0).astype(float).shift(1)
costs = held.diff().sum(axis=1).abs() * 0.001
net = (held * close.pct_change()).sum(axis=1) - costs
print(net.sum())
""",
    repaired="""\
import pandas as pd

close = pd.read_csv("panel.csv", index_col="date", parse_dates=True)
held = (close.pct_change(20) > 0).astype(float).shift(1)
costs = held.diff().abs().sum(axis=1) * 0.001
net = (held * close.pct_change()).sum(axis=1) - costs
print(net.sum())
""",
    lookalike="""\
import pandas as pd

close = pd.read_csv("panel.csv", index_col="date", parse_dates=True)
held = (close.pct_change(20) > 0).astype(float).shift(1)
costs = (held.diff() * 0.001).abs().sum(axis=1)
financing = held.sum(axis=1).abs() * 0.0001
net = (held * close.pct_change()).sum(axis=1) - costs - financing
print(net.sum())
""",
    check=_check,
    inferred=True,
)
