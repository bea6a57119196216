"""Every trading cost is set to zero."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw

_FREE = "trading is free: every cost is set to zero"
_NAMED = "only its name says that this is a cost"


def _check(ledger: Ledger) -> Iterator[Verdict]:
    others = any(not cost.zero for cost in ledger.named_costs)
    charged = [cost for cost in ledger.costs if cost.deducted]
    if not charged or any(not cost.zero for cost in charged):
        # Any small factor may have been taken for a cost; only an evident one clears the named.
        if not others and not any(
            not cost.zero and (cost.engine or cost.evident) for cost in charged
        ):
            for cost in ledger.named_costs:
                yield Verdict(
                    _FREE, cost.trail, _NAMED, lost_at=cost.trail[-1]._replace(label=_NAMED)
                )
        return
    for cost in charged:
        if cost.engine or any(trade.act is not Act.ORDER for trade in ledger.trades):
            hedge = "the zero is a default, which may be overridden" if cost.waived else ""
            if cost.compared and not cost.evident:
                hedge = "the zero may be the offset of an order's level, and no cost"
            if others:
                hedge = "another setting is named like a cost, and may be charged"
            yield Verdict(_FREE, cost.trail, hedge)


RULE = Rule(
    id="zero-costs",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="Every trading cost is set to zero.",
    explanation=(
        "The code has a place for costs and fills it with nothing. A zero commission beside a"
        " non-zero slippage is sound, and a zero that is only a default is a warning."
    ),
    fix="Charge the commission, spread and slippage that you would really pay.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
FEE = 0.0
position = (bars["close"] > bars["close"].rolling(20).mean()).astype(int).shift(1)
gross = position * bars["close"].pct_change()
costs = position.diff().abs() * FEE
net = gross - costs
print(net.sum())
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
FEE = 0.0
position = (bars["close"] > bars["close"].rolling(20).mean()).astype(int).shift(1)
gross = position * bars["close"].pct_change()
costs = position.diff().abs() * (FEE + 0.0005)
net = gross - costs
print(net.sum())
""",
    check=_check,
    inferred=True,
)
