"""A trade is filled at the very close that made its signal."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.time import Phase
from pytest_backtest_audit.analysis.ledger import Ledger, Sighting
from pytest_backtest_audit.analysis.rules.lateness import MAY_BE_A_LAG, same_series
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw, Severity


def _check(ledger: Ledger) -> Iterator[Verdict]:
    policy = ledger.conventions.same_close_fills
    if policy == "allow":
        return
    for trail in ledger.seen(Sighting.CLOSE_FILL_SWITCH):
        message = "the engine is switched to fill at the close that made the signal"
        yield Verdict(message, trail, level=Severity.ERROR)
    if policy == "forbid":
        for verdict in (*_in_loops(ledger), *_vectorised(ledger)):
            yield verdict._replace(level=Severity.ERROR)
    else:
        yield from _in_loops(ledger)


def _vectorised(ledger: Ledger) -> Iterator[Verdict]:
    """A position that earns from a close onwards was bought at that close."""
    for trade in ledger.trades:
        start = trade.interval.start if trade.interval else None
        if start is None or start.field not in (Field.CLOSE, Field.OTHER):
            continue
        for reach in trade.facts.reach:
            closes = reach.phase is Phase.CLOSE and start.field is Field.CLOSE
            if (reach.time - start.time).sign == 0 and (closes or same_series(reach, start)):
                message = "the position is taken at the close that made its signal"
                hedge = MAY_BE_A_LAG if reach.doubt else ""
                yield Verdict(message, (*reach.trail, trade.step), hedge, reach.doubt, trade=trade)


def _in_loops(ledger: Ledger) -> Iterator[Verdict]:
    message = "the trade is filled at the close that made its signal"
    for decision in ledger.trades:
        quote = decision.quote
        if quote is None or quote.field not in (Field.CLOSE, Field.OTHER):
            continue
        for reach in decision.facts.reach:
            if not reach.tested or (reach.time - quote.time).sign != 0:
                continue
            trail = (*quote.trail[:1], *reach.trail[:2], *quote.trail[1:], decision.step)
            closes = reach.phase is Phase.CLOSE and quote.field is Field.CLOSE
            if closes or same_series(reach, quote):
                hedge = MAY_BE_A_LAG if reach.doubt else ""
            elif reach.phase is Phase.UNSURE and quote.field is Field.CLOSE:
                same_row = quote.series and any(s.root is quote.series.root for s in reach.series)
                hedge = (
                    ""
                    if same_row and not reach.doubt
                    else "the signal may have been lagged elsewhere"
                )
            else:
                continue
            yield Verdict(message, trail, hedge, reach.doubt, trade=decision)


RULE = Rule(
    id="same-close-fill",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="A trade is filled at the very close that made its signal.",
    explanation=(
        "By the time that a close is known, it can no longer be traded. Many teams accept that"
        " as a convention, so the setting `same-close-fills` decides. With `warn`, the default, a"
        " loop that books the trade there is a warning, a signal that is lagged one row against"
        " close-to-close returns passes, and an engine that is switched to fill there is an error."
        " With `forbid` all three are errors, and with `allow` none is reported."
    ),
    fix="Fill at the next bar's open.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
average = bars["close"].rolling(20).mean()
cash, shares = 10_000.0, 0
for i in range(20, len(bars) - 1):
    if shares == 0 and bars["close"].iloc[i] > average.iloc[i]:
        shares = 10
        cash -= shares * bars["close"].iloc[i] * 1.001
""",
    repaired="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
average = bars["close"].rolling(20).mean()
cash, shares = 10_000.0, 0
for i in range(20, len(bars) - 1):
    if shares == 0 and bars["close"].iloc[i] > average.iloc[i]:
        shares = 10
        cash -= shares * bars["open"].iloc[i + 1] * 1.001
""",
    lookalike="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
average = bars["close"].rolling(20).mean()
cash, shares = 10_000.0, 0
for i in range(20, len(bars) - 1):
    if shares == 0 and bars["close"].iloc[i] > average.iloc[i]:
        shares = cash // bars["close"].iloc[i]
        cash -= shares * bars["open"].iloc[i + 1] * 1.001
""",
    check=_check,
    severity=Severity.WARNING,
)
