"""polars: expressions are deferred, then mean what the pandas method of that name does."""

from __future__ import annotations

from collections.abc import Hashable

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.merging import derived
from pytest_backtest_audit.analysis.domains.rows import Grouping
from pytest_backtest_audit.analysis.libraries.numpy_arrays import chosen_by
from pytest_backtest_audit.analysis.libraries.pandas_groups import grouping_by
from pytest_backtest_audit.analysis.libraries.table import (
    ANY,
    Call,
    call_method,
    deferred,
    function,
    method,
)
from pytest_backtest_audit.analysis.operations import (
    indexing,
    reducing,
    row_selection,
    storing,
    tables,
)
from pytest_backtest_audit.analysis.operations.deferring import defer, on
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Deferred,
    Items,
    Value,
    changed,
    facts_of,
    members_of,
    text_of,
)


def _column(call: Call, name: Value) -> Deferred:
    whole = Deferred(lambda table: table)
    result = defer(call.run, lambda table: indexing.subscript(call.run, table, name), [whole])
    result.name = indexing.key_of(name)
    return result


@function("polars", "col")
def _col(call: Call) -> Value:
    return _column(call, call.args[0] if len(call.args) == 1 else Items(call.args))


@function("polars", "mean median std sum min max first last")
def _of_column(call: Call) -> Value | None:
    if not text_of(call.arg(0)):
        return None
    return call_method(call.run, _column(call, call.args[0]), call.name, [], {})


@function("polars", "lit")
def _literal(call: Call) -> Value:
    return Deferred(lambda table: call.arg(0) or NONE)


@function("polars", "len count")
def _count(call: Call) -> Value:
    whole = Deferred(lambda table: table)
    return defer(call.run, lambda t: Data(reducing.statistic(call.run, t.facts, "count")), [whole])


class Choice(Deferred):
    """`when(...).then(...)`, still open to `when` and `otherwise`."""

    __slots__ = ("arms",)
    arms: list[Value]


def _choice(call: Call, arms: list[Value]) -> Choice:
    def evaluate(*values: Value) -> Value:
        result = values[-1] if len(values) % 2 else NONE
        for condition, chosen in reversed(list(zip(values[::2], values[1::2], strict=False))):
            result = chosen_by(call.run, condition, chosen, result)
        return result

    result = Choice(defer(call.run, evaluate, arms).evaluate)
    result.arms = arms
    return result


@function("polars", "when")
@method("when then otherwise", of=Choice)
def _when(call: Call) -> Value:
    earlier = call.args[0].arms if call.args and isinstance(call.args[0], Choice) else None
    added = call.arg(0 if earlier is None else 1) or NONE
    return _choice(
        call,
        [
            *(earlier or []),
            _column(call, added) if text_of(added) and call.name == "when" else added,
        ],
    )


@method(ANY, of=Choice)
@method(ANY, of=Deferred)
def _expression_method(call: Call) -> Value:
    receiver = call.args[0]
    assert isinstance(receiver, Deferred)
    if call.name == "alias":
        return Deferred(receiver.evaluate, indexing.key_of(call.arg(1) or NONE))
    if call.name == "over":
        return _over(call, receiver)
    return deferred(call, _evaluated)


def _evaluated(call: Call) -> Value:
    run, data, name = call.run, call.data, call.name
    grouping = data.facts.grouping
    if name.startswith(("rolling_", "ewm_")):
        kwargs = {k: v for k, v in call.kwargs.items() if k == "center"}
        size = call.kwargs.get("window_size") or call.arg(3 if "quantile" in name else 1)
        window = call_method(run, data, "rolling", [size or Const(20)], kwargs)
        result = call_method(run, window, name.partition("_")[2], [], {})
    elif grouping is not None and (name in reducing.STATISTICS or name in ("first", "last")):
        broadcast = data.maker != "groups"
        result = data.map(
            lambda f: (reducing.broadcast if broadcast else reducing.statistic)(run, f, name)
        )
    elif name in ("cum_sum", "cum_prod", "cum_max", "cum_min") and call.option(None, "reverse"):
        result = call_method(run, call_method(run, data, "reverse", [], {}), name, [], {})
    else:
        result = call_method(run, data, name, call.args[1:], call.kwargs)
    if isinstance(result, Data) and grouping is not None:
        result = result.map(lambda facts: facts._replace(grouping=grouping))
        result.maker = data.maker
    return result


def _over(call: Call, expression: Deferred) -> Deferred:
    run = call.run
    keys = [
        k
        for value in call.args[1:] or [call.arg(None, "partition_by") or NONE]
        for k in members_of(value)
    ]

    def evaluate(table: Data) -> Value:
        grouping = grouping_by(run, table, [on(table, key) for key in keys])
        grouped = table.map(lambda facts: facts._replace(grouping=grouping))
        return changed(expression.evaluate(grouped), lambda facts: facts._replace(grouping=None))

    return Deferred(evaluate, expression.name)


def _expressions(call: Call) -> dict[Hashable, Value]:
    listed = [item for value in call.args[1:] for item in members_of(value)]
    given = [_column(call, item) if text_of(item) else item for item in listed]
    named = {(e.name if isinstance(e, Deferred) and e.name else e): e for e in given}
    return dict([*named.items(), *call.kwargs.items()])


def _uses_expressions(call: Call) -> bool:
    return any(isinstance(item, Deferred) for v in call.values[1:] for item in members_of(v))


@method("with_columns with_column select")
def _with_columns(call: Call) -> Value:
    table = call.data
    facts = table.facts
    base = Facts(marks=facts.marks, rows=facts.rows, roots=facts.roots, bar=facts.bar)
    result = Data(base) if call.name == "select" else table.map(lambda f: f)
    snapshot = table.map(lambda f: f)
    for name, expression in _expressions(call).items():
        value = on(snapshot, expression)
        if call.name == "select" and facts_of(value).rows is None:
            result.slots[name] = facts_of(value)
        else:
            storing.store(call.run, result, name if isinstance(name, Value) else Const(name), value)
    return result


@method("agg filter sort get_column", first=True)
def _with_expressions(call: Call) -> Value | None:
    if call.name == "get_column":
        return indexing.subscript(call.run, call.data, call.arg(1) or NONE)
    if not _uses_expressions(call):
        return None
    run, table = call.run, call.data
    if call.name == "agg":
        results = {name: on(table, e) for name, e in _expressions(call).items()}
        return changed(tables.from_columns(results.items()), lambda f: f._replace(grouping=None))
    given = call.args[1:] or members_of(call.kwargs.get("by"))
    values = [on(table, item) for value in given for item in members_of(value)]
    if call.name == "sort":
        options = [item for item in call.kwargs.items() if isinstance(item[1], Const)]
        return call_method(run, table, "sort", values, dict(options))
    for mask in values:
        table = row_selection.select_rows(run, table, mask, by_label=False)
    return table


@method("group_by_dynamic groupby_dynamic")
def _dynamic(call: Call) -> Value:
    at_start = call.option(None, "label") != "right"
    grouped = call.data.map(
        lambda f: f._replace(grouping=Grouping.PERIOD if at_start else Grouping.UNKNOWN)
    )
    grouped.maker = "groups"
    return grouped


@function("polars")
def _other(call: Call) -> Value:
    return deferred(call, lambda c: Data(derived(c.inputs())))
