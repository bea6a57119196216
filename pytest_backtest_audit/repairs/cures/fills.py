"""Fills that could have been had."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.quotes import Field, Touch
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.sources.sites import Site, argument, called, code

_SWITCHES = ("coc", "trade_on_close")


def next_bar_fill(case: Case) -> Iterator[Proposal]:
    if not (call := case.call):
        return
    switch = argument(call, 0 if called(call) == "set_coc" else None, *_SWITCHES)
    for splices in case.set_value(switch, False) if switch else ():
        yield Proposal("fill at the next bar's open", splices)


def pay_the_spread(case: Case) -> Iterator[Proposal]:
    if case.origin and isinstance(choice := case.origin.node, cst.IfExp):
        swapped = case.put(choice.body, code(choice.orelse)) + case.put(
            choice.orelse, code(choice.body)
        )
        yield Proposal("buy at the ask and sell at the bid", swapped)


def fill_through_gap(case: Case) -> Iterator[Proposal]:
    """All of a module's stops at once: one that heeds the open makes the rule trust the others."""
    quotes = (v.trade.quote for v in case.verdicts_of_rule if v.trade)
    stops = {code(quote.touch.level) for quote in quotes if quote and quote.touch}
    splices = []
    for node, sights in list(case.run.sights.items()):
        touches = [
            quote.touch
            for sight in sights
            for quote in sight.facts.quotes
            if quote.touch and quote.trail and quote.trail[-1].node is node
        ]
        level = case.site_of(node) if touches and code(node) in stops else None
        if level and not level.within(cst.Comparison):
            opened = _open_beside(case, touches[0], level)
            if not opened or len({touch.side for touch in touches}) > 1:
                return
            worse = "min" if touches[0].side is Field.LOW else "max"
            splices += case.put(node, f"{worse}({level.text}, {opened})")
    yield Proposal("fill a stop at the open when the bar opens beyond it", splices)


def _open_beside(case: Case, touch: Touch, level: Site) -> str | None:
    """The open of the bar whose extreme was tested, spelled as that extreme is."""
    test = case.site(touch.step)
    for site in test.walk() if test else ():
        sight = case.sight(site.node)
        quotes = sight.facts.quotes if sight and sight.facts.rows is None else ()
        if not any(quote.field is touch.side and quote.exact for quote in quotes):
            continue
        if opened := _as_open(site.text, touch.side.value):
            return opened
        # Or each column is an array of its own.
        row, visible = (
            re.fullmatch(r"(\w+)((?:\.iloc)?\[.*\])", site.text),
            dict(case.visible(level.node)),
        )
        for name, held in visible.items() if row and row[1] in visible else ():
            is_open = any(quote.field is Field.OPEN and quote.exact for quote in held.facts.quotes)
            if (
                row
                and is_open
                and held.width == 1
                and _is_in_step(held.facts, visible[row[1]].facts)
            ):
                return name + row[2]
    return None


def _is_in_step(first: Facts, second: Facts) -> bool:
    is_alike = first.rows and second.rows and first.rows.same_as(second.rows)
    return bool(is_alike) and {q.time for q in first.quotes} == {q.time for q in second.quotes}


def _as_open(text: str, extreme: str) -> str | None:
    """The same read of the open's column, spelled as the one extreme that it names is."""
    for spell in (str.lower, str.title, str.upper):
        column = rf"""(?<=[."']){spell(extreme)}\b"""
        if len(re.findall(column, text)) == 1:
            return re.sub(column, spell("open"), text)
    return None
