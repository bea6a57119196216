"""What a loop is for: stepping through time, or trying settings."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import Linear, Role, Symbol
from pytest_backtest_audit.analysis.domains.merging import only_marks, with_marks
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.engine import syntax
from pytest_backtest_audit.analysis.operations import comparison, dates, iteration, timing
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.recognise.searches import note_threshold
from pytest_backtest_audit.analysis.run import Loop, Run
from pytest_backtest_audit.analysis.values import (
    Const,
    Data,
    Items,
    Mapping,
    Stream,
    Value,
    changed,
    number_of,
)


def new_loop(run: Run) -> Loop:
    clock, decisions = Symbol("t", Role.CLOCK), len(run.ledger.decisions)
    return Loop(clock, Linear.of(clock), run.step(""), len(run.calls), decisions_before=decisions)


def as_stream(run: Run, source: Value) -> Stream:
    stream = iteration.as_stream(run, source)
    run.loops[-1].rows = stream.rows
    return stream


def gate(condition: Facts) -> Facts:
    return comparison.guarding(condition)._replace(rows=None)


def picked(presence: Facts) -> Facts:
    return only_marks(presence, *selection.INHERITED)


def counted(run: Run, start: Value) -> Value:
    is_date = isinstance(start, Data) and start.facts.kind is Kind.DATE
    return Data(Facts(Kind.DATE if is_date else Kind.INDEX, number=run.loops[-1].now))


def goes_on_while(run: Run, condition: Facts) -> None:
    note_threshold(run, condition, leaves_if=False)


def went_through(run: Run, stream: Stream) -> None:
    if stream.rows and any(root.of_bars for root in stream.unsure):
        timing.walk(run, Facts(rows=stream.rows, roots=stream.unsure), run.loops[-1].now)


def tried(run: Run, value: Value) -> Value:
    """A loop's numbers may turn out to be parameters under trial."""
    loop = run.loops[-1]
    mark = Mark(Taint.VARIANT, (loop.step._replace(label="path: variants are tried"),), detail=loop)

    def vary(item: Value, depth: int = 0) -> Value:
        if isinstance(item, Items) and depth < 2:
            items, more, presence = item.contents
            return Items([vary(inner, depth + 1) for inner in items], more, presence)
        if isinstance(item, Mapping) and depth < 2:
            return Mapping({key: vary(inner, depth + 1) for key, inner in item.slots.items()})
        numeric = isinstance(item, Const) or (
            isinstance(item, Data) and not (item.facts.reach or item.facts.rows)
        )
        if (numeric and number_of(item) is not None) or (depth and dates.literal(item)):
            return changed(item, lambda facts: with_marks(facts, mark))
        return item

    return vary(value)


def needs_second_pass(run: Run) -> bool:
    """State carried from bar to bar, and a best-so-far score, only show the second time."""
    loop = run.loops[-1]
    inner = any(outer.clock in run.ledger.walks for outer in run.loops[:-1])
    scanning = inner and loop.first is not None and loop.first.has(Role.CLOCK)
    return (loop.clock in run.ledger.walks and not scanning) or bool(loop.scores)


def may_be_excluded_column(run: Run, clause: cst.CompFor) -> bool:
    """A filter that cannot be evaluated may be just what keeps a label out of the features."""
    name = run.scope.slots.get(syntax.dotted(clause.target))
    return isinstance(name, Const) and name.facts.trait is Trait.LOOKS_AHEAD
