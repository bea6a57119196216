"""Writing by subscript, and adding to lists."""

from __future__ import annotations

from collections.abc import Hashable

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import END, ROW, THIS_ROW, ZERO, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import (
    blend,
    either,
    informed,
    only_marks,
    with_marks,
    without_marks,
)
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, common_rows
from pytest_backtest_audit.analysis.joins import MOST_ITEMS, join
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    coarse_bars,
    comparison,
    dates,
    tables,
    timing,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.indexing import BY_LABEL, key_of, names_columns
from pytest_backtest_audit.analysis.operations.inputs import column, filed_under, use
from pytest_backtest_audit.analysis.operations.row_selection import is_mask, position_in
from pytest_backtest_audit.analysis.recognise import selection, trades, trials
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    KEYS,
    NONE,
    REST,
    Const,
    Contents,
    Data,
    Items,
    Mapping,
    Method,
    Pair,
    Slice,
    Value,
    changed,
    constant,
    facts_of,
    influenced,
    is_blank,
    is_none,
    members_of,
    number_of,
    text_of,
)

MOST_COLUMNS = 160


def store(run: Run, container: Value, key: Value, value: Value) -> None:
    if isinstance(container, Method) and isinstance(container.receiver, Data):
        _in_data(run, container.receiver, key, value, container.name)
    elif isinstance(container, Data):
        _in_data(run, container, key, value, "")
    elif isinstance(container, Mapping):
        set_entry(run, container, key, value)
    elif isinstance(container, Items):
        _in_list(run, container, key, value)


def share(run: Run, container: Value, checkpoint: int) -> None:
    """Give the columns that were stored since the checkpoint to the tables that it stands for."""
    table = container.receiver if isinstance(container, Method) else container
    if not isinstance(table, Data) or not table.stands_for or table.facts.rows is None:
        return
    for (_, name), (slots, facts) in run.heap.written(checkpoint).items():
        if slots is table.slots and name is not REST:
            for each in table.stands_for:
                if each.facts.rows is not None and each.facts.rows.same_as(table.facts.rows):
                    run.heap.write(each.slots, name, facts)


def recorded(run: Run, value: Value) -> Value:
    """A value as it goes into a list, a dict or an array: a trade's result is booked there."""
    if not run.loops and not run.uncalled:
        return value
    return changed(value, lambda f: trades.book(run, trades.kept(run, f), trades.Booking.RECORDED))


def set_entry(run: Run, mapping: Mapping, key: Value, value: Value) -> None:
    name = key_of(key)
    if isinstance(name, str) and isinstance(value, Data):
        if score := trials.named_score(run, value.facts, name):
            value = Data(score)
        elif vocabulary.is_score(name):
            value = Data(selection.as_score(run, value.facts), value.columns)
        else:
            value = filed_under(value, name)
    if not isinstance(name, Value):
        kept = changed(value, lambda f: trades.kept(run, f)) if isinstance(value, Data) else value
        run.heap.write(mapping.slots, name, kept)
        return
    by = facts_of(key)
    inherited = blend(run.guard, run.screen)
    if isinstance(value, Data):
        value = recorded(run, value)
    slots = mapping.slots
    stale = [k for k in slots if isinstance(k, Value)][:-1]
    for old in stale:
        run.heap.delete(slots, old)
    run.heap.write(slots, name, value)
    run.heap.write(slots, REST, join(slots[REST], value) if REST in slots else value)
    keys = influenced(key if by.rows is None else Data(arithmetic.settled(by)), inherited)
    run.heap.write(slots, KEYS, join(slots[KEYS], keys) if KEYS in slots else keys)


def append(
    run: Run, items: Items, values: tuple[Value, ...], *, more: bool = False, made_in: int = 0
) -> None:
    """Add to a list. The `made_in` outermost loops start it afresh on each pass."""
    for each in items.stands_for:
        append(run, each, values, more=True, made_in=made_in)
    held, open_ended, presence = items.contents
    values = tuple(recorded(run, value) for value in values)
    if run.guard.reach and run.timeline is not None:
        values = tuple(_as_verdict(run, value) for value in values)
    if run.loops or run.uncalled:
        presence = blend(presence, blend(run.guard._replace(rows=None), run.screen))
    kept = (*held, *values)
    repeating = any(not loop.exact for loop in run.loops[made_in:])
    more |= open_ended or repeating or len(kept) > MOST_ITEMS
    run.heap.write(items.slots, REST, Contents(kept[-MOST_ITEMS:], more, presence))


def _as_verdict(run: Run, value: Value) -> Value:
    """A constant that is listed under a condition is that condition's result."""
    if not isinstance(value, Const):
        return value
    return Data(informed(Facts(Kind.POSITION), run.guard._replace(rows=None)))


def _in_list(run: Run, items: Items, key: Value, value: Value) -> None:
    held, more, presence = items.contents
    index = constant(key)
    if not more and isinstance(index, int) and -len(held) <= index < len(held):
        replaced = list(held)
        replaced[index] = value
        run.heap.write(items.slots, REST, Contents(tuple(replaced), more, presence))
        return
    series = Data(facts_of(items)._replace(rows=presence.rows or ALL_ROWS))
    position = number_of(key.start if isinstance(key, Slice) else key)
    if position is None or position.anchor not in run.ledger.walks or not _is_plain(value):
        append(run, items, (value,), more=True)
        return
    _in_data(run, series, key, value, "iloc")
    contents = Contents((series,), True, Facts(rows=series.facts.rows))
    run.heap.write(items.slots, REST, contents)


def _is_plain(value: Value) -> bool:
    return isinstance(value, (Const, Data))


def _in_data(run: Run, data: Data, key: Value, value: Value, indexer: str) -> None:
    use(data.facts)
    rows: Value | None = key
    names: list[Hashable] | None = None
    if isinstance(key, Pair):
        rows, named, *_ = key.contents.items
        names = _column_keys(data, named)
    elif not indexer and _starts_a_column(data, key, value):
        rows, names = None, [key_of(key)]
    elif not indexer and names_columns(data, key):
        rows, names = None, _column_keys(data, key)
        if not _is_plain(value) and not isinstance(value, Items):
            run.heap.write(data.members, key_of(key), value)
    if isinstance(rows, Slice) and is_none(rows.start) and is_none(rows.stop):
        rows = None
    picked = tables.picking(facts_of(key.contents.items[1] if isinstance(key, Pair) else key))
    if isinstance(key, Pair) and rows is not None and picked.reach:
        # Which instruments get the value is known on the row that it is stored in.
        value, picked = _for_those(run, value, picked), NOTHING
    whole = rows is None and names is not None
    if whole and data.facts.rows is None and not data.facts.reach:
        _adopt_rows(run, data, facts_of(value))
    for name in list(data.slots) if names is None else names:
        new = _part(value, name, names) if names or len(data.slots) > 1 else _whole(value)
        if whole and data.facts.rows is not None:
            updated = _as_column(run, data.facts, facts_of(new))
        else:
            old = column(run, data, name) if name in data.slots or data.facts.reach else NOTHING
            if name not in data.slots and not (old.quotes and old.quotes[0].phase):
                old = Facts(rows=data.facts.rows, roots=data.facts.roots)
            updated = _updated(run, old, rows, new, indexer in BY_LABEL)
        if name in data.slots or len(data.slots) < MOST_COLUMNS:
            run.heap.write(data.slots, name, updated)
    if (rows is None or isinstance(key, Pair)) and (picked.marks or picked.reach):
        for name in names or [REST]:
            if name in data.slots:
                run.heap.write(data.slots, name, informed(data.slots[name], picked))


def _for_those(run: Run, value: Value, picked: Facts) -> Value:
    """An amount that only some instruments get is a position in them."""
    amount = facts_of(value)
    if amount.quotes or amount.earns:
        return influenced(value, picked)
    return Data(comparison.as_signal(run, informed(amount, picked)))


def _starts_a_column(table: Data, key: Value, value: Value) -> bool:
    """A whole series under a number or a name, in a table that has no data of its own."""
    series = facts_of(value)
    if table.facts.reach or table.maker != "table" or series.rows is None or series.is_setting:
        return False
    return isinstance(key, (Const, Data)) and facts_of(key).rows is None


def _column_keys(data: Data, key: Value) -> list[Hashable] | None:
    if isinstance(key, Slice):
        return None
    if isinstance(key, Const):
        return [key.value] if not isinstance(key.value, int) or key.value in data.slots else None
    if isinstance(key, Items) and (names := tables.column_names(key)):
        return names
    wide = len(data.slots) == 1 and (data.facts.raw is None or not data.facts.raw.columns)
    if data.facts.rows is None:
        return None
    return None if wide and not (data.facts.raw and data.facts.raw.root.timed) else [key]


def _part(value: Value, name: Hashable, names: list[Hashable] | None) -> Value:
    if isinstance(value, Data) and name in value.slots and (names is None or len(names) > 1):
        return Data(value.slots[name])
    if isinstance(value, Items) and names and len(names) == len(members_of(value)) > 1:
        return members_of(value)[names.index(name)]
    return _whole(value)


def _whole(value: Value) -> Value:
    return tables.as_data(value) if isinstance(value, (Items, Mapping)) else value


def _as_column(run: Run, table: Facts, new: Facts) -> Facts:
    if new.is_setting and new.raw and not new.raw.columns:
        new = new._replace(quotes=())
    if new.roots & table.roots or new.bar is None or not new.bar.stamped_at_start:
        new = coarse_bars.spread(run, new, table)
    rows = (
        table.rows if new.rows is None or not new.rows.known else common_rows(table.rows, new.rows)
    )
    stamp = new.kind is Kind.DATE or new.rows is None
    inherited = only_marks(table, *selection.INHERITED)
    return informed(new, inherited)._replace(
        rows=rows,
        roots=new.roots or table.roots,
        grouping=None,
        bar=new.bar if stamp and new.bar else table.bar or new.bar,
        backwards=table.backwards,
        raw=None,
        number=new.number if stamp or new.kind is Kind.INDEX else None,
    )


def _updated(run: Run, old: Facts, key: Value | None, value: Value, by_label: bool) -> Facts:
    """A column after some of its rows are overwritten."""
    new = facts_of(value)
    if new.is_setting:
        new = arithmetic.settled(new)
    if isinstance(value, Const) and not is_blank(value) and number_of(value) is not None:
        new = new._replace(kind=Kind.POSITION if not old.quotes else old.kind)
    by = facts_of(key) if key is not None else NOTHING
    first = key.start if isinstance(key, Slice) else key
    if isinstance(key, Slice) and dates.literal(key.start) and old.rows is not None:
        detail = "during" if dates.literal(key.stop) else "after"
        by = Facts(Kind.POSITION, marks=(dates.dated(run, key.start, "path: these dates", detail),))
    position = number_of(first)
    if key is not None and (is_mask(key) or dates.condition_on(by)):
        new = under_mask(run, old, new, by, value)
    elif by.rows is not None and by.kind in (Kind.INDEX, Kind.DATE) and not isinstance(key, Slice):
        offset = by.number - THIS_ROW if by.number and by.number.weight(ROW) else ZERO
        new = blend(new, by, new.kind)
        new = timing.shift(run, new, offset) if offset != ZERO else new
    elif position is not None and old.rows is not None and not timing.is_fixed(position):
        new = _at_clock(run, old, new, position, by_label or by.kind is Kind.DATE)
    elif new.rows is not None and position is not None and old.rows is not None and not by_label:
        offset = position_in(old, position) - new.rows.first
        if offset.sign in (1, -1) and not offset.has(Role.LENGTH):
            new = timing.shift(run, new, offset)._replace(rows=old.rows)
    else:
        new = informed(trades.kept(run, new), tables.picking(by))
        if old.rows is None or not old.reach:
            new = informed(new, run.guard)
        loop = run.timeline
        if loop and old.rows and by.kind is Kind.NAME and by.reach and new.rows is None:
            # The rows of a panel that were picked from one date's.
            new = comparison.as_signal(run, new) if isinstance(value, Const) else new
            new = timing.as_row(run, new, loop.now + (loop.base or ZERO), old.rows)
    rows = old.rows if old.reach or new.rows is None or not old.rows else new.rows
    bar = old.bar if old.roots else old.bar or new.bar
    result = either(old, new)._replace(rows=rows, raw=None, number=None, bar=bar)
    by_hand = isinstance(constant(value), bool) and not result.reach and not result.marks
    return result._replace(kind=Kind.POSITION, trait=Trait.OTHER_ROWS) if by_hand else result


def under_mask(run: Run, old: Facts, new: Facts, mask: Facts, value: Value) -> Facts:
    if not old.marked(Taint.EXCLUDED_DATES) and new.events:
        # The rows were picked to be changed, and go back among the others.
        new = without_marks(new, Taint.EXCLUDED_DATES)
    typed = dates.condition_on(mask)
    if (
        typed is not None
        and (typed.detail in ("during", "outside") or not is_blank(value))
        and not text_of(value)
        and (isinstance(value, Const) or (new.roots <= old.roots and new.kind is old.kind))
    ):
        blank = is_blank(value) and typed.detail == "during"
        taint = Taint.EXCLUDED_DATES if blank else Taint.DATED_SETTING
        if blank or not is_blank(value):
            label = "path: " + ("those dates are blanked" if blank else "a value for those dates")
            new = with_marks(new, dates.acted_on(run, typed, taint, label))
    if mask.selects is not None and mask.trait is Trait.INSTANT and new.rows is None:
        return timing.as_row(run, new, mask.selects.first, old.rows or ALL_ROWS)
    if mask.kind is Kind.PRESENCE:
        return informed(
            new, Facts(reach=mask.reach, marks=tuple(mask.marked(*selection.INHERITED)))
        )
    if not old.reach and mask.reach and (held := trades.gated(run, mask, Data(new), NONE)):
        return held.facts
    mask = dates.without_condition(comparison.screening(run, mask))
    return informed(new, mask)._replace(rows=new.rows or mask.rows, roots=new.roots | mask.roots)


def _at_clock(run: Run, old: Facts, new: Facts, index: Linear, by_label: bool) -> Facts:
    rows = old.rows or ALL_ROWS
    if new.rows is not None and not new.rows.known and index.has(Role.CLOCK):
        new = timing.at_position(new, END)
    if new.rows is not None:
        # Blocks that are each stored in their own place make up the whole array.
        start = new.rows.first - index
        fills = new.rows.moving and not (start.terms or by_label)
        whole = ALL_ROWS._replace(first=start) if fills else new.rows
        return informed(new, only_marks(run.guard, *Taint))._replace(rows=whole)
    loop = run.loop_of(index.anchor)
    position, placed = index, bool(old.roots) or old.trait is Trait.FULL_LENGTH
    if not by_label and not index.weight(ROW):
        own_start = placed or loop is None or loop.base is None
        position = position_in(old, index) if own_start else index + ((loop and loop.base) or ZERO)
    new = informed(trades.book(run, new, trades.Booking.RECORDED), run.guard._replace(rows=None))
    if not placed and loop is not None and loop.base is not None and not by_label:
        walked = list(run.ledger.walks.get(loop.clock, {}).values())
        rows = walked[0]._replace(first=loop.base) if walked else rows
    return timing.as_row(run, new, position, rows)


def _adopt_rows(run: Run, table: Data, first: Facts) -> None:
    """An empty table takes its index from the first series that is put in it."""
    if first.rows is not None and not first.is_setting:
        adopted = table.facts._replace(rows=first.rows, roots=first.roots, bar=first.bar)
        run.heap.write(table.slots, REST, adopted)
