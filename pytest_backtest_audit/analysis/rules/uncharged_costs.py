"""Costs are computed but never reach the result."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    charged = any(cost.reported or (cost.deducted and cost.on_cash) for cost in ledger.costs)
    counted = [trade for trade in ledger.trades if trade.reports or trade.act is Act.FILL]
    if charged or not counted:
        return
    for cost in ledger.costs:
        if cost.evident and not cost.zero:
            result = counted[-1].step._replace(label="decision: the result leaves them out")
            message = "costs are computed but never charged"
            yield Verdict(message, (*cost.trail, result), trade=counted[-1])


RULE = Rule(
    id="uncharged-costs",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="Costs are computed but never reach the result.",
    explanation=(
        "The code works out what trading costs, and then reports a figure from which they were"
        " never taken."
    ),
    fix="Subtract the costs from the profit or the cash that is reported.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
FEE = 0.001
position = (bars["close"] > bars["close"].rolling(20).mean()).astype(int).shift(1)
gross = position * bars["close"].pct_change()
costs = position.diff().abs() * FEE
net = gross - costs
print(gross.sum())
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
FEE = 0.001
position = (bars["close"] > bars["close"].rolling(20).mean()).astype(int).shift(1)
gross = position * bars["close"].pct_change()
costs = position.diff().abs() * FEE
net = gross - costs
print(net.sum())
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
FEE = 0.001
position = (bars["close"] > bars["close"].rolling(20).mean()).astype(int).shift(1)
gross = position * bars["close"].pct_change()
costs = position.diff().abs() * FEE
net = gross - costs
print(gross.sum(), net.sum())
""",
    check=_check,
    inferred=True,
)
