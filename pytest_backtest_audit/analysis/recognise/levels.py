"""Prices that are read under a test of the bar's range, where a resting order fills."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.quotes import Field, Quote
from pytest_backtest_audit.analysis.domains.time import Phase
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.engine import syntax
from pytest_backtest_audit.analysis.operations import vocabulary
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Value


def at_level(run: Run, node: cst.BaseExpression, value: Value) -> Value:
    """Under `if low <= stop:`, `stop` is the price at which that order is said to fill."""
    if not run.touches or not isinstance(value, Data):
        return value
    for touch in run.touches:
        if touch.side is Field.OPEN:
            if not run.testing and _is_open(value.facts):
                run.ledger.handles_gaps = True
                value = _after_a_gap(run, value)
        elif syntax.same_expression(node, touch.level):
            trail = (touch.step, Step(run.scope.parsed, node, "path: filled at the level itself"))
            earlier = [missed for missed in run.missed if missed.time == touch.time]
            if earlier and all(missed.side not in (touch.side, Field.OPEN) for missed in earlier):
                touch = touch._replace(after=earlier[-1].step)
            if type(node) is not cst.Name:
                field = syntax.dotted(node).rpartition(".")[2]
                touch = touch._replace(is_stop=vocabulary.is_stop(field))
            same_bar = (r for r in value.facts.reach if r.time == touch.time and not r.tested)
            touch = touch._replace(set_by=next((r for r in same_bar if r.phase > Phase.OPEN), None))
            quote = Quote(touch.time, Phase.DURING, Field.LEVEL, None, False, None, trail, touch)
            return Data(Facts(reach=value.facts.reach, marks=value.facts.marks, quotes=(quote,)))
    return value


def _after_a_gap(run: Run, opened: Data) -> Data:
    """An order that the bar's range fills, but at the open because that lies beyond its level."""
    reached = next((touch for touch in run.touches if touch.side is not Field.OPEN), None)
    if reached is None:
        return opened
    quote = Quote(reached.time, Phase.DURING, Field.LEVEL, None, False, touch=reached)
    return Data(opened.facts._replace(quotes=(quote,)))


def _is_open(facts: Facts) -> bool:
    return any(quote.field is Field.OPEN for quote in facts.quotes)
