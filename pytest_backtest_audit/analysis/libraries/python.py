"""Built-in functions and the standard library."""

from __future__ import annotations

import math

from pytest_backtest_audit.analysis.facts import NOTHING, Facts, Kind, Taint
from pytest_backtest_audit.analysis.heap import element
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method
from pytest_backtest_audit.analysis.linear import WIDTH, ZERO, Linear
from pytest_backtest_audit.analysis.merging import blend, derived, informed, with_marks
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    iteration,
    outputs,
    reducing,
    selection,
    text,
)
from pytest_backtest_audit.analysis.operations.inputs import new_input, use
from pytest_backtest_audit.analysis.values import (
    NONE,
    REST,
    Const,
    Data,
    Instance,
    Items,
    Mapping,
    Partial,
    Slice,
    Stream,
    Value,
    changed,
    constant,
    facts_of,
    influenced,
    members_of,
    number_of,
    text_of,
    unknown,
)

LONGEST_UNROLLED_RANGE = 6
MOST_COMBINATIONS = 12


@function("builtins", "print display")
@function("pprint IPython tabulate")
@function("streamlit", "write metric dataframe success info")
@method("info write print", of=ANY)
def _show(call: Call) -> Value:
    for value in call.args:
        outputs.show(call.run, value)
    return NONE


@function("matplotlib seaborn plotly mplfinance pylab logging loguru warnings os sys pathlib")
@function("builtins", "open input")
def _no_market_data(call: Call) -> Value:
    for value in call.values:
        outputs.hand_on(call.run, value)
    result = new_input()
    result.maker = call.path
    return result


@method(ANY, of="matplotlib seaborn plotly pylab logging loguru")
def _drawing(call: Call) -> Value:
    for value in call.values[1:]:
        outputs.hand_on(call.run, value)
    return call.args[0]


@function("builtins", "len")
def _length(call: Call) -> Value:
    value = call.arg(0)
    if isinstance(value, Items) and not value.contents.more:
        return Const(len(value.contents.items)) if not call.run.repeating else unknown()
    if isinstance(value, Items):
        presence = value.contents.presence
        if presence.rows is None:
            return Data(comparison.guarding(presence)._replace(number=Linear.of(WIDTH)))
    return Data(row_count(facts_of(value) if not isinstance(value, Data) else value.facts))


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


@function("itertools", "pairwise")
def _pairwise(call: Call) -> Value:
    stream = iteration.as_stream(call.run, call.args[0] if call.args else NONE)
    return iteration.mapped(
        call.run, stream, lambda at, item: Items([item, stream.element(at + 1)])
    )


@function("builtins", "map")
def _map(call: Call) -> Value | None:
    if len(call.args) != 2:
        return None
    run = call.run
    return run.collect(call.args[1], lambda item: run.call(call.args[0], [item]))


@function("itertools", "product combinations permutations")
def _product(call: Call) -> Value:
    repeats = call.option(1, "r", default=2) if call.name != "product" else 1
    parts = (
        call.args if call.name == "product" else call.args[:1] * (repeats if repeats == 3 else 2)
    )
    known = [iteration.sequence(call.run, part) for part in parts]
    presence = NOTHING
    choices = []
    for part in known:
        if isinstance(part, Items) and part.contents.items:
            items = part.contents.items
            choices.append([items[0], items[-1]])
            presence = blend(presence, part.contents.presence)
        else:
            stream = iteration.as_stream(call.run, part)
            name = stream.rows is not None
            choices.append([Data(Facts(Kind.NAME)) if name else unknown() for _ in range(2)])
            presence = blend(presence, stream.presence._replace(rows=None, reach=()))
    return Items([Items(ends) for ends in zip(*choices, strict=True)], True, presence)


@function("sklearn", "ParameterGrid ParameterSampler")
def _grid(call: Call) -> Value | None:
    grid = call.arg(0)
    if not isinstance(grid, Mapping):
        return None
    return Items([Mapping({key: unknown() for key in grid.named}) for _ in range(2)], more=True)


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
    if isinstance(source, Mapping | Instance):
        result.slots.update(source.slots)
    elif isinstance(source, Data):
        return source
    elif source is not None:
        from pytest_backtest_audit.analysis.operations.storing import set_entry

        pairs, _ = iteration.unpacked(call.run, source)
        for pair in pairs:
            if len(both := members_of(pair)) == 2:
                set_entry(call.run, result, *both)
    elif call.name == "defaultdict" and call.args:
        result.slots[REST] = call.run.call(call.args[0], [])
    result.slots.update(call.kwargs.items())
    return result


@function("builtins", "vars")
@function("dataclasses", "asdict")
def _fields(call: Call) -> Value | None:
    value = call.arg(0)
    return Mapping(dict(value.slots)) if isinstance(value, Instance) else value


@function("dataclasses", "replace")
def _replace(call: Call) -> Value | None:
    value = call.arg(0)
    if not isinstance(value, Instance):
        return value
    return Instance(value.cls, {**value.slots, **call.kwargs}, value.facts)  # type: ignore[dict-item]


@function("dataclasses pydantic attrs attr", "field Field")
def _field(call: Call) -> Value:
    factory = call.arg(None, "default_factory", "factory")
    return call.run.call(factory, []) if factory else call.arg(0, "default") or new_input()


@function("types argparse", "SimpleNamespace Namespace")
@function("argparse", "ArgumentParser")
def _namespace(call: Call) -> Value:
    return call.made(new_input().facts)


@method("add_argument", of="argparse")
def _add_argument(call: Call) -> Value:
    names = [text_of(value).lstrip("-").replace("-", "_") for value in call.args[1:]]
    name = text_of(call.kwargs.get("dest")) or max(names, key=len, default="")
    default = call.kwargs.get("default")
    if isinstance(default, Const):
        default = (
            Const(default.value, default.step, fallback=True) if default.value is not None else None
        )
    if default is not None:
        call.data.members[name] = default
    return NONE


@method("parse_args add_argument_group", of="argparse")
@function("copy", "copy deepcopy")
def _copy(call: Call) -> Value:
    return call.args[0] if not call.path else changed(call.arg(0) or NONE, lambda facts: facts)


@function("os", "getenv get")
def _environment(call: Call) -> Value:
    default = call.arg(1, "default")
    return (
        Const(default.value, default.step, fallback=True)
        if isinstance(default, Const)
        else new_input()
    )


@function("functools", "partial")
def _partial(call: Call) -> Value | None:
    return Partial(call.args[0], tuple(call.args[1:]), call.kwargs) if call.args else None


@function("joblib", "delayed")
@function("typing", "cast")
def _last_argument(call: Call) -> Value | None:
    return call.args[-1] if call.args else None


@function("builtins", "getattr")
def _getattr(call: Call) -> Value:
    name = text_of(call.arg(1))
    return call.run.attribute(call.args[0], name) if name.isidentifier() else new_input()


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
    convert = {"int": int, "bool": bool, "floor": math.floor, "ceil": math.ceil}.get(
        call.name, float
    )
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
    periods = [mark.rows[:2] for mark in scores]
    same_rows = len(set(periods)) < 3 or len(set(periods)) * 2 <= len(periods)
    if len(members_of(value)) > 2 and same_rows and not measure.marked(Taint.VARIANT):
        compared = call.run.mark(Taint.VARIANT, "path: variants are compared", NOTHING)
        return with_marks(measure, compared)
    return measure


@function("builtins", "min max")
def _extreme(call: Call) -> Value:
    if len(call.args) > 1:
        return arithmetic.extreme(call.run, call.name, call.args)
    value = call.arg(0) or NONE
    if isinstance(value, Items) and not value.contents.more and "key" not in call.kwargs:
        if not facts_of(value).marked(Taint.SCORE):
            return arithmetic.extreme(call.run, call.name, list(value.contents.items))
    timed = isinstance(value, Data) or (isinstance(value, Items) and value.contents.presence.rows)
    if timed and "key" not in call.kwargs:
        return Data(reducing.statistic(call.run, facts_of(value), call.name))
    item = iteration.as_stream(call.run, value).element(Linear.fresh("k"))
    measure = _keyed(call, value)
    chosen = selection.choose(call.run, measure)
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
        order = selection.keep_top(call.run, order)
    by = Facts(reach=order.reach if order.rows is None else (), marks=order.marks)
    if not order.marked(Taint.RANKED, Taint.CHOICE, Taint.FINAL_RANK):
        by = by._replace(marks=())
    return Items(items, more or bool(by.marks), informed(presence, by))


@method("sort", of=Items)
def _sort(call: Call) -> Value:
    ordered = _sorted(Call(call.run, "sorted", call.args, call.kwargs))
    if isinstance(ordered, Items) and isinstance(call.args[0], Items):
        call.run.heap.write(call.args[0].slots, REST, ordered.contents)
    return NONE


@function(
    "random numpy torch tensorflow", "seed manual_seed set_seed default_rng RandomState Random"
)
def _seed(call: Call) -> Value:
    selection.as_parameter(facts_of(call.arg(0, "seed")), Taint.SEED)
    return call.made(NOTHING)


@function("random")
@method(ANY, of="random")
def drawn_at_random(call: Call) -> Value:
    """A random draw in a loop is another attempt, whatever the loop's variable."""
    run = call.run
    if not run.loops:
        return unknown()
    loop = run.loops[-1]
    tried = run.mark(Taint.VARIANT, "path: variants are drawn at random", NOTHING, loop)
    return Data(with_marks(unknown().facts, tried))


@function("json re ast")
@method(ANY, of="re")
def _parsing(call: Call) -> Value:
    inputs = call.inputs()
    if call.name == "dumps":
        return text.joined(call.args[:1])
    if inputs.marks and not inputs.raw:
        return Data(derived(inputs))
    return Data(informed(new_input().facts, Facts(marks=inputs.marks)))


@function("functools", "reduce")
def _fold(call: Call) -> Value | None:
    items, _ = iteration.unpacked(call.run, call.arg(1) or NONE)
    total, *rest = [*call.args[2:], *items] or [NONE]
    for item in rest:
        total = call.run.call(call.args[0], [total, item])
    return total


@function("operator", "and_ or_ add mul sub")
def _operator(call: Call) -> Value | None:
    op = {"and_": "&", "or_": "|", "add": "+", "mul": "*", "sub": "-"}[call.name]
    return arithmetic.binary(call.run, op, *call.args) if len(call.args) == 2 else None


@function(
    "concurrent multiprocessing joblib", "ThreadPoolExecutor ProcessPoolExecutor Pool Parallel"
)
def _workers(call: Call) -> Value:
    return call.made(NOTHING)


@method("submit map imap starmap __call__ result", of="concurrent multiprocessing joblib")
def _work(call: Call) -> Value:
    run, task, *rest = call.run, call.arg(1) or call.args[0], *call.args[2:]
    if call.name == "submit":
        return run.call(task, rest, call.kwargs)
    if call.name in ("__call__", "result") or not rest:
        return task
    spread = call.name == "starmap"
    return run.collect(rest[0], lambda item: run.call(task, members_of(item) if spread else [item]))


@function("concurrent", "as_completed")
@method("result", of=ANY)
def _finished(call: Call) -> Value | None:
    return call.arg(0)
