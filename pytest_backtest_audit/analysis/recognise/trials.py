"""Calls that a loop repeats with other settings, whose results are scores by their names.

A search is thus recognised even where the backtest that it repeats cannot be followed.
"""

from __future__ import annotations

from collections.abc import Hashable

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import LENGTH
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import unknown_rows
from pytest_backtest_audit.analysis.ledger import Trial, trials_in
from pytest_backtest_audit.analysis.operations import dates, vocabulary
from pytest_backtest_audit.analysis.recognise import selection, trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    REST,
    Data,
    Instance,
    Items,
    Mapping,
    Value,
    changed,
    entries_of,
    facts_of,
    own_facts,
)

_HELD_OUT = frozenset({"test", "oos", "out", "holdout"})
_PARTS = _HELD_OUT | {"train", "training", "is", "insample", "val", "valid", "validation", "wf"}


def after_call(run: Run, callee: str, values: list[Value], result: Value, *, seen: bool) -> Value:
    """Note the sample that a call was given, and mark its result if it is one try of many."""
    ledger = run.ledger
    if not (run.loops or ledger.trials) or run.timeline is not None:
        return result
    given = [own_facts(value) for value in values]
    held = (own_facts(e) for v in values if isinstance(v, Instance) for e in entries_of(v)[:24])
    tables = list(filter(_is_table, given)) or list(filter(_is_table, held))
    if not tables:
        return result
    sample = _sample(tables, values)
    roots = frozenset().union(*[facts.roots for facts in tables])
    samples = ledger.samples.setdefault(callee, set())
    is_result = tables[0].kind in (Kind.PNL, Kind.CASH) or tables[0].marked(Taint.VARIANT)
    if any(root.loaded or root.returned for root in roots) and not is_result:
        samples.add(sample)
    if not run.variants:
        for facts in given:
            for choice in facts.marked(Taint.CHOICE):
                if (source := ledger.trial_behind(choice)) and _reads_more(tables, source):
                    ledger.samples[source.callee] |= {sample, None}
        return result
    rows = tables[0].rows
    if rows is None or rows.moving or any(map(_is_a_period, values)):
        return result
    tried = run.variants[-1]
    step = run.step("path: scored on these rows")
    trial = Trial(callee, step, tried.trail[0].node, rows, roots, seen)
    ledger.trials[run.node] = trial
    return _marked(run, result, tried._replace(detail=trial), seen=seen)


def _is_table(facts: Facts) -> bool:
    return bool(facts.rows and facts.reach) and not facts.is_setting


def _sample(tables: list[Facts], values: list[Value]) -> Hashable:
    spans = [(f.roots, f.rows.stop, f.rows.first.weight(LENGTH)) for f in tables if f.rows]
    days = [dates.span(v) for v in values if dates.literal(v) or facts_of(v).kind is Kind.DATE]
    return frozenset(spans), frozenset(days)


def _reads_more(tables: list[Facts], trial: Trial) -> bool:
    """Whether a winner is given prices that its search was not."""
    prices = [facts for facts in tables if not facts.marked(Taint.CHOICE)]
    return any(f.rows and (f.rows.stop != trial.rows.stop or f.roots - trial.roots) for f in prices)


def _is_a_period(value: Value) -> bool:
    """The best of several years is no choice of settings."""
    return bool(dates.literal(value, years=True) and facts_of(value).marked(Taint.VARIANT))


def _marked(run: Run, result: Value, tried: Mark, *, seen: bool) -> Value:
    if isinstance(result, Data) and (not seen or result.facts.rows is None):
        return changed(result, lambda facts: facts._replace(marks=(*facts.marks, tried)))
    if isinstance(result, Items) and not result.contents.more:
        items, _, presence = result.contents
        flat = [i if isinstance(i, Items) else _marked(run, i, tried, seen=seen) for i in items]
        return Items(flat, False, presence)
    if isinstance(result, (Mapping, Instance)):
        for name, held in list(result.slots.items()):
            if name is REST and isinstance(held, Data):
                run.heap.write(result.slots, name, _marked(run, held, tried, seen=False))
            elif isinstance(name, str) and isinstance(held, Data) and vocabulary.is_figure(name):
                facts = held.facts._replace(marks=(*held.facts.marks, tried))
                run.heap.write(result.slots, name, Data(named_score(run, facts, name) or facts))
    return result


def named_score(run: Run, facts: Facts, name: object) -> Facts | None:
    """A part of a trial's result that is named as a measure of performance."""
    if not run.ledger.trials or not isinstance(name, str):
        return None
    trials = trials_in(facts)
    if not trials or not vocabulary.is_figure(name):
        return None
    trial, words = trials[-1], vocabulary.words(name)
    run.ledger.scores_in_parts |= bool(words & _PARTS)
    if any(mark.rows.known and not mark.rows.moving for mark in facts.marked(Taint.SCORE)):
        return None
    if facts.kind in (Kind.PNL, Kind.CASH):
        trades.report(run, facts)
    rows = trial.rows if words & _HELD_OUT else unknown_rows()
    score = Mark(Taint.SCORE, (trial.step,), rows, trial.roots, Kind.PNL)
    return run.scored(score, Facts(Kind.SCORE, marks=tuple(facts.marked(*selection.INHERITED))))
