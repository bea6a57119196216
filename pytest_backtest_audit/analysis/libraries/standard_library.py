"""The standard library, and the small packages that stand in for parts of it."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.merging import blend, derived, informed, with_marks
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method
from pytest_backtest_audit.analysis.operations import arithmetic, iteration, paths, text
from pytest_backtest_audit.analysis.operations.inputs import new_input
from pytest_backtest_audit.analysis.recognise import outputs, selection
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    Const,
    Data,
    Instance,
    Items,
    Mapping,
    Partial,
    Value,
    changed,
    constant,
    facts_of,
    is_callable,
    is_none,
    members_of,
    overridable,
    text_of,
    unknown,
)


@function("matplotlib seaborn plotly mplfinance pylab logging loguru warnings os sys pathlib")
@function("time", "time monotonic perf_counter")
@function("builtins", "input")
def _no_market_data(call: Call) -> Value:
    for value in call.values:
        outputs.draw(call.run, value)
    result = new_input()
    result.maker = call.path
    return result


@method(ANY, of="matplotlib seaborn plotly pylab logging loguru")
def _drawing(call: Call) -> Value:
    for value in call.values[1:]:
        outputs.draw(call.run, value)
    return call.args[0]


@function("itertools", "pairwise")
def _pairwise(call: Call) -> Value:
    stream = iteration.as_stream(call.run, call.args[0] if call.args else NONE)
    return iteration.mapped(
        call.run, stream, lambda at, item: Items([item, stream.element(at + 1)])
    )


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


@function("dataclasses", "asdict")
def _fields(call: Call) -> Value | None:
    value = call.arg(0)
    return Mapping(dict(value.slots)) if isinstance(value, Instance) else value


@function("collections", "namedtuple")
def _record_class(call: Call) -> Value:
    listed = " ".join(map(text_of, members_of(call.arg(1, "field_names"))))
    fields = tuple(listed.replace(",", " ").split())
    return Class(text_of(call.arg(0)), (), {"_fields": Items(map(Const, fields))}, fields)


@function("enum", "auto")
def _member(call: Call) -> Value:
    return Const(object())


@function("dataclasses", "replace")
def _replace(call: Call) -> Value | None:
    value = call.arg(0)
    if not isinstance(value, Instance):
        return value
    copy = Instance(value.cls, dict(value.slots), value.facts)
    copy.slots.update(call.kwargs.items())
    return copy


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
    if default is not None and not is_none(default):
        call.data.members[name] = overridable(default)
    return NONE


@method("set_defaults", of="argparse")
def _set_defaults(call: Call) -> Value:
    call.data.members.update((k, overridable(v)) for k, v in call.kwargs.items() if not is_none(v))
    return NONE


@method("parse_known_args", of="argparse")
def _known_arguments(call: Call) -> Value:
    return Items([call.args[0], new_input()])


@function("click", "option argument")
def _option(call: Call) -> Value:
    """As a decorator, a dict gives the arguments that the function will get."""
    names = [text_of(value).partition("/")[0] for value in call.args]
    name = max(names, key=lambda each: (each.isidentifier(), len(each)), default="")
    default = call.kwargs.get("default")
    if default is None or is_none(default) or isinstance(constant(default), bool):
        return Mapping()
    return Mapping({name.lstrip("-").replace("-", "_"): overridable(default)})


@function("typer", "Option Argument")
def _typed_option(call: Call) -> Value:
    default = call.arg(0, "default") or NONE
    is_open = isinstance(constant(default, 0), bool | None) or constant(default) is ...
    return new_input() if is_open else overridable(default)


@method("parse_args add_argument_group", of="argparse")
@function("copy", "copy deepcopy")
def _copy(call: Call) -> Value:
    return call.args[0] if not call.path else changed(call.arg(0) or NONE, lambda facts: facts)


@function("os", "getenv get")
def _environment(call: Call) -> Value:
    default = call.arg(1, "default")
    is_known = isinstance(default, Const) or paths.held(default)
    return overridable(default) if default and is_known else new_input()


@function("functools", "partial")
def _partial(call: Call) -> Value | None:
    return Partial(call.args[0], tuple(call.args[1:]), call.kwargs) if call.args else None


@function("itertools", "chain from_iterable")
def _chain(call: Call) -> Value:
    nested = call.name == "from_iterable" and call.args
    parts = iteration.unpacked(call.run, call.args[0])[0] if nested else call.args
    chained = Items([])
    for part in parts:
        iteration.extend(call.run, chained, part)
    return chained


@function("functools", "cache lru_cache wraps update_wrapper")
@method("__call__", of="functools")
def _same_function(call: Call) -> Value:
    given = call.args[0 if call.path else 1 :]
    wrapped = given and call.name != "wraps" and is_callable(given[0])
    return given[0] if wrapped else call.made(NOTHING)


@function("builtins", "staticmethod")
@function("numba", "jit njit")
@function("joblib", "delayed")
@function("typing", "cast")
def _last_argument(call: Call) -> Value | None:
    return call.args[-1] if call.args else None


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
