"""What a split into earlier and later rows shows, where the model itself cannot be followed."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import END, EPOCH, LENGTH, THIS_ROW, ZERO
from pytest_backtest_audit.analysis.domains.rows import Rows
from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.ledger import Act, Decision, Ledger, Validation
from pytest_backtest_audit.analysis.operations import timing

FEWEST_TRAINED_ON = 100
FEWEST_HELD_OUT = 10
MOST_CUTS = 200


def infer(ledger: Ledger) -> None:
    ledger.holdouts = [*_split_after_hindsight(ledger), *_scaled_apart(ledger)]
    if ledger.trains and not ledger.validations:
        ledger.validations += _split_labels(ledger)
    _lend_label(ledger)


def _split_after_hindsight(ledger: Ledger) -> Iterator[Decision]:
    """A value that is cut into an earlier and a later part is being trained and tested on."""
    cuts = [(f, f.rows, step) for f, step in ledger.cuts if f.rows and f.marks][:MOST_CUTS]
    model_seen = any(decision.act is Act.TRAIN for decision in ledger.decisions)
    for facts, rows, step in cuts:
        scaled = tuple([mark for mark in facts.marks if mark.detail == "fit"])
        if any(
            _is_split(rows, later) or (scaled and _are_eras(rows, later)) for _, later, _ in cuts
        ):
            # Beside a model that we did follow, any other statistic may be for a chart.
            known = facts._replace(reach=(), marks=scaled if model_seen else facts.marks)
            for_a_model = ledger.trains or scaled or facts.marked(Taint.SMOOTHED)
            yield Decision(Act.TRAIN, step, known, None, rows=rows, inferred=not for_a_model)


def _is_split(earlier: Rows, later: Rows) -> bool:
    if not later.reach_the_end:
        return False
    apart, held_out = later.first - earlier.stop, END - earlier.stop
    from_the_end = earlier.first.weight(LENGTH) == 1
    short = from_the_end and (earlier.stop - earlier.first).nominal < FEWEST_TRAINED_ON
    if short or (held_out - FEWEST_HELD_OUT).sign == -1:
        return False  # an indicator's last few bars, set against those before them
    near = earlier.leading_part and earlier.first.nominal < 1e4 and not apart.weight(LENGTH)
    return apart.sign == 0 or near


def _are_eras(earlier: Rows, later: Rows) -> bool:
    """Spans between typed dates, one after the other."""
    return bool(earlier.stop.weight(EPOCH)) and (later.first - earlier.stop).sign in (0, 1)


def _scaled_apart(ledger: Ledger) -> Iterator[Decision]:
    """The last rows are scaled by their own statistics, as the rows before them were by theirs."""
    fits = [(facts, facts.rows, step) for facts, step in ledger.scalings[:MOST_CUTS] if facts.rows]
    for facts, rows, step in fits:
        if any(other.roots == facts.roots and _is_split(before, rows) for other, before, _ in fits):
            yield Decision(Act.PREDICT, step, facts, None, rows=rows)


def _split_labels(ledger: Ledger) -> Iterator[Validation]:
    cuts = [(f, f.rows, step) for f, step in ledger.cuts if f.rows and _is_label(f)][:MOST_CUTS]
    for label, train, step in cuts:
        alike = [(rows, at) for other, rows, at in cuts if other.reach == label.reach]
        if not (train.stop.weight(EPOCH) or 0.5 <= train.stop.weight(LENGTH) < 1):
            continue
        if any(rows.first == train.first and rows.stop != train.stop for rows, _ in alike):
            continue  # it may have been shortened since, to leave a gap
        for test, at in alike:
            if test.first == train.stop:
                trained = step._replace(label="path: the rows to train on")
                tested = at._replace(label="decision: the rows to test on")
                yield Validation(tested, label, ZERO, train, test, None, (trained,))


def _is_label(facts: Facts) -> bool:
    ahead = timing.lead(facts)
    return ahead is not None and ahead.cause is Cause.SHIFT


def _lend_label(ledger: Ledger) -> None:
    """A module's one label is what its own training function is there to be given."""
    if len({reach.trail[0].node for f in ledger.labels if (reach := timing.lead(f))}) != 1:
        return
    for validation in ledger.validations:
        given = validation.label
        assumed = given.roots and not any(root.loaded or root.returned for root in given.roots)
        if assumed and given.quotes and all(r.time == THIS_ROW for r in given.reach):
            validation.label, validation.uncalled = ledger.labels[0], True
