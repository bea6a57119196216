"""Market orders buy at the bid and sell at the ask."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger, Sighting
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for trail in ledger.seen(Sighting.EARNS_THE_SPREAD):
        yield Verdict("each order earns the spread that it would really pay", trail)


RULE = Rule(
    id="earned-spread",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="Market orders buy at the bid and sell at the ask.",
    explanation=(
        "An order that must fill at once crosses the spread. With the sides swapped, the more"
        " the strategy trades, the more it seems to make."
    ),
    fix="Buy at the ask and sell at the bid.",
    flawed="""\
cash = 0.0
for quote in pd.read_csv("quotes.csv").itertuples():
    order = 100 if quote.pressure > 0.3 else -100
    price = quote.bid if order > 0 else quote.ask
    cash -= order * price
""",
    repaired="""\
cash = 0.0
for quote in pd.read_csv("quotes.csv").itertuples():
    order = 100 if quote.pressure > 0.3 else -100
    price = quote.ask if order > 0 else quote.bid
    cash -= order * price
""",
    lookalike="""\
cash = 0.0
for quote in pd.read_csv("quotes.csv").itertuples():
    holding = 100 if quote.pressure > 0.3 else -100
    exit_price = quote.bid if holding > 0 else quote.ask
    cash += holding * exit_price
""",
    check=_check,
)
