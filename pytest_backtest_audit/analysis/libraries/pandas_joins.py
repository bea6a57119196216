"""pandas: reindexing, concatenating and joining."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import ROW, THIS_ROW, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import only_marks, with_marks
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import common_rows
from pytest_backtest_audit.analysis.libraries.pandas_time import filled
from pytest_backtest_audit.analysis.libraries.table import Call, crosswise, function, method
from pytest_backtest_audit.analysis.operations import coarse_bars, tables, timing, vocabulary
from pytest_backtest_audit.analysis.operations.inputs import column, dates_of
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    REST,
    Data,
    Items,
    Mapping,
    Value,
    facts_of,
    influenced,
    members_of,
    text_of,
)


@method("reindex reindex_like asfreq")
def _reindex(call: Call) -> Value:
    run, data = call.run, call.data
    labels = call.arg(1, "index", "labels", "other", "columns")
    onto = facts_of(labels) if call.name != "reindex_like" else dates_of(facts_of(labels))
    how = call.option(None, "method")
    if call.name == "asfreq":
        return data.map(lambda facts: filled(run, facts._replace(raw=None), how))
    if onto.kind is not Kind.DATE or onto.rows is None:
        return influenced(data.map(lambda facts: filled(run, facts, how)), tables.picking(onto))

    def reindexed(facts: Facts) -> Facts:
        if facts.rows is None:
            return facts
        laid = filled(run, coarse_bars.spread(run, facts._replace(filled=False), onto), how)
        return with_marks(
            laid._replace(rows=common_rows(onto.rows, facts.rows), raw=None), *onto.marks
        )

    return data.map(reindexed)


@method("align")
def _align(call: Call) -> Value:
    return Items([call.data, call.arg(1, "other") or NONE])


@function("pandas polars", "concat")
def _concat(call: Call) -> Value:
    listed = call.arg(0, "objs")
    if isinstance(listed, Mapping):
        return tables.as_data(listed)
    presence = listed.contents.presence if isinstance(listed, Items) else NOTHING
    parts = [tables.as_data(part) for part in members_of(listed)]
    if crosswise(call, 1) and len(parts) > 1:
        joined = tables.side_by_side(_on_one_clock(call.run, parts))
    else:
        joined = tables.stacked(parts)
    return influenced(joined, only_marks(presence, *selection.INHERITED))


def _on_one_clock(run: Run, parts: list[Data]) -> list[Data]:
    timed = [part.facts for part in parts if part.facts.rows is not None]
    finest = min(timed, key=lambda facts: facts.bar.minutes if facts.bar else -1, default=None)
    if finest is None:
        return parts
    first = parts[0].facts
    if first.bar is not None and first.rows is not None and finest.bar is None:
        # What was resampled may still be finer than a table that was requested as it is.
        parts = [parts[0], *_laid_over(run, parts[1:], first)]
        if any(0 < first.bar.minutes < root.minutes for root in finest.roots):
            return parts
    return _laid_over(run, parts, finest)


def _laid_over(run: Run, parts: list[Data], clock: Facts) -> list[Data]:
    return [part.map(lambda facts: coarse_bars.spread(run, facts, clock)) for part in parts]


@method("merge join join_asof")
@function("pandas", "merge merge_asof merge_ordered")
def _merge(call: Call) -> Value | None:
    run, other = call.run, call.arg(1, "right", "other")
    if other is None:
        return None
    left = tables.as_data(call.arg(0, "left"))
    rights = [tables.as_data(part) for part in members_of(other)]
    direction = call.option(None, "direction", "strategy")
    for name in members_of(call.arg(None, "right_on", "on")):
        for place, right in enumerate(rights):
            rights[place] = _keyed_by(run, right, text_of(name))
    if direction in ("forward", "nearest"):
        rights = [right.map(lambda facts: filled(run, facts, "backward")) for right in rights]
    if call.option(None, "allow_exact_matches") is False:
        rights = [
            right.map(lambda f: timing.shift(run, f, Linear(0 if f.bar else 1))) for right in rights
        ]
    inner = call.option(None, "how", default="inner" if call.name == "merge" else "") == "inner"
    if inner:
        # Rows with no match are dropped, so the other table's instruments are the universe.
        left = tables.as_data(influenced(left, only_marks(facts_of(other), Taint.ROSTER)))
    first, *rest = _on_one_clock(run, [left, *rights])
    joined = tables.side_by_side([first, *rest])
    for right in rest:
        joined = _with_unnamed(run, joined, right, first)
    return joined


def _keyed_by(run: Run, table: Data, name: str) -> Data:
    """A table as of the dates that it is joined on."""
    key = column(run, table, name)
    if key.kind is not Kind.DATE:
        return table
    late = key.marked(Taint.UNPUBLISHED)
    if late:
        trail = (*late[0].trail, run.step("path: joined as of that date"))
        joined = late[0]._replace(trail=trail, detail="joined")
        return table.map(lambda facts: with_marks(facts, joined) if facts.reach else facts)
    moved = key.number is not None and key.number.weight(ROW) and key.number != THIS_ROW
    moved = moved and (name in table.slots or bool(vocabulary.words(name) & {"close", "end"}))
    if moved or (key.bar is not None and not key.bar.stamped_at_start):
        unsure = Linear.fresh("k", Role.UNKNOWN)
        return table.map(lambda f: timing.retimed(f, lambda time: time + unsure)._replace(bar=None))
    return table


def _with_unnamed(run: Run, joined: Data, right: Data, left: Data) -> Data:
    """Columns that nobody named may now come from either side, so neither is accused."""
    for name in left.columns.keys() & right.columns.keys():
        joined.slots[name] = left.slots[name]
    if left.facts.reach and right.facts.reach and right.facts.marked(Taint.UNCLOSED):
        # The left table's own columns are prices by their plain names; any other is the right's.
        for name in ("open", "high", "low", "close", "volume"):
            for spelling in (name, name.title()):
                joined.slots.setdefault(spelling, column(run, left, spelling))
        joined.slots[REST] = with_marks(joined.facts, *right.facts.marked(Taint.UNCLOSED))
    return joined
