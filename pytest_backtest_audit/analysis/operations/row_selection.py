"""Picking rows by position, date, slice or mask."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import (
    END,
    LENGTH,
    ROW,
    THIS_ROW,
    TICK,
    Linear,
    Role,
)
from pytest_backtest_audit.analysis.domains.merging import informed, only_marks, with_marks
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Rows, common_rows, unknown_rows
from pytest_backtest_audit.analysis.operations import (
    coarse_bars,
    comparison,
    dates,
    tables,
    timing,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.inputs import (
    in_unknown_order,
    note_time_axis,
)
from pytest_backtest_audit.analysis.operations.masks import masked
from pytest_backtest_audit.analysis.recognise import selection, trades
from pytest_backtest_audit.analysis.run import Loop, Run
from pytest_backtest_audit.analysis.values import (
    Const,
    Data,
    Items,
    Slice,
    Value,
    constant,
    facts_of,
    is_none,
    members_of,
    number_of,
    text_of,
)

_TURNING_POINTS = ("idxmin", "idxmax")


def bounds_of(key: Value) -> tuple[Value, ...]:
    return (key.start, key.stop) if isinstance(key, Slice) else (key,)


def takes_several(key: Value) -> bool:
    return isinstance(key, Slice) and constant(key.stop) != 1 and constant(key.start) != -1


def select_rows(run: Run, data: Data, key: Value, *, by_label: bool) -> Data:
    if isinstance(key, Slice):
        if constant(key.step) == -1 and in_unknown_order(data.facts):
            return data.map(lambda facts: facts)
        result = data.map(lambda facts: sliced(run, facts, key, by_label=by_label))
    elif isinstance(key, Const) and key.value in (None, Ellipsis):
        return data
    elif is_mask(key):
        mask = facts_of(key)
        if mask.rows is None:
            mask = comparison.screening(run, mask)
        result = data.map(lambda facts: masked(run, facts, mask, alone=len(data.slots) == 1))
    else:
        result = data.map(lambda facts: one_row(run, facts, key, by_label=by_label))
    result.maker = data.maker
    return result


def is_mask(key: Value) -> bool:
    if not isinstance(key, Data):
        return False
    facts = key.facts
    if facts.raw is not None and facts.raw.parent is not None and not facts.is_setting:
        return facts.kind is Kind.PLAIN and vocabulary.is_flag(facts.raw.symbol.name)
    return facts.kind in (Kind.POSITION, Kind.PRESENCE) or facts.trait is Trait.LISTED


def position_in(facts: Facts, index: Linear) -> Linear:
    """The row that a position counts to, from the start or, if negative, from the end."""
    rows = facts.rows
    if rows is None:
        return index
    from_end = index.sign == -1 and not index.weight(LENGTH)
    if facts.backwards:
        return rows.first - index - 1 if from_end else rows.stop - 1 - index
    if facts.sparse and facts.kind is Kind.DATE and index.has(Role.CLOCK) and index.constant:
        index = index - index.constant + Linear.of(TICK) * index.constant
    return rows.stop + index if from_end else rows.first + index


def one_row(run: Run, facts: Facts, key: Value, *, by_label: bool) -> Facts:
    by = dates.facts_with_date(key)
    if facts.rows is None:
        top = not by_label and constant(key) in (0, -1)
        chosen = selection.keep_top(run, facts) if top else facts
        return informed(chosen, tables.picking(by))._replace(raw=None)
    if (
        len(members_of(key)) == 1
        and isinstance(key, Items)
        and by.number
        and not by_label
        and by.number.has(Role.CLOCK)
    ):
        start = position_in(facts, by.number)
        return timing.take(run, facts, Rows(start, start + 1))
    if isinstance(key, Items) or (by.rows is not None and not by.is_setting):
        return _rows_at(run, facts, by)
    if by.kind is Kind.NAME or (by_label and text_of(key) and not dates.literal(key)):
        return informed(facts._replace(raw=None), tables.picking(by))
    typed = dates.literal(key) if by_label else None
    if by_label and (by.period not in ("", "cycle") or (typed and typed[1])):
        return sliced(run, facts, Slice(key, key), by_label=True)
    position = dates.position(typed[0]) if typed else by.number
    if position is None:
        return informed(timing.at_position(facts, END), tables.picking(by))
    last = constant(key) == -1 and not facts.rows.moving
    if by_label or by.kind is Kind.DATE:
        facts = coarse_bars.as_of(run, facts, by, position) if by.kind is Kind.DATE else facts
    else:
        position = position_in(facts, position)
        if by.trait is Trait.LOCATED and not position.constant:
            facts = coarse_bars.as_of(run, facts, by, position)
    if facts.kind in (Kind.PNL, Kind.CASH) and (last or position.weight(LENGTH)):
        trades.report(run, facts)
        return selection.score(run, facts)
    return informed(
        timing.pick(run, facts, position),
        only_marks(by, Taint.CHOICE, Taint.UNCLOSED, Taint.STATISTIC),
    )


def _rows_at(run: Run, facts: Facts, by: Facts) -> Facts:
    """The rows that an array of dates or positions names."""
    if by.kind not in (Kind.DATE, Kind.INDEX) or by.rows is None or facts.rows is None:
        if by.kind is Kind.NAME:
            return informed(facts._replace(raw=None), tables.picking(by))
        return informed(timing.take(run, facts, unknown_rows()), tables.picking(by))
    if by.kind is Kind.DATE:
        facts = coarse_bars.spread(run, facts, by)
    elif by.number is not None and by.number.weight(ROW) and by.number != THIS_ROW:
        facts = timing.shift(run, facts, THIS_ROW - by.number)
    rows = common_rows(by.rows, facts.rows) or by.rows
    taken = timing.take(run, facts, rows)._replace(sparse=by.sparse)
    if by.kind is Kind.INDEX:
        return informed(taken, by)._replace(gate=by if by.reach else None)
    return with_marks(taken, *by.marks)


def sliced(run: Run, facts: Facts, key: Slice, *, by_label: bool) -> Facts:
    rows = facts.rows
    if rows is None:
        return selection.keep_top(run, facts, several=takes_several(key))
    step = number_of(key.step)
    if step is not None and step.sign == -1:
        return timing.turned(run, facts)
    if not is_none(key.step):
        facts = facts._replace(sparse=True)
        for root in facts.roots if timing.lead(facts) else ():
            root.thinned = True
    if is_none(key.start) and is_none(key.stop):
        return facts
    by_label = by_label or any(facts_of(bound).kind is Kind.DATE for bound in bounds_of(key))
    if by_label:
        note_time_axis(facts)
        dates.note_bound(run, key.start, start=True)
        dates.note_bound(run, key.stop, start=False)
    first = _bound(facts, key.start, by_label, 0) if not is_none(key.start) else rows.first
    stop = _bound(facts, key.stop, by_label, 1) if not is_none(key.stop) else rows.stop
    if first is None or stop is None or facts.backwards:
        return timing.take(run, facts, unknown_rows())
    wanted = Rows(first, stop, rows.known or stop.has(Role.CLOCK), rows.split)
    if by_label and rows.known and wanted.stop == END:
        wanted = wanted._replace(stop=rows.stop)
    if by_label and wanted.moving:
        facts = coarse_bars.as_of(run, facts, facts_of(key.stop), wanted.stop - 1)
    taken = timing.take(run, facts, wanted)
    if facts.kind in (Kind.POSITION, Kind.PNL) and (era := _era(run, key)) is not None:
        taken = with_marks(taken, era)
    turns = [m for m in facts_of(key).marked(Taint.STATISTIC) if m.detail in _TURNING_POINTS]
    if facts.kind is Kind.PNL and turns and turns[0].about is Kind.PLAIN:
        window = (*turns[0].trail, run.step("path: only the rows between them are kept"))
        taken = with_marks(taken, Mark(Taint.EXCLUDED_DATES, window))._replace(rows=rows)
    if by_label and dates.literal(key.start) and dates.literal(key.stop):
        return taken._replace(selects=wanted._replace(split=None))
    bounds = dates.without_condition(facts_of(key))
    return informed(taken, only_marks(bounds, Taint.CHOICE, Taint.DATED_SETTING))


def _era(run: Run, key: Slice) -> Mark | None:
    """Typed dates that come from one list together with the parameters for them."""
    loops = [mark.detail for mark in facts_of(key.start).marked(Taint.VARIANT)]
    if not dates.literal(key.start) or not any(
        isinstance(loop, Loop) and loop.exact and loop.variant for loop in loops
    ):
        return None
    return dates.dated(run, key.start, "path: each period has settings of its own", "")._replace(
        detail=None
    )


def _bound(facts: Facts, value: Value, by_label: bool, side: int) -> Linear | None:
    if by_label:
        found = dates.span(value)
        return None if found is None else found[side]
    number = number_of(value)
    return None if number is None else position_in(facts, number)
