"""What a program shows or hands on. Only here may a name suggest what a value is for."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import THIS_ROW
from pytest_backtest_audit.analysis.domains.merging import only_marks
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.time import Cause, Phase
from pytest_backtest_audit.analysis.ledger import Act, Decision
from pytest_backtest_audit.analysis.operations import fates, timing, vocabulary
from pytest_backtest_audit.analysis.recognise import costs, trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    Data,
    Method,
    Pair,
    Value,
    members_of,
    parts_of,
    text_of,
)

_INDICATORS = frozenset(
    ["feature", "features", "indicator", "indicators", "factor", "factors", "alpha"]
)
_TARGETS = frozenset(["label", "labels", "target", "targets", "y"])


def hand_on(run: Run, value: Value) -> None:
    """A result leaves the code that we can see, so assume that it is reported."""
    for facts in parts_of(value):
        if facts.events and facts.kind in (Kind.PNL, Kind.CASH):
            trades.report(run, facts)
        elif facts.events:
            costs.report(facts)
        if (
            run.uncalled
            and facts.earns
            and (facts.earns[0].end.touch or facts.earns[0].start.touch)
        ):
            trades.book(run, facts, trades.Booking.RECORDED)


def draw(run: Run, value: Value) -> None:
    hand_on(run, value)
    fates.shown(run, value)


def show(run: Run, value: Value) -> None:
    fates.printed(run, value)
    _note_results(run, value)


def _note_results(run: Run, value: Value) -> None:
    for facts in parts_of(value):
        if facts.marks and facts.marked(Taint.SCORE, Taint.CHOICE):
            run.ledger.shown.append((facts, run.step("decision: reported as the result")))
        elif facts.events and facts.kind in (Kind.PNL, Kind.CASH) and facts.rows is None:
            trades.report(run, facts)


def _suggests(name: str, meanings: frozenset[str]) -> bool:
    found = vocabulary.words(name)
    return bool(found & meanings) and not found & vocabulary.LABELS


def _output(run: Run, key: object, facts: Facts, what: str = "a signal") -> None:
    if facts.rows is not None and facts.reach:
        step = run.step(f"decision: handed on as {what}")
        decision = Decision(Act.OUTPUT, step, facts, THIS_ROW, rows=facts.rows)
        decision.uncalled = run.uncalled
        run.ledger.outputs[key] = decision


def stored(run: Run, container: Value, key: Value) -> None:
    table = container.receiver if isinstance(container, Method) else container
    names = members_of(key.contents.items[1] if isinstance(key, Pair) else key)
    name = text_of(names[0]) if names else ""
    run.stored_at[name] = run.scope, run.node
    if isinstance(table, Data) and name in table.slots and _suggests(name, vocabulary.SIGNALS):
        facts = table.slots[name]
        _output(run, (facts.roots, name), facts)


def returned(run: Run, function: str, value: Value) -> None:
    hand_on(run, value)
    _note_results(run, value)
    for facts in parts_of(value):
        fates.named(run, facts, function)
    fates.escapes(run, value, f"returned by `{function}`, which nothing here is seen to call")
    if not isinstance(value, Data):
        return
    market_data(run, value)
    for name, facts in value.slots.items():
        named = vocabulary.words(name if isinstance(name, str) else function) & _TARGETS
        if named and (ahead := timing.lead(facts)) and ahead.cause is Cause.SHIFT:
            run.ledger.labels.append(facts)
    if not vocabulary.words(function) & vocabulary.LABELS:
        _indicator(run, value)
    if _suggests(function, vocabulary.SIGNALS) and len(value.slots) == 1:
        _output(run, run.node, value.facts)
    elif _suggests(function, _INDICATORS):
        for name, facts in value.slots.items():
            if not isinstance(name, str) or not vocabulary.words(name) & vocabulary.AHEAD:
                _output(run, (run.node, name), facts)


def market_data(run: Run, table: Data) -> None:
    """No label is made by filling or dropping: it is the data itself that has been altered."""
    facts = table.facts
    altered = only_marks(facts, Taint.BACKFILL, Taint.COMPLETE).marks
    if facts.quotes and facts.quotes[0].field is not Field.OTHER:
        # One price of many instruments.
        altered = altered if facts.quotes[0].exact else ()
    if altered and (facts.quotes or table.columns):
        whole = facts._replace(marks=altered)
        _output(run, (run.node, None), whole, what="market data")


def _indicator(run: Run, table: Data) -> None:
    """A series that is computed from prices, to be set beside the module's others."""
    for name, facts in table.slots.items():
        is_label = isinstance(name, str) and vocabulary.words(name) & vocabulary.LABELS
        if (
            facts.rows
            and not (is_label or facts.raw)
            and any(r.phase is not Phase.UNSURE for r in facts.reach)
        ):
            two_sided = tuple([r for r in facts.reach if r.cause is Cause.WINDOW])
            step = run.step("decision: handed on as an indicator")
            run.ledger.indicators.append(
                Decision(Act.OUTPUT, step, Facts(reach=two_sided), THIS_ROW, uncalled=True)
            )
