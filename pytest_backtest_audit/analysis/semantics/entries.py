"""Code that the module never calls itself: an engine's callbacks, and a library's functions."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import PurePath

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING
from pytest_backtest_audit.analysis.engine import calls, names, syntax
from pytest_backtest_audit.analysis.engine.expressions import named
from pytest_backtest_audit.analysis.libraries import table
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.operations import fates
from pytest_backtest_audit.analysis.operations.inputs import new_input, use
from pytest_backtest_audit.analysis.recognise import outputs
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.semantics import objects
from pytest_backtest_audit.analysis.semantics.modules import SHARED_STATE
from pytest_backtest_audit.analysis.values import (
    REST,
    Class,
    Const,
    Data,
    Function,
    Instance,
    Items,
    Scope,
    Value,
    is_none,
    overridable,
    unknown,
)

_NUMBERS = ("int", "float", "bool")


def visit_uncalled(run: Run, module: Scope) -> None:
    text = "\n".join(cell.program for cell in module.parsed.source.cells)
    # Backwards, the search skips from bracket to bracket.
    mentions = Counter(re.findall(r"\(\s*+(\w++)", text[::-1]))
    run.uncalled = True
    if run.ledger.makes_up_data:
        # A demonstration on made-up data does not show what real callers pass.
        run.spent.clear()
        run.instances.clear()
    run.calls_back = common.calls_back(run) or any(map(_sets_up_a_context, run.defined))
    file = PurePath(module.parsed.source.path)
    named_so = file.match("test_*.py") or file.match("*_test.py")
    run.ledger.unit_tests = named_so and bool(re.search(r"\bdef test_", text) and "assert" in text)
    done = 0
    adopted: set[Function | Class] = set()
    while True:
        batch = [d for d in run.defined[done:] if _home(d) is module.parsed]
        done = len(run.defined)
        imported = [d for d in _strategies(run) if _home(d) is not module.parsed]
        batch += [d for d in imported if d not in adopted]
        adopted.update(imported)
        if not batch:
            break
        for definition in batch:
            if isinstance(definition, Class):
                run.scope = module
                table.drive(run, definition)
        # Those that nothing else calls go first, so that the rest are seen with real arguments.
        for roots_only in (True, False):
            for definition in batch:
                for function in _functions(definition):
                    is_root = mentions[function.name[::-1]] <= 1
                    if function.written.node not in run.spent and (is_root or not roots_only):
                        _visit(run, function, definition)
    for node, function in list(run.lambdas.items()):
        if node not in run.spent and function.scope.parsed is module.parsed:
            _visit(run, function, function)


def _strategies(run: Run) -> list[Function | Class]:
    """Those that were handed to an engine or made for one, wherever they are defined."""
    given = dict.fromkeys([*run.handed_over, *run.instances])
    return [d for d in given if isinstance(d, Function) or common.is_strategy(d)]


def _sets_up_a_context(function: Function | Class) -> bool:
    """How a strategy for zipline, JoinQuant or RQAlpha starts, often with no import at all."""
    if not isinstance(function, Function) or function.name not in ("initialize", "init"):
        return False
    return [param.name.value for param in function.written.node.params.params] == ["context"]


def _home(definition: Function | Class) -> object:
    functions = _functions(definition)
    return functions[0].written.scope.parsed if functions else None


def _functions(definition: Function | Class) -> list[Function]:
    if isinstance(definition, Function):
        return [definition]
    return [member for member in definition.slots.values() if isinstance(member, Function)]


def _visit(run: Run, function: Function, owner: Function | Class) -> None:
    written = function.written
    run.scope, run.node, run.guard = written.scope, written.node, NOTHING
    bound: list[Value] = []
    if isinstance(owner, Class) and "staticmethod" not in function.decorators:
        bound = [owner if "classmethod" in function.decorators else instance_of(run, owner)]
        if written.node in run.spent:
            return
    run.spent.setdefault(written.node, (0, 0))
    arguments = unknown_arguments(run, function, len(bound))
    sets_up = function.name == "initialize" or _sets_up_a_context(function)
    if name := next(iter(arguments), ""):
        if not bound:
            # The engine hands the object that was set up to every other callback.
            if sets_up:
                run.contexts[name] = common.context(run, name)
            arguments[name] = run.contexts.get(name, arguments[name])
        elif run.calls_back and isinstance(owner, Class) and common.gets_events(owner, function):
            arguments[name] = common.event(run)
    run.callback = function.name if run.calls_back else ""
    shared = [*bound, written.scope.slots.get(SHARED_STATE)] if run.calls_back else []
    for holder in (*run.contexts.values(), *shared):
        _forget_state(holder)
    result = run.call(function, bound, arguments)
    run.scope, run.node = run.returned_at or (written.scope, written.node)
    outputs.returned(run, function.name, result)
    for name, argument in arguments.items():
        reason = f"left in `{name}`, an argument of `{function.name}`, which nothing here calls"
        fates.escapes(run, argument, reason)


def _forget_state(holder: Value | None) -> None:
    """Earlier calls have set the flags and filled the lists that an engine's callback finds."""
    state = holder.members if isinstance(holder, Data) else {}
    for name, held in list(state.items()):
        if isinstance(held, Const) and (held.value is None or held.value in (0, 1)):
            state[name] = objects.widened(held, str(name))
    for held in holder.slots.values() if isinstance(holder, Instance) else state.values():
        if isinstance(held, Items) and not held.contents.items:
            held.slots[REST] = held.contents._replace(more=True)


def instance_of(run: Run, cls: Class, depth: int = 0) -> Instance:
    if cls not in run.instances:
        initialiser = cls.find("__init__")
        arguments: dict[str, Value] = {}
        if isinstance(initialiser, Function):
            arguments = unknown_arguments(run, initialiser, 1, depth)
        else:
            arguments = {name: overridable(held) for name in cls.fields if (held := cls.find(name))}
        calls.instantiate(run, cls, [], arguments)
    return run.instances[cls]


def unknown_arguments(
    run: Run, function: Function, skipped: int, depth: int = 0
) -> dict[str, Value]:
    params = function.written.node.params
    outer, run.scope = run.scope, function.written.scope
    arguments = {
        param.name.value: _argument(run, param, depth)
        for param in [*params.posonly_params, *params.params, *params.kwonly_params][skipped:]
    }
    run.scope = outer
    return arguments


def _argument(run: Run, param: cst.Param, depth: int) -> Value:
    if param.default is not None and not is_none(default := run.evaluate(param.default)):
        return overridable(named(run, default, param))
    annotation = param.annotation and param.annotation.annotation
    if type(annotation) is cst.BinaryOperation:
        annotation = annotation.left
    if type(annotation) is cst.Name:
        if annotation.value in _NUMBERS:
            return unknown(name=param.name.value)
        declared = names.lookup(run, annotation.value)
        is_settings = isinstance(declared, Class) and declared.fields and depth < 2
        if is_settings and isinstance(declared, Class) and _has_defaults(declared):
            return instance_of(run, declared, depth + 1)
    value = new_input(param.name.value)
    if annotation and syntax.dotted(annotation).endswith(("Series", "DataFrame", "ndarray")):
        use(value.facts)
    elif value.facts.raw is not None:
        value.facts.raw.text = syntax.dotted(annotation or None) == "str"
    return value


def _has_defaults(cls: Class) -> bool:
    return sum(cls.find(name) is not None for name in cls.fields) * 2 > len(cls.fields)
