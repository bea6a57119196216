"""A setting is keyed to typed-in dates."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.hindsight import carried
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for leak in carried(ledger, Taint.DATED_SETTING):
        yield leak.verdict("the strategy's settings change on dates picked with hindsight")


RULE = Rule(
    id="dated-settings",
    flaw=Flaw.REGIME_OVERFIT,
    summary="A setting is keyed to typed-in dates.",
    explanation=(
        "A parameter, weight or side that changes on particular dates was tuned by someone who"
        " knew what happened on them."
    ),
    fix="Use one setting throughout, or switch it by a rule that reads the market.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
leverage = pd.Series(1.0, index=bars.index)
leverage.loc["2020-04-01":"2021-12-31"] = 2.0
signal = leverage * (bars["close"] > bars["close"].rolling(20).mean())
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
leverage = pd.Series(1.0, index=bars.index)
leverage.loc[bars["vix"] < 15] = 2.0
signal = leverage * (bars["close"] > bars["close"].rolling(20).mean())
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
leverage = pd.Series(1.0, index=bars.index)
leverage.loc[:"2009-12-31"] = 0.0
signal = leverage * (bars["close"] > bars["close"].rolling(20).mean())
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    check=_check,
    inferred=True,
)
