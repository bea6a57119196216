"""A trade is filled at a price from before its signal was known."""

from collections.abc import Iterator
from itertools import takewhile

from pytest_backtest_audit.analysis.domains.quotes import Field, Quote
from pytest_backtest_audit.analysis.domains.time import Phase
from pytest_backtest_audit.analysis.ledger import Act, Ledger
from pytest_backtest_audit.analysis.operations import vocabulary
from pytest_backtest_audit.analysis.rules.lateness import Late, late_reads, reads_ahead
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _price(quote: Quote) -> tuple[object, ...]:
    return quote.time, quote.phase, quote.field, quote.series


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for decision, touch, _ in ledger.level_fills:
        if touch.set_by is not None and not touch.set_by.doubt:
            message = "the order's level is worked out from the very bar that fills it"
            trail = (*touch.set_by.trail[:1], touch.step, decision.step)
            hedge = "the bar may really have moved in that order"
            yield Verdict(message, trail, hedge, trade=decision)
    for late in late_reads(ledger):
        decision = late.decision
        if decision.act not in (Act.FILL, Act.ORDER) or reads_ahead(late) or late.by.terms:
            continue
        resting = late.reach.phase is Phase.DURING and late.by.constant
        if resting or (decision.quote and decision.quote.field is Field.LEVEL):
            continue  # an order that waits at a price is filled when a later bar reaches it
        unplaced = late.reach.phase is Phase.UNSURE and not late.by.constant
        if late.reach.tested and not unplaced and (decision.quote or decision.phase is Phase.OPEN):
            yield _verdict(ledger, late)


def _verdict(ledger: Ledger, late: Late) -> Verdict:
    verdict = late.verdict("the trade is filled at a price from before its signal was known")
    read = {vocabulary.price_field(series.symbol.name) for series in late.reach.series}
    if read == {Field.VOLUME}:
        return verdict._replace(hedge="the bar's volume may only limit what is filled")
    if _was_paid_before(ledger, late):
        return verdict._replace(hedge="the price was already paid, and may only be read back here")
    quote = late.decision.quote
    if quote and len(late.reach.series) > 2 and quote.series in late.reach.series:
        # Sizes, stops and exits at several prices all run together in a large simulator.
        return verdict._replace(hedge="the whole bar is read, perhaps to work out the fill")
    return verdict


def _was_paid_before(ledger: Ledger, late: Late) -> bool:
    """An exit works out its profit from the entry's price, which its own signal did not pick."""
    trade = late.decision
    if trade.quote is None:
        return False
    return any(
        other.quote is not None
        and _price(other.quote) == _price(trade.quote)
        and other.buying is trade.buying
        and late.reach.time not in [r.time for r in other.facts.reach if r.phase > Phase.OPEN]
        for other in takewhile(lambda each: each is not trade, ledger.trades)
    )


RULE = Rule(
    id="signal-after-fill",
    flaw=Flaw.LOOKAHEAD_BIAS,
    summary="A trade is filled at a price from before its signal was known.",
    explanation=(
        "Today's close, high and low are not known at today's open, so an order that depends on"
        " them cannot fill there."
    ),
    fix="Fill at the next bar's open, or decide from the previous bar.",
    flawed="""\
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
average = bars["close"].rolling(20).mean()
cash, shares = 10_000.0, 0
for i in range(20, len(bars) - 1):
    if shares == 0 and bars["close"].iloc[i] > average.iloc[i]:
        shares = 10
        cash -= shares * bars["open"].iloc[i] * 1.001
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
    if shares == 0 and bars["open"].iloc[i] > average.iloc[i - 1]:
        shares = 10
        cash -= shares * bars["open"].iloc[i] * 1.001
""",
    check=_check,
)
