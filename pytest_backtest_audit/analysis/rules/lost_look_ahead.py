"""A value reads later rows, and could not be followed to its end."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.losses import losses
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw, Severity


def _check(ledger: Ledger) -> Iterator[Verdict]:
    yield from losses(ledger, "this reads later rows", whole_sample=False)
    for call in ledger.unread_calls.values():
        message = f"code that may look ahead was not read: {call.label}"
        yield Verdict(message, (call._replace(label=f"lost: {call.label}"),), lost_at=call)


RULE = Rule(
    id="lost-look-ahead",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A value reads later rows, and could not be followed to its end.",
    explanation=(
        "This is a lead, not an accusation. The value looks ahead, and then goes where the"
        " analyzer cannot follow: into a package, a file, or code in which it found no trade."
        " A label, a later price or a forward return is no lead, nor is what is only plotted."
        " A call past the analyzer's limits is a lead too, since what it does was not read."
    ),
    fix=(
        "If the value is traded, make it read only the past. If your own engine trades it, name"
        " that function in `order-functions`. Otherwise waive this, saying what the value is for."
    ),
    flawed="""\
import pandas as pd
from house_engine import simulate

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trend = bars["close"].rolling(5, center=True).mean()
simulate(bars, bars["close"] > trend)
""",
    repaired="""\
import pandas as pd
from house_engine import simulate

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trend = bars["close"].rolling(5).mean()
simulate(bars, bars["close"] > trend)
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
trend = bars["close"].rolling(5, center=True).mean()
trend.plot()
""",
    check=_check,
    severity=Severity.WARNING,
    follows_up=True,
)
