"""Turning lists and dicts into series and tables, and working with columns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import ROW, STRIDE, THIS_ROW, Linear
from pytest_backtest_audit.analysis.domains.merging import blend, either, informed, only_marks
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Rows, Split
from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.joins import element, join_all
from pytest_backtest_audit.analysis.operations import timing, vocabulary
from pytest_backtest_audit.analysis.operations.inputs import column, note_time_axis
from pytest_backtest_audit.analysis.recognise import trials
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    DEEPEST_CONTAINER,
    HOLE,
    KEYS,
    REST,
    Const,
    Contents,
    Data,
    Instance,
    Items,
    Mapping,
    Value,
    Window,
    changed,
    facts_of,
    members_of,
)

UNNAMED = object()
# The maker of an array of whole series, whose first axis is not time.
LAYERS = "layers"
TRANSPOSED = "transposed"


def as_data(value: Value | None, depth: int = 0) -> Data:
    """What `np.array` or `pd.DataFrame` makes of a value."""
    if isinstance(value, Data):
        return value
    if isinstance(value, Window):
        return value.data
    if depth > DEEPEST_CONTAINER:
        return Data(facts_of(value))
    if isinstance(value, Items):
        inner = element(value)
        if isinstance(inner, Items):
            return from_columns(enumerate(inner.contents.items), inner.contents.presence)
        return as_data(inner, depth + 1)
    if isinstance(value, Mapping):
        keys = facts_of(value.slots.get(KEYS))._replace(reach=())
        rest = as_data(value.slots[REST], depth + 1) if REST in value.slots else None
        if rest is not None and all(isinstance(key, Value) for key in value.named):
            return rest.map(lambda facts: informed(facts, keys))
        if value.named and all(isinstance(v, Mapping) for v in value.values):
            return as_data(join_all(value.values[-12:]), depth + 1)
        return from_columns(value.named.items(), rest.facts if rest else NOTHING)
    if isinstance(value, Instance):
        return from_columns(value.slots.items(), value.facts)
    return Data(facts_of(value))


def from_columns(columns: Iterable[tuple[Hashable, Value]], rest: Facts = NOTHING) -> Data:
    named = {name: facts_of(value) for name, value in columns}
    whole = NOTHING
    for facts in named.values():
        whole = blend(whole, facts)
    base = rest._replace(
        rows=rest.rows or whole.rows, roots=rest.roots | whole.roots, bar=whole.bar
    )
    return Data(base, named)


def column_names(value: Value | None) -> list[Hashable] | None:
    """The names in a key, or None when some are unknown."""
    members = members_of(value)
    if isinstance(value, Items) and value.contents.more and not members:
        return None
    if not all(isinstance(member, Const) for member in members):
        return None
    return [member.value for member in members if isinstance(member, Const)]


def one_column(run: Run, data: Data, name: Hashable) -> Data:
    if (
        name not in data.slots
        and len(data.slots) > 1
        and not data.facts.reach
        and not isinstance(name, str)
    ):
        return Data(facts_of(data))
    facts = column(run, data, name)
    result = Data(trials.named_score(run, facts, name) or facts)
    result.maker, result.name = data.maker, name
    return result


def some_columns(run: Run, data: Data, key: Items) -> Data:
    items, more, presence = key.contents
    names = [item.value for item in items if isinstance(item, Const)]
    # However many there are, columns that a loop named by one pattern are all held under it.
    patterned = any(HOLE in name and name in data.slots for name in names if isinstance(name, str))
    unnamed = (more and not patterned) or len(names) < len(items)
    base = data.facts
    if not unnamed:
        base = Facts(marks=base.marks, rows=base.rows, roots=base.roots, bar=base.bar)
        base = base._replace(
            gate=data.facts.gate, grouping=data.facts.grouping, backwards=data.facts.backwards
        )
    picked = Data(base, {name: column(run, data, name) for name in names})
    picked.maker = data.maker
    picked_by = picking(blend(presence, facts_of(key)))
    return picked.map(lambda facts: informed(facts, picked_by)) if picked_by.marks else picked


def picking(key: Facts) -> Facts:
    """What data inherits from the labels that selected it."""
    if not key.marks and not key.reach:
        return NOTHING
    marks = [m for m in key.marks if m.taint not in (Taint.VARIANT, Taint.SCORE, Taint.RANKED)]
    named = key.kind in (Kind.NAME, Kind.POSITION) and key.rows is None
    return Facts(reach=key.reach if named else (), marks=tuple(marks))


def may_be_label(name: Hashable, facts: Facts) -> bool:
    """A label looks ahead from its own row. A window over both sides is one only by its name."""
    named = isinstance(name, str) and vocabulary.is_about_the_future(name)
    return any(r.cause and (named or r.cause is not Cause.WINDOW) for r in facts.reach)


def without_columns(data: Data, names: list[Hashable] | None) -> Data:
    """Drop columns. Unknown names may be any that could be a label, so those go."""
    if names is None:
        kept = {n: f for n, f in data.columns.items() if not may_be_label(n, f)}
        return Data(data.facts._replace(trait=Trait.SOME_COLUMNS), kept)
    kept = {n: f for n, f in data.columns.items() if n not in names}
    if any(name not in data.slots for name in names):
        kept = {n: f for n, f in kept.items() if isinstance(n, str) or not may_be_label(n, f)}
    return Data(data.facts, kept)


def side_by_side(parts: list[Data]) -> Data:
    """Join tables on their rows."""
    base = NOTHING
    columns: dict[Hashable, Facts] = {}
    for place, table in enumerate(parts):
        columns.update(table.columns)
        facts = table.facts
        if len(parts) > 1 and _is_one_column(table):
            columns[table.name or (UNNAMED, place, len(columns))] = facts
            facts = Facts(rows=facts.rows, roots=facts.roots, bar=facts.bar)
        if base is NOTHING or not base.reach:
            base = facts._replace(roots=facts.roots | base.roots, rows=base.rows or facts.rows)
        else:
            base = informed(base, only_marks(facts, *_TRAVELLING))
            base = base._replace(roots=base.roots | facts.roots)
    return Data(base, columns)


def _is_one_column(data: Data) -> bool:
    facts = data.facts
    quote = facts.quotes[0] if facts.quotes else None
    # Some of a table's rows, or its resampled bars, still have all its columns.
    is_table = quote and quote.exact and quote.series and quote.series.parent is None
    return len(data.slots) == 1 and bool(facts.reach) and facts.raw is None and not is_table


_TRAVELLING = (Taint.ROSTER, Taint.COMPLETE, Taint.FINAL_RANK, Taint.CHOICE, Taint.UNPUBLISHED)


def stacked(parts: list[Data]) -> Data:
    """Join tables end to end."""
    slots: dict[Hashable, Facts] = {}
    for table in parts:
        for name, facts in table.slots.items():
            slots[name] = either(slots[name], facts) if name in slots else facts
    base = slots.pop(REST, NOTHING)
    return Data(base, slots)


def shuffled(run: Run) -> Split:
    return Split(run.step("origin: rows are dealt out at random"), shuffled=True)


def part(run: Run, facts: Facts, split: Split, share: float, side: int) -> Facts:
    """The earlier (0) or later (1) side of a split."""
    if facts.rows is None:
        return facts
    first, stop, earlier = facts.rows.first, facts.rows.stop, facts.rows.split
    cut = first + (stop - first) * share
    split = earlier if earlier and earlier.shuffled else split
    return timing.take(
        run, facts, Rows(*((first, cut), (cut, stop))[side], facts.rows.known, split)
    )


def windows_as_rows(run: Run, window: Facts) -> Facts:
    """Windows that a loop cut, one for each bar, stacked into an array."""
    rows = window.rows
    clock = rows and rows.stop.anchor
    if rows is None or clock is None or clock not in run.bases or not rows.first.weight(clock):
        return window
    walked = next(iter(run.ledger.walks[clock].values()), None)
    if walked is None:
        return window
    note_time_axis(window)
    now = Linear.of(clock) + Linear.of(STRIDE) * rows.stop.weight(STRIDE) + run.bases[clock]
    return timing.as_row(run, timing.at_position(window, rows.stop - 1), now, walked)


def give_rows(run: Run, copied: Items) -> None:
    """A list of records that was copied from a file is a table, once it is read by position."""
    record = element(copied)
    quotes = () if isinstance(record, Items) else facts_of(record).quotes
    series, clock = (quotes[0].series, quotes[0].time.anchor) if quotes else (None, None)
    if series is None or clock in (None, ROW) or run.loop_of(clock) or clock in run.ledger.walks:
        return
    roots, read_at = frozenset([series.root]), quotes[0].time

    def as_column(facts: Facts) -> Facts:
        moved = timing.retimed(facts, lambda t: t - read_at + THIS_ROW if t.anchor is clock else t)
        return moved._replace(rows=ALL_ROWS, roots=roots) if facts.reach else facts

    timeline = Facts(rows=ALL_ROWS, roots=roots, raw=series.parent or series)
    run.heap.write(copied.slots, REST, Contents((changed(record, as_column),), True, timeline))


def noting_layers(listed: Value | None, array: Data) -> Data:
    if isinstance(listed, Items) and listed.contents.presence.rows is None:
        layers = [facts_of(item).rows for item in listed.contents.items]
        if layers and all(rows is not None and not rows.moving for rows in layers):
            array.maker = LAYERS
    return array
