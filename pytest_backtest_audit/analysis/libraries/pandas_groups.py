"""pandas: groups, and functions that are applied to them."""

from __future__ import annotations

from collections.abc import Hashable

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.merging import blend, derived
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Grouping
from pytest_backtest_audit.analysis.libraries.table import (
    Call,
    call_method,
    crosswise,
    function,
    method,
)
from pytest_backtest_audit.analysis.operations import (
    coarse_bars,
    comparison,
    indexing,
    reducing,
    tables,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.inputs import column
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Items,
    Mapping,
    Value,
    changed,
    constant,
    facts_of,
    members_of,
    text_of,
)


@function("pandas", "Grouper")
def _grouper(call: Call) -> Value:
    return Data(Facts(Kind.DATE, period="period" if "freq" in call.kwargs else ""))


def grouping_by(run: Run, data: Data, keys: list[Value]) -> Grouping:
    found = []
    for key in keys:
        name = text_of(key)
        # A period that came with the table is the table's own frequency.
        as_loaded = name and name not in data.slots and vocabulary.is_date(name)
        if as_loaded or facts_of(key).trait is Trait.AS_LOADED:
            found.append(Facts(Kind.DATE))
        elif name in data.slots and vocabulary.is_instrument(name):
            found.append(Facts(Kind.NAME))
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
        or (found and all(f.kind in (Kind.POSITION, Kind.FORECAST) for f in found))
    ):
        return Grouping.ALL_DATES
    return Grouping.UNKNOWN


@method("groupby group_by")
def _group(call: Call) -> Value:
    keys = [
        key
        for value in call.args[1:] or [call.arg(None, "by", "level") or NONE]
        for key in members_of(value)
    ]
    data = call.data
    if "level" in call.kwargs:
        keys = [_level_name(data, key) for key in keys]
    grouping = (
        Grouping.UNKNOWN
        if crosswise(call) and "axis" in call.kwargs
        else grouping_by(call.run, data, keys)
    )
    gate = _bucket(call.run, data, keys) if grouping is Grouping.CROSS_SECTION else None
    grouped = data.map(lambda facts: facts._replace(grouping=grouping, gate=gate or facts.gate))
    grouped.maker = "groups"
    return grouped


def _level_name(data: Data, level: Value) -> Value:
    place = constant(level)
    names = {root.levels for root in data.facts.roots if len(root.levels) > 1}
    if type(place) is int and len(names) == 1 and 0 <= place < len(levels := names.pop()):
        return Const(levels[place])
    return level


def _bucket(run: Run, data: Data, keys: list[Value]) -> Facts | None:
    """Groups of a date and a bucket are portfolios."""
    parts = [column(run, data, text_of(key)) for key in keys if text_of(key) in data.slots]
    buckets = [facts for facts in parts if facts.kind is Kind.POSITION]
    return comparison.as_signal(run, buckets[0]) if buckets else None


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
    return value is not None and not isinstance(value, (Data, Const, Items, Mapping))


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
        lambda f: coarse_bars.spread(run, f._replace(rows=f.rows or rows, roots=f.roots | roots))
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
        lambda f: coarse_bars.spread(run, f, facts)._replace(
            rows=facts.rows, roots=facts.roots | f.roots
        )
    )


@method("agg aggregate")
def _aggregate(call: Call) -> Value:
    run, data = call.run, call.data
    how = call.arg(1, "func")
    plans: dict[Hashable, Value] = dict(how.named.items()) if isinstance(how, Mapping) else {}
    if how is not None and not plans:
        first = next(iter(members_of(how)), NONE)
        return _released(_applied(call, data, first))
    columns = {}
    for name, plan in [*plans.items(), *call.kwargs.items()]:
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
