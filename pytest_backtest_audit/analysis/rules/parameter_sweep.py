"""Many variants are scored on one sample."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw, Severity


def _check(ledger: Ledger) -> Iterator[Verdict]:
    if any(facts.marked(Taint.CHOICE) for facts, _ in ledger.shown):
        return
    for facts, step in ledger.shown:
        scores, tried = facts.marked(Taint.SCORE), facts.marked(Taint.VARIANT)
        if tried and scores and scores[-1].about is Kind.PNL and scores[-1].rows.reach_the_end:
            origin = tried[-1].trail[0]._replace(label="origin: variants are tried")
            yield Verdict("several variants are scored on the same rows", (origin, step))


RULE = Rule(
    id="parameter-sweep",
    flaw=Flaw.DATA_SNOOPING,
    summary="Many variants are scored on one sample.",
    explanation=(
        "A sweep that is shown whole is honest, but whoever reads it will pick the best row."
    ),
    fix="Hold later rows out, and test any variant that you pick on those.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


for window in (10, 20, 50):
    print(window, sharpe(bars["close"], window))
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


print(sharpe(bars["close"], 20))
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)


def sharpe(close, window):
    signal = close > close.rolling(window).mean()
    pnl = signal.shift(1) * close.pct_change()
    return pnl.mean() / pnl.std()


for name in ("open", "close"):
    print(name, sharpe(bars[name], 20))
""",
    check=_check,
    severity=Severity.WARNING,
)
