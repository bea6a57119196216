"""Reading by subscript: what a key means for each kind of container."""

from __future__ import annotations

from collections.abc import Hashable

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import END, ONE, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import informed
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Series, unknown_rows
from pytest_backtest_audit.analysis.joins import element
from pytest_backtest_audit.analysis.operations import comparison, dates, tables, timing, vocabulary
from pytest_backtest_audit.analysis.operations.inputs import (
    as_named,
    candle_field,
    new_input,
    use,
)
from pytest_backtest_audit.analysis.operations.row_selection import (
    bounds_of,
    is_mask,
    one_row,
    select_rows,
    sliced,
    takes_several,
)
from pytest_backtest_audit.analysis.recognise import selection, trials
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    HOLE,
    KEYS,
    REST,
    Const,
    Data,
    External,
    Items,
    Mapping,
    Method,
    Pair,
    Slice,
    Stream,
    Value,
    Window,
    changed,
    constant,
    facts_of,
    influenced,
    is_behaviour,
    is_none,
    members_of,
    number_of,
    text_of,
)

PLAIN_ARRAY = "array"  # the maker of one that an engine does not index in its own way
BY_POSITION = ("iloc", "iat")
BY_LABEL = ("loc", "at", "ix")


def subscript(run: Run, container: Value, key: Value) -> Value:
    if isinstance(container, Data):
        return _of_data(run, container, key, "")
    if isinstance(container, Method) and isinstance(container.receiver, Data):
        return _of_data(run, container.receiver, key, container.name)
    if isinstance(container, Items):
        return _some_period(_of_items(run, container, key))
    if isinstance(container, Mapping):
        return _some_period(lookup(run, container, key) or new_input(rows=unknown_rows()))
    if isinstance(container, Window):
        return Window(tables.as_data(subscript(run, container.data, key)), container.bar)
    if isinstance(container, Stream):
        if isinstance(key, Slice):
            return _later_part(container, number_of(key.start))
        return container.element(number_of(key) or Linear.fresh("k"))
    if isinstance(container, Const) and isinstance(container.value, str):
        return _of_text(container, key)
    if isinstance(container, External):
        return container
    return Data(facts_of(container))


def _some_period(value: Value) -> Value:
    """Two days that are looked up apart may be different days."""
    if type(value) is not Data or value.facts.trait is not Trait.ONE_PERIOD:
        return value
    some = unknown_rows()
    return value.map(lambda facts: facts._replace(rows=facts.rows and some))


def _later_part(stream: Stream, skipped: Linear | None) -> Stream:
    if skipped is None or skipped.sign != 1:
        return stream
    return Stream(
        lambda position: stream.element(position + skipped),
        stream.first,
        stream.stop,
        stream.presence,
        stream.rows and stream.rows._replace(first=stream.rows.first + skipped),
    )


def key_of(key: Value) -> Hashable:
    """What identifies a key: its value, or failing that the object that stands for it."""
    if isinstance(key, Const):
        return key if key.value.__hash__ is None else key.value
    if isinstance(key, Items) and all(isinstance(i, Const) for i in key.contents.items):
        return tuple(key_of(item) for item in key.contents.items) or key
    return key


def lookup(run: Run, mapping: Mapping, key: Value) -> Value | None:
    name, by = key_of(key), facts_of(key)
    if name in mapping.slots:
        if is_behaviour(mapping.slots[name]) and run.settings.reopens(key):
            return element(mapping)
        return influenced(mapping.slots[name], tables.picking(by))
    if not mapping.values:
        return None
    if comparison.is_definite(key):
        rest = mapping.slots.get(REST)
        score = isinstance(rest, Data) and trials.named_score(run, rest.facts, text_of(key))
        if isinstance(rest, Data) and not score:
            return as_named(rest, text_of(key))
        return Data(score) if score else rest
    value = element(mapping)
    keys = tuple(Const(name, getattr(v, "step", None)) for name, v in mapping.named.items())
    # Members by year are a point-in-time universe.
    roster = all(isinstance(v, Items) and all(map(text_of, members_of(v))) for v in mapping.values)
    if (
        by.kind is Kind.DATE
        and not roster
        and (mark := dates.condition_on(dates.among(run, by, keys)))
    ):
        setting = dates.acted_on(run, mark, Taint.DATED_SETTING, "path: a setting for each period")
        by = Facts(marks=(setting,))
    if (
        isinstance(value, Data)
        and value.facts.rows is not None
        and KEYS in mapping.slots
        and by.kind is Kind.DATE
        and by.number is not None
        and by.rows is None
    ):
        return value.map(lambda facts: timing.pick(run, facts, by.number or END))
    return influenced(value, tables.picking(by))


def _of_text(text: Const, key: Value) -> Value:
    if HOLE not in text.value and isinstance(key, Slice):
        bounds = [constant(part, HOLE) for part in (key.start, key.stop, key.step)]
        if all(isinstance(bound, int | None) for bound in bounds) and bounds[2] != 0:
            return Const(text.value[slice(*bounds)], text.step, text.facts)
    return Data(text.facts)


def _of_items(run: Run, container: Items, key: Value) -> Value:
    items, more, presence = container.contents
    index = constant(key)
    top = isinstance(key, Slice) or index in (0, -1)
    if top and presence.marks and presence.marked(Taint.RANKED):
        chosen = selection.keep_top(run, presence, several=takes_several(key))
        container = Items([influenced(item, chosen) for item in items], True, chosen)
        items, more, presence = container.contents
    if not more:
        if isinstance(index, int) and -len(items) <= index < len(items):
            return influenced(items[index], presence)
        if isinstance(key, Slice):
            bounds = [constant(part, HOLE) for part in (key.start, key.stop, key.step)]
            if all(isinstance(bound, int | None) for bound in bounds) and bounds[2] != 0:
                return Items(items[slice(*bounds)], False, presence)
    place = number_of(key.start if isinstance(key, Slice) else key)
    if more and presence.rows is None and place and (place.anchor or place == ONE):
        tables.give_rows(run, container)
        presence = container.contents.presence
    value = element(container)
    if more and presence.rows is not None:
        # The list was filled one bar at a time, so it is a series.
        if isinstance(key, Slice):
            part = changed(value, lambda f: sliced(run, f, key, by_label=False))
            return Items([part], True, sliced(run, presence, key, by_label=False))
        return changed(value, lambda facts: one_row(run, facts, key, by_label=False))
    if isinstance(key, Slice):
        return Items(items, True, presence)
    return influenced(value, tables.picking(facts_of(key)))


def _of_data(run: Run, data: Data, key: Value, indexer: str) -> Value:
    use(data.facts)
    if isinstance(key, Pair):
        rows, columns, *_ = key.contents.items
        if not indexer and text_of(rows) and not dates.literal(rows):
            return _columns(run, tables.as_data(_columns(run, data, rows, "")), columns, "")
        if _picked_now(columns) and len(data.slots) == 1:
            row = select_rows(run, data, rows, by_label=indexer in BY_LABEL)
            return _columns(run, row, columns, indexer)
        narrowed = tables.as_data(_columns(run, data, columns, indexer or "iloc"))
        return select_rows(run, narrowed, rows, by_label=indexer in BY_LABEL)
    if isinstance(key, Const) and (field := candle_field(data.facts, key.value)):
        return tables.one_column(run, data, field)
    if indexer:
        return select_rows(run, data, key, by_label=indexer in BY_LABEL)
    if names_columns(data, key):
        return _columns(run, data, key, "")
    if (
        run.engine == "backtrader"
        and data.maker != PLAIN_ARRAY
        and (loop := run.timeline)
        and (ago := number_of(key))
        and data.facts.rows is not None
        and data.facts.rows.reach_the_end
    ):
        return data.map(lambda facts: timing.pick(run, facts, loop.now + ago))
    by_label = facts_of(key).kind is Kind.DATE or any(map(dates.literal, bounds_of(key)))
    return select_rows(run, data, key, by_label=by_label)


def names_columns(data: Data, key: Value) -> bool:
    if isinstance(key, Const):
        if key.value in data.slots and key.value is not None:
            return True
        return isinstance(key.value, str) and dates.literal(key) is None
    if isinstance(key, Items):
        first = element(key)
        return not isinstance(constant(first), int) and facts_of(first).kind is not Kind.INDEX
    if not isinstance(key, Data):
        return isinstance(key, External)  # an imported setting, which is a name or a list of them
    facts, base = key.facts, data.facts
    if key in data.slots or (facts.kind is Kind.NAME and not is_mask(key)):
        return True
    if is_mask(key) or facts.kind is not Kind.PLAIN or (facts.rows is not None and not facts.raw):
        return False
    if facts.number is None or facts.number.has(Role.CLOCK) or _is_text(facts.raw):
        return True
    is_series = (
        base.kind is not Kind.PLAIN or not base.quotes or base.quotes[0].field != Field.OTHER
    )
    offset = facts.number.constant or len(facts.number.terms) > 1
    return (len(data.slots) > 1 and not offset) or not (is_series or offset)


def _is_text(setting: Series | None) -> bool:
    if setting is None:
        return False
    return setting.text or (bool(setting.parent) and vocabulary.holds_a_label(setting.symbol.name))


def _columns(run: Run, data: Data, key: Value, indexer: str) -> Value:
    if isinstance(key, Slice):
        if is_none(key.start) and is_none(key.stop):
            return data
        names = list(data.columns)
        if constant(key.stop) == -1 and is_none(key.start):
            return tables.without_columns(data, names[-1:])
        return tables.without_columns(data, None)
    is_one_period = data.facts.rows is None or data.facts.rows.moving
    if data.facts.earns and is_one_period and (picked := _picked_now(key)):
        return Data(informed(data.facts, tables.picking(picked))._replace(gate=picked))
    if isinstance(key, Items):
        return tables.some_columns(run, data, key)
    if isinstance(key, Const) and isinstance(key.value, int) and key.value not in data.slots:
        if indexer and key.value == -1 and len(data.slots) > 1:
            return Data(list(data.slots.values())[-1])
        return tables.one_column(run, tables.without_columns(data, None), key.value)
    facts = facts_of(key)
    if isinstance(key, Data) and facts.kind in (Kind.POSITION, Kind.PRESENCE):
        picked_by = tables.picking(comparison.screening(run, facts))
        return data.map(lambda f: informed(f, picked_by))
    unnamed = isinstance(key, Data) and key not in data.slots and len(data.slots) > 1
    if unnamed and (data.facts.reach or any(map(timing.lead, data.slots.values()))):
        table = tables.without_columns(data, None)
        return influenced(table, tables.picking(facts))
    held = data.members.get(key_of(key))
    if held is not None:
        return held
    return influenced(tables.one_column(run, data, key_of(key)), tables.picking(facts))


def _picked_now(key: Value) -> Facts | None:
    """Instruments that were picked by one bar's data."""
    names = facts_of(key)
    if names.kind is not Kind.NAME or names.rows is not None or not names.reach:
        return None
    return Facts(Kind.NAME, tuple([r._replace(tested=True) for r in names.reach]), names.marks)
