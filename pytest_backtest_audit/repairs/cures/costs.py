"""Charging the costs that the program already works out. No cure here picks a rate."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import libcst as cst

from pytest_backtest_audit.analysis.domains.role import Event, Kind, Trait
from pytest_backtest_audit.analysis.ledger import Act, Cost, Decision
from pytest_backtest_audit.analysis.recognise.costs import HIGHEST_RATE
from pytest_backtest_audit.repairs.case import Case, Proposal
from pytest_backtest_audit.repairs.shapes import PANDAS, UFUNCS
from pytest_backtest_audit.repairs.watching import Sight
from pytest_backtest_audit.sources.sites import (
    Site,
    argument,
    called,
    code,
    column_of,
    next_call,
    receiver,
)

_SUMMARY = "subtract the costs from the result"


def charge_each_leg(case: Case) -> Iterator[Proposal]:
    summary = "charge each trade, not their net"
    for node, sights in list(case.run.sights.items()):
        legs = receiver(node) if sights[0].facts.trait is Trait.NETTED else None
        if legs and called(node) == "sum" and case.library(legs) == PANDAS:
            after = outer.node if (outer := next_call(case.site_of(node))) else None
            moved = (
                case.drop_method(after)
                if isinstance(after, cst.Call) and called(after) == "abs"
                else []
            )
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
    if not 0 < _scale(case, cost, priced.step) < HIGHEST_RATE:
        return  # it may be in money, where the result is a fraction
    splices, net = [], set[str]()
    for site in case.site_of(cost).scope.walk():
        sight, node = case.sight(site.node), site.node
        if not (sight and isinstance(node, cst.Name | cst.Subscript | cst.Attribute)):
            continue
        facts, statement = sight.facts, site.statement.node
        is_gross = facts.kind is Kind.PNL and trade in facts.events and not _places(facts.events)
        if not (is_gross and facts.rows and sight.width == 1 and sight.step > priced.step):
            continue
        if _name(node) not in net and not _is_netted(case, site):
            is_alike = sight.shape and priced.shape and sight.shape.columns is priced.shape.columns
            if not is_alike or _scale(case, node, sight.step) != 1:
                return
            splices += case.put(node, f"({site.text} - {code(cost)})")
        if isinstance(statement, cst.Assign):
            net.update(_name(each.target) for each in statement.targets)
    yield Proposal(_SUMMARY, splices)


def _name(node: cst.CSTNode) -> str:
    return column_of(node) or code(node)


def _scale(case: Case, node: cst.CSTNode | None, before: int) -> float:
    """What a position, its change or its return is multiplied by. NaN if that is not known."""
    sight, number = case.sight(node), case.number(node)
    if number and not number.terms:
        return abs(number.constant)
    if node is None or (sight and sight.facts.kind in (Kind.POSITION, Kind.RETURN)):
        return 1 if node else math.nan
    if isinstance(node, cst.BinaryOperation):
        left, right = (_scale(case, side, before) for side in (node.left, node.right))
        if isinstance(node.operator, cst.Divide):
            return left / right if right else math.nan
        return left * right if isinstance(node.operator, cst.Multiply) else left + right
    if isinstance(node, cst.Call):
        return _scale(
            case,
            argument(node, 0) if called(node) in UFUNCS and node.args else receiver(node),
            before,
        )
    for target, bound in reversed(case.run.bindings):
        if bound.step <= before and code(target) == code(node):
            value = getattr(case.site_of(target).statement.node, "value", None)
            return _scale(case, value, bound.step - 1)
    return 1 if sight and sight.facts.kind is Kind.PNL else math.nan


def _is_netted(case: Case, gross: Site) -> bool:
    result = case.sight(gross.around)
    return bool(result and any(isinstance(event, Cost) for event in result.facts.events))
