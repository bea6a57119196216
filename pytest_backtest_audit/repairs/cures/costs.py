"""Charging the costs that the program already works out. No cure here picks a rate."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.role import Event, Kind, Trait
from pytest_backtest_audit.analysis.ledger import Act, Cost, Decision
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.shapes import PANDAS
from pytest_backtest_audit.repairs.watching import Sight
from pytest_backtest_audit.sources.sites import Site, called, code, next_call, operand, receiver

_SUMMARY = "subtract the costs from the result"


def charge_each_leg(case: Case) -> Iterator[Proposal]:
    summary = "charge each trade, not their net"
    for node, sights in list(case.run.sights.items()):
        legs = receiver(node) if sights[0].facts.trait is Trait.NETTED else None
        if legs and called(node) == "sum" and case.library(legs) == PANDAS:
            after = next_call(case.site_of(node))
            is_abs = after and isinstance(after.node, cst.Call) and called(after.node) == "abs"
            moved = case.drop_method(after.node) if after and is_abs else []  # type: ignore[arg-type]
            yield Proposal(summary, case.append(legs, ".abs()") + moved)
    if case.origin and isinstance(product := case.origin.node, cst.BinaryOperation):
        for side in (product.left, product.right):
            sight = case.sight(side)
            if sight and sight.facts.trait is Trait.TRADED and case.library(side) == PANDAS:
                yield Proposal(summary, case.append(side, ".abs()"))


def charge_costs(case: Case) -> Iterator[Proposal]:
    trade = case.trades[0] if case.trades else None
    site = trade and case.site(trade.step)
    owed = _places(cost for cost in case.ledger.costs if cost.evident and not cost.zero)
    totals = [
        (target, sight)
        for target, sight in case.run.bindings
        if sight.facts.kind is Kind.COST and owed <= _places(sight.facts.events)
    ]
    if not (trade and site and totals):
        return
    total, sight = totals[0]
    if trade.act is Act.FILL:
        yield from _from_cash(case, site, total)
    else:
        yield from _from_returns(case, trade, total, sight)


def _places(events: Iterable[Event]) -> set[object]:
    return {event.trail[-1].node for event in events if isinstance(event, Cost)}


def _from_cash(case: Case, booking: Site, cost: cst.BaseExpression) -> Iterator[Proposal]:
    """The cost must be that of this very fill, so it is worked out in the same block."""
    node, block = booking.statement.node, booking.within(cst.IndentedBlock)
    is_beside = block is case.site_of(cost).within(cst.IndentedBlock)
    if isinstance(node, cst.AugAssign) and is_beside and isinstance(cost, cst.Name):
        is_ready = cost.value in dict(case.visible(node.value))
        sign = {cst.SubtractAssign: "+", cst.AddAssign: "-"}.get(type(node.operator))
        if sign and is_ready and isinstance(node.value, cst.BinaryOperation | cst.Name):
            yield Proposal(_SUMMARY, case.wrap(node.value, "", f" {sign} {cost.value}"))


def _from_returns(
    case: Case, trade: Decision, cost: cst.BaseExpression, priced: Sight
) -> Iterator[Proposal]:
    """Each use of the gross result that follows the costs' own line becomes a use of the net."""
    scope, splices = case.site_of(cost).scope, []
    for site in scope.walk():
        sight = case.sight(site.node)
        is_read = isinstance(site.node, cst.Name | cst.Subscript | cst.Attribute)
        if not (sight and is_read and sight.step > priced.step and sight.width == 1):
            continue
        facts = sight.facts
        is_gross = trade in facts.events and not any(isinstance(e, Cost) for e in facts.events)
        if is_gross and facts.kind is Kind.PNL and facts.rows and not _is_netted(case, site):
            if not (sight.shape and priced.shape and sight.shape.columns is priced.shape.columns):
                return
            assert isinstance(site.node, cst.BaseExpression)
            splices += case.put(site.node, f"({operand(site.node)} - {code(cost)})")
    yield Proposal(_SUMMARY, splices)


def _is_netted(case: Case, gross: Site) -> bool:
    result = case.sight(gross.around)
    return bool(result and any(isinstance(event, Cost) for event in result.facts.events))
