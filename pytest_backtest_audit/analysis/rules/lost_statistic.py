"""Rows are set against a statistic of the whole sample, and could not be followed to their end."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.losses import losses
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw, Severity


def _check(ledger: Ledger) -> Iterator[Verdict]:
    return losses(ledger, "every row learns of the whole sample here", whole_sample=True)


RULE = Rule(
    id="lost-statistic",
    flaw=Flaw.FULL_SAMPLE_LEAKAGE,
    summary="Rows are set against the whole sample, and could not be followed to their end.",
    explanation=(
        "This is a lead, not an accusation. A series is scaled, ranked or compared by a statistic"
        " of all its rows, and then goes where the analyzer cannot follow. A statistic that stays"
        " a single figure is no lead."
    ),
    fix=(
        "If the series is traded, use an expanding or a rolling statistic. If your own engine"
        " trades it, name that function in `order-functions`. Otherwise waive this, saying why."
    ),
    flawed="""\
import pandas as pd
from house_engine import simulate

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
usual = bars["close"].mean()
simulate(bars, bars["close"] < usual)
""",
    repaired="""\
import pandas as pd
from house_engine import simulate

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
usual = bars["close"].expanding().mean()
simulate(bars, bars["close"] < usual)
""",
    lookalike="""\
import pandas as pd
from house_reports import publish

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
usual = bars["close"].mean()
publish("average price", usual)
""",
    check=_check,
    severity=Severity.WARNING,
    follows_up=True,
)
