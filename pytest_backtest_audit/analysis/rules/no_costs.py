"""No trading cost is modelled."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw, Severity


def _check(ledger: Ledger) -> Iterator[Verdict]:
    if any(cost.deducted or cost.evident for cost in ledger.costs):
        return
    for trade in ledger.trades:
        is_booked = trade.act is Act.FILL or (trade.act is Act.EARN and trade.reports)
        if is_booked and trade.is_understood and not trade.uncalled:
            step = trade.step._replace(label="origin: nothing is charged on this trade")
            yield Verdict("the backtest models no trading costs", (step,))
            return


RULE = Rule(
    id="no-costs",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="No trading cost is modelled.",
    explanation="A result before costs flatters any strategy that trades often.",
    fix="Charge a cost on each change of position.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
position = (bars["close"] > bars["close"].rolling(20).mean()).astype(int).shift(1)
gross = position * bars["close"].pct_change()
print(gross.sum())
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
position = (bars["close"] > bars["close"].rolling(20).mean()).astype(int).shift(1)
gross = position * bars["close"].pct_change()
print((gross - position.diff().abs() * 0.001).sum())
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
print(bars["close"].pct_change().sum())
""",
    check=_check,
    severity=Severity.WARNING,
)
