"""pandas: windows, resampling, groups and joins."""

from __future__ import annotations

import re

from pytest_backtest_audit.analysis.facts import (
    NOTHING,
    Bar,
    Facts,
    Grouping,
    Kind,
    Taint,
    unknown_rows,
)
from pytest_backtest_audit.analysis.libraries.pandas_frames import filled
from pytest_backtest_audit.analysis.libraries.table import (
    ANY,
    Call,
    call_method,
    crosswise,
    function,
    method,
)
from pytest_backtest_audit.analysis.linear import ROW, THIS_ROW, Linear, Role
from pytest_backtest_audit.analysis.merging import (
    blend,
    common_rows,
    derived,
    only_marks,
    with_marks,
)
from pytest_backtest_audit.analysis.operations import (
    indexing,
    reducing,
    selection,
    tables,
    timing,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.inputs import column, dates_of
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    REST,
    Const,
    Data,
    Items,
    Mapping,
    Value,
    Window,
    changed,
    facts_of,
    influenced,
    members_of,
    text_of,
)

# pandas labels these bins by their last day, and all others by their start.
_LABELLED_AT_END = re.compile(r"\d*(W(-\w+)?|B?(M|ME|Q|QE|A|Y|YE)(-\w+)?|SME?)", re.IGNORECASE)
_STAMPED = "origin: each coarse bar is stamped at its start but known only at its end"


@method("rolling expanding ewm")
def _window(call: Call) -> Value:
    size = call.size(1, "window", "span", default=20)
    centred = call.name == "rolling" and call.option(3, "center") is True
    bounds = call.arg(1, "window")
    forward = isinstance(bounds, Data) and bounds.maker.endswith("FixedForwardWindowIndexer")
    excluded = call.option(None, "closed") == "left"
    call.inputs(1)

    def window(facts: Facts) -> Facts:
        wide = timing.windowed(call.run, facts, size, centred=centred)
        wide = timing.shift(call.run, wide, size * -1 + 1) if forward else wide
        wide = wide._replace(grouping=None, raw=None, number=size)
        return timing.shift(call.run, wide, Linear(1)) if excluded else wide

    return Window(call.each(window))


@function("pandas", "FixedForwardWindowIndexer")
def _forward_window(call: Call) -> Value:
    return call.made(Facts(number=call.size(None, "window_size")))


@method(ANY, of=Window)
def _aggregate_window(call: Call) -> Value:
    window = call.args[0]
    assert isinstance(window, Window)
    if window.bar is not None:
        return _aggregate_bins(call, window.data)
    others = [value for value in call.values[1:] if isinstance(value, Data)]
    extra = Call(call.run, call.name, others, {}).inputs()

    def aggregate(facts: Facts) -> Facts:
        kept = facts.kind is Kind.POSITION and call.name in ("mean", "max", "min", "sum")
        result = blend(facts, extra, facts.kind if kept else Kind.PLAIN)
        if facts.earns and call.name == "sum" and facts.number is not None:
            span = facts.earns[0]
            start = span.start._replace(time=span.start.time - facts.number + 1)
            return result._replace(kind=facts.kind, earns=(span._replace(start=start),))
        return result

    for applied in call.values[1:2] if call.name == "apply" else ():
        sample = window.data.map(lambda facts: derived(facts)._replace(rows=unknown_rows()))
        call.run.call(applied, [sample])
    return window.data.map(aggregate)


def coarse_bar(run: Run, rule: Value | None, label: object) -> Bar:
    frequency = text_of(rule)
    by_default = bool(frequency) and not (
        _LABELLED_AT_END.fullmatch(frequency) and not frequency.endswith(("m", "min"))
    )
    at_start = label == "left" or (label is None and by_default)
    return Bar(run.step(_STAMPED), at_start)


@method("resample")
def _resample(call: Call) -> Value:
    bar = coarse_bar(call.run, call.arg(1, "rule"), call.option(None, "label"))
    binned = call.data.map(lambda facts: facts._replace(grouping=None))
    return Window(binned, bar)


def _aggregate_bins(call: Call, data: Data) -> Value:
    run, window = call.run, call.args[0]
    assert isinstance(window, Window) and window.bar is not None
    bar = window.bar
    if call.name in ("ffill", "pad", "bfill", "interpolate", "fillna", "asfreq"):
        return data.map(lambda facts: filled(run, reducing.spread(run, facts), call.name))
    if call.name == "transform":
        how = text_of(call.arg(1)) or "apply"
        whole = bar._replace(stamped_at_start=True)
        return data.map(lambda facts: reducing.spread(run, reducing.binned(run, facts, how, whole)))
    how = call.arg(1, "func")
    if call.name in ("agg", "aggregate", "apply") and not text_of(how):
        kind = "prod" if data.facts.earns or data.facts.kind is Kind.PNL else "agg"
        return data.map(lambda facts: reducing.binned(run, facts, kind, bar))
    return data.map(lambda facts: reducing.binned(run, facts, text_of(how) or call.name, bar))


@function("pandas", "Grouper")
def _grouper(call: Call) -> Value:
    return Data(Facts(Kind.DATE, period="period" if "freq" in call.kwargs else ""))


def grouping_by(run: Run, data: Data, keys: list[Value]) -> Grouping:
    found = []
    for key in keys:
        name = text_of(key)
        if name and name not in data.slots and vocabulary.is_date(name):
            found.append(Facts(Kind.DATE))
        elif name and vocabulary.is_category(name):
            found.append(Facts(Kind.POSITION))
        else:
            found.append(column(run, data, name) if name else facts_of(key))
    stamps = [facts for facts in found if facts.kind is Kind.DATE]
    by_name = any(facts.kind is Kind.NAME for facts in found)
    roots = data.facts.roots
    if by_name:
        for root in roots:
            root.stacked = root.panel = True
    if any(not facts.period for facts in stamps):
        return Grouping.CROSS_SECTION
    if any(facts.period != "cycle" for facts in stamps):
        many = any(root.stacked for root in roots) and not by_name
        return Grouping.UNKNOWN if many else Grouping.PERIOD
    calendar = any(facts.period == "cycle" for facts in found)
    if (
        (by_name and len(found) == 1)
        or calendar
        or (found and all(f.kind is Kind.POSITION for f in found))
    ):
        return Grouping.ALL_DATES
    return Grouping.UNKNOWN


@method("groupby group_by")
def _group(call: Call) -> Value:
    keys = [
        key
        for value in call.args[1:] or [call.arg(None, "by", "level")]
        for key in members_of(value)
    ]
    data = call.data
    grouping = (
        Grouping.UNKNOWN
        if crosswise(call) and "axis" in call.kwargs
        else grouping_by(call.run, data, keys)
    )
    grouped = data.map(lambda facts: facts._replace(grouping=grouping))
    grouped.maker = "groups"
    return grouped


def _released(value: Value) -> Value:
    return changed(value, lambda facts: facts._replace(grouping=None))


@method("transform")
def _transform(call: Call) -> Value | None:
    data, how = call.data, call.arg(1, "func")
    if data.facts.grouping is None and not callable_value(how):
        return None
    if text_of(how) in ("first", "last") or text_of(how) in reducing.STATISTICS:
        return _released(data.map(lambda f: reducing.broadcast(call.run, f, text_of(how))))
    return _released(_applied(call, data, how or NONE, broadcast=True))


def callable_value(value: Value | None) -> bool:
    return value is not None and not isinstance(value, Data | Const | Items | Mapping)


def _applied(call: Call, data: Data, how: Value, *, broadcast: bool = False) -> Value:
    run = call.run
    if text_of(how):
        return call_method(run, data, text_of(how), [], {})
    extra = [*call.args[2:], *members_of(call.kwargs.get("args"))]
    options = {k: v for k, v in call.kwargs.items() if k not in ("args", "axis", "raw", "func")}
    options.pop("include_groups", None)
    result = run.call(how, [data.map(lambda facts: facts), *extra], options)
    if not broadcast or not isinstance(result, Data):
        return result
    rows, roots = data.facts.rows, data.facts.roots
    return result.map(
        lambda f: reducing.spread(run, f._replace(rows=f.rows or rows, roots=f.roots | roots))
    )


@method("apply map applymap map_elements")
def _apply(call: Call) -> Value | None:
    data, how = call.data, call.arg(1, "func", "arg")
    if how is None:
        return None
    if not callable_value(how):
        return _looked_up(call.run, data, how)
    facts = data.facts
    whole_columns = call.name == "apply" and (
        facts.grouping is not None or len(data.slots) > 1 or _is_wide(call)
    )
    if facts.rows is None or (whole_columns and not crosswise(call)):
        return _released(_applied(call, data, how))
    # Row by row, or value by value: nothing is reduced over time.
    each_row = data.map(lambda f: f._replace(rows=None, raw=None))
    result = tables.as_data(_applied(call, each_row, how))
    return result.map(lambda f: f._replace(rows=facts.rows, roots=facts.roots, bar=facts.bar))


def _is_wide(call: Call) -> bool:
    """Whether `apply` gets whole columns: the function must treat its argument as a series."""
    return "axis" in call.kwargs or call.run.takes_series(
        call.args[1] if len(call.args) > 1 else NONE
    )


def _looked_up(run: Run, keys: Data, table: Value) -> Value:
    facts = keys.facts
    if isinstance(table, Mapping):
        found = facts_of(indexing.lookup(run, table, keys))
        return Data(
            blend(found, derived(facts), found.kind if found.kind is not Kind.PLAIN else facts.kind)
        )
    source = tables.as_data(table)
    return source.map(
        lambda f: reducing.spread(run, f, facts)._replace(
            rows=facts.rows, roots=facts.roots | f.roots
        )
    )


@method("agg aggregate")
def _aggregate(call: Call) -> Value:
    run, data = call.run, call.data
    how = call.arg(1, "func")
    plans: dict[object, Value] = dict(how.named.items()) if isinstance(how, Mapping) else {}
    if how is not None and not plans:
        first = next(iter(members_of(how)), NONE)
        return _released(_applied(call, data, first))
    columns = {}
    for name, plan in {**plans, **call.kwargs}.items():
        parts = members_of(plan)
        source, step = (
            (text_of(parts[0]), parts[1])
            if len(parts) == 2 and not plans
            else (name, parts[0] if parts else NONE)
        )
        target = tables.one_column(run, data, source) if plans or len(parts) == 2 else data
        columns[name] = _released(_applied(Call(run, "agg", [], {}), target, step))
    return tables.from_columns(columns.items())


@method("size len nth")
def _group_size(call: Call) -> Value:
    facts = call.data.facts
    if facts.grouping is Grouping.ALL_DATES and call.name != "nth":
        return Data(reducing.over_time(call.run, facts, "count"))
    return Data(Facts(rows=facts.rows))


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
        laid = filled(run, reducing.spread(run, facts, onto), how)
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
    finest = next(
        (p.facts for p in parts if p.facts.bar is None and p.facts.rows is not None), None
    )
    if finest is None:
        return parts
    return [part.map(lambda facts: reducing.spread(run, facts, finest)) for part in parts]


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
