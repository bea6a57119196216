"""A shift brings later rows into a decision."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.lateness import caused_by
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    return caused_by(ledger, Cause.SHIFT, "a shift")


RULE = Rule(
    id="future-shift",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A shift brings later rows into a decision.",
    explanation=(
        "A negative shift gives row t the values of a later row. That is how a label is made,"
        " but a signal or a model's features must not read it."
    ),
    fix="Shift the other way, or keep the shifted value for the label alone.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"].shift(-1) > bars["close"]
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].shift(1)
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
signal = bars["close"] > bars["close"].shift(1)
pnl = signal * bars["close"].pct_change().shift(-1)
""",
    check=_check,
)
