"""Built-in functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import WIDTH, ZERO, Linear
from pytest_backtest_audit.analysis.domains.merging import informed, with_marks
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.joins import element
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    iteration,
    reducing,
    storing,
    text,
    vocabulary,
)
from pytest_backtest_audit.analysis.operations.inputs import use
from pytest_backtest_audit.analysis.operations.prices import GAINS
from pytest_backtest_audit.analysis.recognise import outputs, selection
from pytest_backtest_audit.analysis.values import (
    NONE,
    REST,
    Class,
    Const,
    Data,
    External,
    Instance,
    Items,
    Mapping,
    Slice,
    Stream,
    Value,
    constant,
    facts_of,
    holds_settings,
    influenced,
    members_of,
    number_of,
    own_facts,
    unknown,
)

LONGEST_UNROLLED_RANGE = 6
_TYPES: dict[str, type] = {
    each.__name__: each for each in (dict, list, tuple, str, int, float, bool)
}
_TYPES |= {"Mapping": dict, "MutableMapping": dict}
_CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "int": int,
    "bool": bool,
    "floor": math.floor,
    "ceil": math.ceil,
}


@function("builtins", "print display")
@function("pprint IPython tabulate")
@function("json", "dump")
@function("streamlit", "write metric dataframe success info")
@method("info write print", of=ANY)
def _show(call: Call) -> Value:
    for value in call.args:
        outputs.show(call.run, value)
    return NONE


@function("builtins", "len")
def _length(call: Call) -> Value:
    value = call.arg(0)
    length = _length_of(call, value)
    held = facts_of(value) if call.run.ledger.searched else NOTHING
    if held.rows is None and held.marked(Taint.VARIANT) and held.marked(Taint.SCORE):
        return influenced(length, selection.counting_trials(call.run, NOTHING))
    return length


def _length_of(call: Call, value: Value | None) -> Value:
    if isinstance(value, Items) and not value.contents.more:
        return Const(len(value.contents.items)) if not call.run.repeating else unknown()
    if isinstance(value, Items):
        presence = value.contents.presence
        if presence.rows is None:
            return Data(comparison.guarding(presence)._replace(number=Linear.of(WIDTH)))
    return Data(row_count(own_facts(value)))


def row_count(facts: Facts) -> Facts:
    use(facts)
    rows = facts.rows
    return Facts(
        number=rows.stop - rows.first if rows and facts.kind is not Kind.NAME else Linear.of(WIDTH)
    )


@function("builtins", "range")
@function("numba", "prange")
@function("tqdm", "trange")
def _range(call: Call) -> Value:
    bounds = [constant(value) for value in call.args]
    if bounds and all(type(bound) is int for bound in bounds) and 0 not in bounds[2:]:
        values = range(*bounds[:3])
        if len(values[: LONGEST_UNROLLED_RANGE + 1]) <= LONGEST_UNROLLED_RANGE:
            return Items(map(Const, values))
    numbers = [number_of(value) for value in call.args]
    first, stop = (ZERO, *numbers[:1], None)[:2] if len(numbers) < 2 else numbers[:2]
    step = numbers[2] if len(numbers) > 2 else None
    if step is not None and step.sign == -1:
        first, stop = stop and stop + 1, first and first + 1
    return Stream(iteration.index_at, first, stop)


@function("builtins", "enumerate")
def _enumerate(call: Call) -> Value:
    start = number_of(call.arg(1, "start")) or ZERO

    def numbered(position: Linear, item: Value) -> Value:
        index = position + start
        return Items([iteration.index_at(index) if index.terms else Const(index.constant), item])

    return iteration.mapped(call.run, call.arg(0) or NONE, numbered)


@function("builtins", "zip")
def _zip(call: Call) -> Value:
    return iteration.zipped(call.run, call.args)


@function("builtins", "map")
@function("itertools", "starmap")
def _map(call: Call) -> Value | None:
    if len(call.args) < 2:
        return None
    run, (task, *lists) = call.run, call.args
    if len(lists) == 1 and call.name == "map":
        return run.collect(lists[0], lambda item: run.call(task, [item]))
    rows = iteration.zipped(run, lists) if call.name == "map" else lists[0]
    return run.collect(rows, lambda row: run.call(task, members_of(row)))


@function("builtins", "list tuple set frozenset iter reversed")
@function("collections", "deque")
@function("tqdm")
def _collection(call: Call) -> Value:
    value = call.arg(0, "iterable")
    if value is None:
        return Items([], more=call.name == "deque")
    if isinstance(value, Mapping):
        return iteration.keys_of(value)
    if isinstance(value, Data) and value.columns and call.path.startswith("builtins"):
        is_table = all(isinstance(name, str) for name in value.columns) and value.facts.rows
        return (
            call.run.attribute(value, "columns") if is_table and value.maker != "groups" else value
        )
    if isinstance(value, Items):
        items, more, presence = value.contents
        return Items(items[::-1] if call.name == "reversed" else items, more, presence)
    return value


@function("builtins", "filter")
def _filter(call: Call) -> Value | None:
    value = call.arg(1)
    return (
        Items(value.contents.items, True, value.contents.presence)
        if isinstance(value, Items)
        else value
    )


@function("builtins", "next")
def _next(call: Call) -> Value:
    return iteration.as_stream(call.run, call.arg(0) or NONE).element(Linear.fresh("k"))


@function("builtins", "dict")
@function("collections", "OrderedDict defaultdict Counter")
def _dict(call: Call) -> Value:
    result = Mapping()
    source = call.arg(0) if call.name != "defaultdict" else None
    if isinstance(source, (Mapping, Instance)):
        result.slots.update(source.slots)
    elif isinstance(source, Data):
        return source
    elif source is not None:
        pairs, _ = iteration.unpacked(call.run, source)
        for pair in pairs:
            if len(both := members_of(pair)) == 2:
                storing.set_entry(call.run, result, *both)
    elif call.name == "defaultdict" and call.args:
        result.slots[REST] = call.run.call(call.args[0], [])
    result.slots.update(call.kwargs.items())
    return result


@function("builtins", "isinstance")
def _isinstance(call: Call) -> Value | None:
    value, classes = call.arg(0), members_of(call.arg(1))
    names = [each.path.rpartition(".")[2] for each in classes if isinstance(each, External)]
    if holds_settings(value) and len(names) == len(classes) and _TYPES.keys() >= set(names):
        held = {} if isinstance(value, Mapping) else constant(value, [])
        return Const(isinstance(held, tuple(_TYPES[name] for name in names)))
    if isinstance(value, Instance) and all(isinstance(each, Class) for each in classes):
        return Const(any(each in value.cls.lineage for each in classes))
    return None


@function("builtins", "isinstance hasattr callable issubclass type id")
def _reflection(call: Call) -> Value:
    return Data(Facts(Kind.POSITION))


@function("builtins", "slice")
def _slice(call: Call) -> Value:
    return Slice(*([NONE, *call.args] if len(call.args) == 1 else [*call.args, NONE, NONE][:3]))


@function("builtins", "int float round bool")
@function("math", "floor ceil trunc")
@function("decimal", "Decimal")
def _number(call: Call) -> Value:
    value = call.arg(0) or Const(0)
    if not isinstance(value, Const):
        return value if isinstance(value, Data) else Data(facts_of(value))
    convert = _CONVERSIONS.get(call.name, float)
    try:
        return Const(convert(value.value), value.step, value.facts, value.fallback)
    except (TypeError, ValueError, OverflowError):
        return Data(value.facts._replace(number=Linear.fresh("k")))


@function("builtins", "str repr format")
def _text(call: Call) -> Value:
    value = call.arg(0) or Const("")
    keeps = isinstance(value, Data) and value.facts.kind in (Kind.DATE, Kind.NAME)
    return value if keeps else text.joined([value])


@function("builtins", "sum any all")
@function("statistics")
def _reduction(call: Call) -> Value:
    value = call.arg(0) or NONE
    facts = facts_of(value if not isinstance(value, Mapping) else element(value))
    if isinstance(value, Items) and value.contents.presence.rows is None:
        if call.name in ("any", "all"):
            return Data(facts._replace(kind=Kind.POSITION))
        return Data(reducing.across(call.run, facts, call.name))
    return Data(reducing.statistic(call.run, facts, call.name))


def _keyed(call: Call, value: Value) -> Facts:
    key = call.kwargs.get("key")
    item = iteration.as_stream(call.run, value).element(Linear.fresh("k"))
    measure = facts_of(call.run.call(key, [item]) if key is not None else item)
    scores = measure.marked(Taint.SCORE)
    if not scores:
        return measure
    measure = measure._replace(rows=None)
    # Scores of different periods are no rivals; several on the same rows are.
    periods = [(mark.rows.first, mark.rows.stop) for mark in scores]
    same_rows = len(set(periods)) < 3 or len(set(periods)) * 2 <= len(periods)
    one_table = len({mark.roots for mark in scores}) == 1
    rivals = value.named if isinstance(value, Mapping) and one_table else members_of(value)
    fields = item.named if isinstance(item, Mapping) else ()
    same_rows &= not any(isinstance(name, str) and vocabulary.is_date(name) for name in fields)
    if len(rivals) > 2 and same_rows and not measure.marked(Taint.VARIANT):
        compared = call.run.mark(Taint.VARIANT, "path: variants are compared", NOTHING)
        return with_marks(measure, compared)
    return measure


@function("builtins", "min max")
def _extreme(call: Call) -> Value:
    if len(call.args) > 1:
        return arithmetic.extreme(call.run, call.name, call.args)
    value = call.arg(0) or NONE
    if (
        isinstance(value, Items)
        and not value.contents.more
        and "key" not in call.kwargs
        and not facts_of(value).marked(Taint.SCORE)
    ):
        return arithmetic.extreme(call.run, call.name, list(value.contents.items))
    timed = isinstance(value, Data) or (isinstance(value, Items) and value.contents.presence.rows)
    if timed and "key" not in call.kwargs:
        return Data(reducing.statistic(call.run, facts_of(value), call.name))
    item = iteration.as_stream(call.run, value).element(Linear.fresh("k"))
    measure = _keyed(call, value)
    chosen = selection.extreme(call.run, measure, "" if "key" in call.kwargs else call.name)
    return influenced(
        item, Facts(reach=chosen.reach if chosen.rows is None else (), marks=chosen.marks)
    )


@function("builtins", "sorted")
@function("heapq", "nlargest nsmallest")
def _sorted(call: Call) -> Value:
    value = call.arg(0 if call.name == "sorted" else 1) or NONE
    found = iteration.sequence(call.run, value)
    if isinstance(found, Stream):
        return value
    items, more, presence = found.contents
    order = selection.rank(call.run, _keyed(call, found))
    if call.name != "sorted":
        order = selection.keep_top(call.run, order, several=constant(call.arg(0)) != 1)
    by = Facts(reach=order.reach if order.rows is None else (), marks=order.marks)
    if order.kind in GAINS and call.run.timeline is not None:
        by = comparison.as_signal(call.run, by)  # instruments are ranked by how they have done
    if not order.marked(Taint.RANKED, Taint.CHOICE, Taint.FINAL_RANK):
        by = by._replace(marks=())
    return Items(items, more or bool(by.marks), informed(presence, by))


@method("sort", of=Items)
def _sort(call: Call) -> Value:
    ordered = _sorted(Call(call.run, "sorted", call.args, call.kwargs))
    if isinstance(ordered, Items) and isinstance(call.args[0], Items):
        call.run.heap.write(call.args[0].slots, REST, ordered.contents)
    return NONE
