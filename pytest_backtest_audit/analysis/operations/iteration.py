"""What a loop sees when it iterates over a value."""

from __future__ import annotations

from collections.abc import Callable

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.linear import STRIDE, TICK, ZERO, Linear
from pytest_backtest_audit.analysis.domains.merging import only_marks
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Grouping, Root, Rows, unknown_rows
from pytest_backtest_audit.analysis.joins import element
from pytest_backtest_audit.analysis.operations import storing, timing
from pytest_backtest_audit.analysis.operations.inputs import new_input
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    KEYS,
    REST,
    Const,
    Contents,
    Data,
    Instance,
    Items,
    Mapping,
    Stream,
    Value,
    changed,
    facts_of,
)


def index_at(position: Linear) -> Data:
    return Data(Facts(Kind.INDEX, number=position))


def keys_of(mapping: Mapping) -> Items:
    named: list[Value] = [
        key if isinstance(key, Value) else _key_value(key)
        for key in mapping.named
        if not isinstance(key, Value)
    ]
    other = mapping.slots.get(KEYS)
    if other is None:
        return Items(named)
    return Items([*named, other], True, only_marks(facts_of(other), *selection.INHERITED))


def _key_value(key: object) -> Value:
    return Items(map(_key_value, key)) if isinstance(key, tuple) else Const(key)


def sequence(run: Run, value: Value) -> Items | Stream:
    """The items of a value if they are known, else a way to get the one at any position."""
    if isinstance(value, Mapping):
        return keys_of(value)
    if isinstance(value, Stream):
        return value
    if isinstance(value, Instance) and value.cls.find("__iter__"):
        iterator = run.call(run.attribute(value, "__iter__"), [])
        if not isinstance(iterator, Instance):
            return sequence(run, iterator)
    if isinstance(value, Items):
        presence = value.contents.presence
        if not value.contents.more or presence.rows is None:
            return value
        return rows_of(run, element(value), presence)
    if isinstance(value, Data) and value.maker == "groups" and value.facts.grouping:
        return _each_group(run, value)
    if isinstance(value, Data):
        return rows_of(run, value, value.facts)
    return Stream(lambda _: new_input())


def rows_of(run: Run, value: Value, timeline: Facts) -> Stream:
    rows = timeline.rows
    if rows is None or timeline.kind is Kind.NAME:
        value = changed(value, lambda facts: facts._replace(rows=None))
        presence = only_marks(timeline, *selection.INHERITED)
        if timeline.trait is Trait.ANSWER:
            # Whatever unknown code returns for a bar, there is a trade for each item of it.
            presence = presence._replace(
                reach=tuple([r._replace(tested=True) for r in timeline.reach])
            )
        return Stream(lambda _: value, presence=presence)
    # Iterating says nothing of whether an unknown list holds bars, dates or tickers.
    unsure = timeline.raw is not None and not timeline.raw.root.timed

    def row(position: Linear) -> Value:
        if timeline.sparse and position.constant > 0:
            position = position - position.constant + Linear.of(TICK) * position.constant
        place = rows.first + position
        if unsure:
            return changed(value, lambda f: timing.at_position(f, place)._replace(number=place))
        return changed(value, lambda facts: timing.pick(run, facts, place))

    gate = timeline if timeline.kind in (Kind.DATE, Kind.INDEX) else timeline.gate or NOTHING
    return Stream(
        row, ZERO, rows.stop - rows.first, gate, rows, timeline.roots if unsure else frozenset()
    )


def as_stream(run: Run, value: Value) -> Stream:
    found = sequence(run, value)
    if isinstance(found, Stream):
        return found
    typical = element(found)
    return Stream(lambda _: typical, presence=found.contents.presence)


def zipped(run: Run, parts: list[Value]) -> Value:
    known = [sequence(run, part) for part in parts]
    lists = [part.contents for part in known if isinstance(part, Items)]
    if len(lists) == len(parts) and not any(contents.more for contents in lists):
        return Items(map(Items, zip(*(contents.items for contents in lists), strict=False)))
    streams = [as_stream(run, part) for part in known]
    timed = next((s for s in streams if s.rows is not None), streams[0] if streams else None)
    if timed is None:
        return Items([])
    origin = timed.rows.first if timed.rows else ZERO

    def offset(stream: Stream, position: Linear) -> Value:
        start = stream.rows.first - origin if stream.rows else ZERO
        if stream.presence.sparse and start.sign == 1 and not start.terms:
            # The next of a few chosen dates is a whole period away, not one row.
            return stream.element(position - start + Linear.of(TICK) * start.constant)
        return stream.element(position)

    rows = timed.rows
    for other in (stream.rows for stream in streams):
        if rows and other and rows.moving and (_length(rows) - _length(other)).sign == 1:
            rows = rows._replace(stop=rows.first + _length(other))  # it ends with the shortest
    return Stream(
        lambda position: Items([offset(stream, position) for stream in streams]),
        timed.first,
        timed.stop,
        streams[0].presence,
        rows,
        timed.unsure,
    )


def _length(rows: Rows) -> Linear:
    return rows.stop - rows.first


def mapped(run: Run, value: Value, change: Callable[[Linear, Value], Value]) -> Value:
    found = sequence(run, value)
    if isinstance(found, Items) and not found.contents.more:
        items = [change(Linear(i), item) for i, item in enumerate(found.contents.items)]
        return Items(items, False, found.contents.presence)
    stream = as_stream(run, found)
    return Stream(
        lambda position: change(position, stream.element(position)),
        stream.first,
        stream.stop,
        stream.presence,
        stream.rows,
        stream.unsure,
    )


def gate_at(stream: Stream, position: Linear) -> Facts:
    """What decided that the element at this position is in the stream."""
    presence = stream.presence
    if presence.rows is None:
        return Facts(reach=presence.reach, marks=presence.marks)
    picked = timing.at_position(presence, (stream.rows or presence.rows).first + position)
    return Facts(reach=picked.reach, marks=picked.marks)


def unpacked(run: Run, value: Value) -> tuple[list[Value], bool]:
    """The items of `*value`, and whether there may be more."""
    found = sequence(run, value)
    if isinstance(found, Items):
        return list(found.contents.items), found.contents.more
    return [value if isinstance(value, Data) else found.element(Linear.fresh("k"))], True


def _each_group(run: Run, grouped: Data) -> Stream:
    """`for key, part in table.groupby(...)`."""
    facts, plain = grouped.facts, grouped.map(lambda f: f._replace(grouping=None, raw=None))
    rows = facts.rows

    def group(position: Linear) -> Value:
        if facts.grouping is Grouping.CROSS_SECTION and rows is not None:
            place = rows.first + position
            part = plain.map(lambda f: timing.pick(run, f, place))
            return Items([Data(Facts(Kind.DATE, number=place)), part])
        if facts.grouping is Grouping.UNKNOWN:
            some = unknown_rows()
            return Items([Data(NOTHING), plain.map(lambda f: timing.take(run, f, some))])
        key = Facts(Kind.NAME if facts.grouping is Grouping.ALL_DATES else Kind.DATE, period="day")
        if facts.grouping is Grouping.PERIOD:
            # What an earlier pass measured was measured on other rows.
            roots = frozenset([Root(timed=True)]) if position.weight(STRIDE) else facts.roots
            part = plain.map(lambda f: f._replace(trait=Trait.ONE_PERIOD, roots=roots))
            return Items([Data(key), part])
        return Items([Data(key), plain])

    return Stream(group)


def is_calendar(value: Value | None) -> bool:
    facts = value.facts if isinstance(value, Data) else NOTHING
    return facts.kind is Kind.DATE and facts.rows is not None


def extend(run: Run, collection: Items, added: Value) -> None:
    """Add another's items. Dates gathered from several tables are one calendar."""
    if is_calendar(added):
        run.heap.write(collection.slots, REST, Contents((added,), True, facts_of(added)))
    else:
        items, more = unpacked(run, added)
        storing.append(run, collection, tuple(items), more=more)
