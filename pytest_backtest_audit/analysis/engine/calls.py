"""Calling the project's own functions and classes."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.merging import blend
from pytest_backtest_audit.analysis.engine import names, syntax
from pytest_backtest_audit.analysis.engine.core import Frame, Interpreter, evaluates
from pytest_backtest_audit.analysis.engine.definitions import FIELD_CLASS
from pytest_backtest_audit.analysis.engine.expressions import named
from pytest_backtest_audit.analysis.engine.statements import rejoin
from pytest_backtest_audit.analysis.joins import choose
from pytest_backtest_audit.analysis.values import (
    NONE,
    REST,
    Class,
    Const,
    Data,
    External,
    Function,
    Instance,
    Items,
    Mapping,
    Method,
    Module,
    OneOf,
    Parent,
    Partial,
    Scope,
    Value,
    changed,
    constant,
    facts_of,
    holds_settings,
    is_callable,
)

DEEPEST_CALL = 100
# A function is followed this many times, or until it has cost this many steps if that is later.
# Past that it is an unknown call, which keeps any call graph linear.
CALLS_ALWAYS_FOLLOWED = 50
STEPS_A_FUNCTION = 12_000
# A module that has cost this much gets a tenth of both, so that it still ends within its budget.
STEPS_BEFORE_THRIFT = 100_000
MOST_NESTED_CLOSURES = 12  # that share their code, as composed steps do
UNREAD = "**"  # keyword arguments came from a dict whose keys are unknown


@evaluates(cst.Call)
def _call(run: Interpreter, node: cst.Call) -> Value:
    function = _callee(run, node.func)
    args: list[Value] = []
    kwargs: dict[str, Value] = {}
    for arg in node.args:
        value = run.evaluate(arg.value)
        if arg.keyword is not None:
            kwargs[arg.keyword.value] = named(run, value, arg)
        elif arg.star == "*":
            args += run.unpacked(value)[0]
        elif not arg.star:
            args.append(value)
        elif isinstance(value, Mapping) and REST not in value.slots:
            kwargs.update({k: v for k, v in value.slots.items() if isinstance(k, str)})
        else:
            kwargs[UNREAD] = value
    # In a chain of methods, each is cited by its own name.
    run.node = node
    if type(node.func) is cst.Attribute and type(node.func.value) is cst.Call:
        run.node = node.func.attr
    if isinstance(function, External) and function.path == "builtins.super":
        return _super(run)
    run.meets_call(node, function, args, kwargs)
    return call(run, function, args, kwargs)


def _callee(run: Interpreter, node: cst.BaseExpression) -> Value:
    if type(node) is not cst.Attribute:
        value = run.evaluate(node)
        undefined = isinstance(value, Data) and value.facts.raw and not value.maker
        return External(f"unknown.{node.value}") if undefined and type(node) is cst.Name else value
    owner = run.evaluate(node.value)
    run.node = node
    return member(run, owner, node.attr.value)


def member(run: Interpreter, owner: Value, name: str) -> Value:
    """What `owner.name(...)` calls."""
    if isinstance(owner, OneOf):
        # Of several kinds of object, those that lack the method are not the ones that get here.
        found = [member(run, option, name) for option in owner.options]
        return OneOf(tuple([each for each in found if not isinstance(each, Method)] or found[:1]))
    if isinstance(owner, Instance):
        held = owner.slots.get(name) or owner.cls.find(name)
        if held is None or (isinstance(held, Data) and not held.maker):
            return Method(owner, name)
    elif isinstance(owner, Data) and is_callable(owner.members.get(name)):
        return owner.members[name]
    elif not isinstance(owner, (External, Module, Class, Parent)):
        return Method(owner, name)
    return names.attribute(run, owner, name)


def _super(run: Interpreter) -> Value:
    frame = run.frames[-1]
    if frame.function and frame.function.owner and isinstance(frame.receiver, Instance):
        return Parent(frame.receiver, frame.function.owner)
    return run.new_input("k")


def call(run: Interpreter, function: Value, args: list[Value], kwargs: dict[str, Value]) -> Value:
    if isinstance(function, Partial):
        return call(run, function.function, [*function.args, *args], {**function.kwargs, **kwargs})
    node = run.node
    if isinstance(function, OneOf):
        return run.heap.alternatives(function.options, lambda each: call(run, each, args, kwargs))
    if isinstance(function, Function):
        if function.written.markers and not args:
            given = function.supplied
            args = [given.pop(0)] if 0 in given else args
            kwargs = kwargs | {str(name): value for name, value in given.items()}
        result = _enter(run, function, args, kwargs)
        run.node = node
        result = run.called(function, args, kwargs, result)
    elif isinstance(function, Class):
        result = instantiate(run, function, args, kwargs)
    elif isinstance(function, Instance) and function.cls.find("__call__"):
        result = call(run, names.attribute(run, function, "__call__"), args, kwargs)
    else:
        result = run.call_library(function, args, kwargs)
    run.node = node
    return result


def instantiate(
    run: Interpreter, cls: Class, args: list[Value], kwargs: dict[str, Value]
) -> Instance:
    instance = Instance(cls, facts=run.made_under(cls))
    instance.lasting = not run.repeating and cls.has_methods
    run.instances[cls] = instance
    constructing, run.constructing = run.constructing, True
    initialiser = cls.find("__init__")
    if isinstance(initialiser, Function):
        call(run, initialiser, [instance, *args], kwargs)
    else:
        for name in cls.fields:
            if isinstance(default := cls.find(name), (Items, Mapping)):
                instance.slots[name] = changed(default, lambda facts: facts)
        given = {**dict(zip(cls.fields, args, strict=False)), **kwargs}
        for name, value in given.items():
            if isinstance(value, Mapping) and (inner := cls.find(FIELD_CLASS.format(name))):
                value = call(run, inner, [], {str(key): v for key, v in value.named.items()})
            instance.slots[name] = run.field_value(instance, name, value)
        if isinstance(finisher := cls.find("__post_init__"), Function):
            call(run, finisher, [instance], {})
    run.constructing = constructing
    return instance


def _enter(
    run: Interpreter, function: Function, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    node = function.node
    # One wrapper may stand in for many functions, and each has a budget of its own.
    account = node if function.wraps is None else (node, function.wraps.node)
    calls, steps = run.spent.get(account, (0, 0))
    thrift = 10 if run.steps > STEPS_BEFORE_THRIFT else 1
    exhausted = calls * thrift >= CALLS_ALWAYS_FOLLOWED and steps * thrift > STEPS_A_FUNCTION
    exhausted &= len(run.frames) > 1 or len(run.loops) > 1
    active = [f.function for f in run.frames if f.function and f.function.node is node]
    # A walk through nested settings comes to an end.
    recursive = function in active and not any(
        type(a) is Mapping and holds_settings(a) for a in args
    )
    recursive |= len(active) >= MOST_NESTED_CLOSURES
    request = (run.node, node, *map(_setting, (*args, *kwargs.values())))
    too_deep = len(run.frames) > DEEPEST_CALL
    if exhausted or recursive or too_deep or _is_abstract(node):
        run.retries += run.frames[-1].function is function
        values = [*args, *kwargs.values()]
        if exhausted or too_deep:
            limit = "nested too deeply" if too_deep else "called too often"
            reason = f"`{function.name}` is {limit} to be followed here"
            run.skips(node, values, reason, request not in run.requests)
        elif not recursive:
            run.hands_over(function.name, values[bool(function.owner) :])
        return run.unknown_result(function.name, args, kwargs)
    run.requests.add(request)
    before = run.steps
    outer = run.scope, run.guard, run.surroundings
    frame = Frame(function, len(run.loops), receiver=args[0] if args else None)
    run.spent.setdefault(node, (0, 0))
    run.spent[account] = (calls + 1, steps)
    cited = type(run.node) is not cst.FunctionDef and type(node) is not cst.Lambda
    depth = len(run.calls)
    if cited and any(
        not isinstance(value, (Instance, Class)) for value in [*args, *kwargs.values()]
    ):
        run.calls.append(run.step("path: called with these arguments"))
    run.scope = Scope(function.scope.parsed, function.scope)
    run.frames.append(frame)
    _bind_arguments(run, node.params, args, kwargs)
    if isinstance(node, cst.Lambda):
        frame.returns.append((run.evaluate(node.body), run.guard))
    elif not run.execute(node.body.body) and frame.returns:
        frame.returns.append((NONE, run.guard))
    rejoin(run, frame.exits)
    run.frames.pop()
    del run.calls[depth:]
    result = _result(run, frame, outer[1])
    run.scope, run.guard, run.surroundings = outer
    run.spent[account] = (run.spent[account][0], steps + run.steps - before)
    run.returned_at = (function.scope, frame.last_return) if frame.last_return else None
    return result


def _setting(value: Value) -> object:
    """The part of an argument that could turn a lag into a lead, or a switch on."""
    held = constant(value)
    return (held > 0) - (held < 0) if isinstance(held, (int, float)) else None


def _is_abstract(node: cst.FunctionDef | cst.Lambda) -> bool:
    if isinstance(node, cst.Lambda) or len(node.body.body) > 2:
        return False
    simple = syntax.statements([node.body], into_definitions=False)
    acts = (s for s in simple if isinstance(s, cst.BaseSmallStatement))
    return not node.name.value.startswith("__") and all(
        isinstance(s, (cst.Raise, cst.Pass))
        or (type(s) is cst.Expr and isinstance(s.value, (cst.SimpleString, cst.Ellipsis)))
        for s in acts
    )


def _result(run: Interpreter, frame: Frame, outer_guard: Facts) -> Value:
    if frame.yields:
        return frame.yields
    if not frame.returns:
        return NONE
    result, guard = frame.returns[0]
    for value, condition in frame.returns[1:]:
        guard = blend(guard, condition)
        local = guard is not outer_guard and guard.reach != outer_guard.reach
        if isinstance(value, Const) and isinstance(result, Data) and result.facts.rows is not None:
            continue
        deciding = guard if local else Facts(marks=guard.marks)
        result = choose(result, value, run.between_returns(frame, deciding), optional=not local)
    return result


def _bind_arguments(
    run: Interpreter, params: cst.Parameters, args: list[Value], kwargs: dict[str, Value]
) -> None:
    slots = run.scope.slots
    positional = [*params.posonly_params, *params.params]
    spare = dict(kwargs)
    unread = spare.pop(UNREAD, None)
    for place, param in enumerate([*positional, *params.kwonly_params]):
        name = param.name.value
        if place < min(len(args), len(positional)):
            slots[name] = named(run, args[place], param) if _is_zero(args[place]) else args[place]
        elif name in spare:
            slots[name] = spare.pop(name)
        elif param.default is not None and unread is None:
            slots[name] = named(run, run.evaluate(param.default), param)
        else:
            value = run.new_input(name)
            marks = facts_of(unread).marks
            slots[name] = Data(value.facts._replace(marks=marks)) if marks else value
    if type(params.star_arg) is cst.Param:
        slots[params.star_arg.name.value] = Items(args[len(positional) :])
    if params.star_kwarg is not None:
        rest = Mapping(dict(spare.items()))
        if unread is not None:
            rest.slots[REST] = unread
        slots[params.star_kwarg.name.value] = rest


def _is_zero(value: Value) -> bool:
    return isinstance(value, Const) and value.value == 0
