"""An engine's default fills on the signal's own bar."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger, Sighting
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw, Severity


def _check(ledger: Ledger) -> Iterator[Verdict]:
    policy = ledger.conventions.same_close_fills
    level = Severity.ERROR if policy == "forbid" else None
    for trail in ledger.seen(Sighting.ENGINE_CLOSE_FILL) if policy != "allow" else ():
        yield Verdict("the engine fills each signal at the close that made it", trail, level=level)


RULE = Rule(
    id="engine-same-bar-fill",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="An engine's default fills on the signal's own bar.",
    explanation=(
        "vectorbt and bt trade a signal at the close of its own row unless it is moved. That"
        " does not earn the bar's return, but it is a price that had already gone. The setting"
        " `same-close-fills` can make this an error, or allow it."
    ),
    fix="Move the signals forward one bar.",
    flawed="""\
import vectorbt as vbt
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
entries = bars["close"] > bars["close"].rolling(20).mean()
result = vbt.Portfolio.from_signals(bars["close"], entries, ~entries, fees=0.001)
""",
    repaired="""\
import vectorbt as vbt
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
entries = bars["close"] > bars["close"].rolling(20).mean()
entries = entries.shift(1, fill_value=False)
result = vbt.Portfolio.from_signals(bars["close"], entries, ~entries, fees=0.001)
""",
    lookalike="""\
import vectorbt as vbt
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
entries = bars["close"] > bars["close"].rolling(20).mean()
result = vbt.Portfolio.from_signals(bars["close"], entries, ~entries, fees=0.001,
                                    price=bars["open"].shift(-1))
""",
    check=_check,
    severity=Severity.WARNING,
)
