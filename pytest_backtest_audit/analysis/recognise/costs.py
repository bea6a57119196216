"""Recognising trading costs by what they are charged on."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.merging import derived
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.trails import Trail
from pytest_backtest_audit.analysis.engine import syntax
from pytest_backtest_audit.analysis.ledger import Cost, Decision
from pytest_backtest_audit.analysis.operations import vocabulary
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Const, Value

HIGHEST_RATE = 0.011


def _origin(rate: Const) -> Trail:
    return (rate.step._replace(label=f"origin: the rate is {rate.value:g}"),) if rate.step else ()


def is_rate(value: Value) -> bool:
    if not isinstance(value, Const) or not isinstance(value.value, (int, float)):
        return False
    # A literal zero in a formula is arithmetic; a named one is a setting.
    named_zero = value.value == 0 and value.value is not False and value.step is not None
    return named_zero or 0 < value.value < HIGHEST_RATE


def new_cost(run: Run, rate: Value, *, evident: bool = False) -> Cost:
    here = run.step("path: the cost is computed here")
    if isinstance(rate, Const) and is_rate(rate):
        zero = rate.value == 0
        trail = (*_origin(rate), here) if zero else (here._replace(label="origin: this cost"),)
        cost = Cost(trail, zero, zero and (rate.fallback or run.uncalled), evident=evident)
    else:
        cost = Cost((here,))
    run.ledger.costs.append(cost)
    return cost


def charged_on(run: Run, base: Facts, rate: Value) -> Facts:
    cost = new_cost(run, rate, evident=base.kind is Kind.TURNOVER and base.rows is not None)
    return derived(base, Kind.COST)._replace(events=(cost,))


def charged_on_signed(run: Run, traded: Facts, rate: Value) -> Facts:
    cost = new_cost(run, rate)
    cost.signed = True
    return derived(traded, Kind.COST)._replace(events=(cost,), trait=traded.trait)


def note_named(run: Run, written: cst.BaseExpression, factor: Value) -> None:
    """A setting that is multiplied under a cost's name. A name is good only for a lead."""
    if (
        not isinstance(factor, Const)
        or factor.step is None
        or type(factor.value) not in (int, float)
    ):
        return
    if vocabulary.is_cost_rate(syntax.last_name(written)):
        trail = (*_origin(factor), run.step("path: the cost is computed here"))
        run.ledger.named_costs.append(Cost(trail, factor.value == 0))


def unsign(facts: Facts) -> None:
    for event in facts.events:
        if isinstance(event, Cost):
            event.signed = False


def deduct(facts: Facts, source: Facts) -> None:
    for event in source.events:
        if isinstance(event, Decision):
            event.charged = True
    for event in facts.events:
        if isinstance(event, Cost):
            event.deducted = True
            event.on_cash |= source.rows is None


def tally(facts: Facts) -> None:
    if facts.kind is Kind.COST:
        for event in facts.events:
            if isinstance(event, Cost):
                event.evident = True


def engine_setting(run: Run, amount: Value | None) -> None:
    """A commission, spread or slippage that is handed to an engine."""
    if amount is None:
        return
    zero = isinstance(amount, Const) and amount.value == 0
    trail: Trail = (run.step("decision: the engine is told to charge nothing"),)
    if isinstance(amount, Const) and zero:
        trail = (*_origin(amount), *trail)
    waived = isinstance(amount, Const) and zero and amount.fallback
    run.ledger.costs.append(Cost(trail, zero, waived, engine=True, deducted=True, reported=True))


def report(result: Facts) -> None:
    for event in result.events if result.kind is not Kind.COST else ():
        if isinstance(event, Cost):
            event.reported |= event.deducted
