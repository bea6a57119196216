"""Defining functions and classes, and applying the project's own decorators."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from pytest_backtest_audit.analysis.engine import names, syntax
from pytest_backtest_audit.analysis.engine.core import Interpreter, evaluates, executes
from pytest_backtest_audit.analysis.values import (
    Class,
    Function,
    Instance,
    Partial,
    Scope,
    Value,
    is_callable,
)

# Beside a property, in its class's slots.
SETTER = "set {}"
FIELD_CLASS = "class of {}"


@evaluates(cst.Lambda)
def _lambda(run: Interpreter, node: cst.Lambda) -> Value:
    function = Function(node, run.scope)
    run.lambdas.setdefault(node, function)
    return function


@executes(cst.FunctionDef)
def _function(run: Interpreter, node: cst.FunctionDef) -> str:
    decorators = tuple(syntax.dotted(d.decorator).rpartition(".")[2] for d in node.decorators)
    if "overload" in decorators or "deleter" in decorators:
        return ""
    in_class = run.scope.is_class
    function = Function(node, (run.scope.parent if in_class else None) or run.scope, decorators)
    name = SETTER.format(node.name.value) if "setter" in decorators else node.name.value
    decorated = _decorated(run, function, node.decorators)
    if isinstance(decorated, Function) and decorated is not function:
        decorated = Function(decorated.node, decorated.scope, decorators, wraps=function)
    elif in_class:
        decorated = function
    names.bind(run, name, decorated)
    if not in_class:
        run.defined.append(decorated if isinstance(decorated, Function) else function)
    return ""


def _decorated(run: Interpreter, defined: Value, decorators: Sequence[cst.Decorator]) -> Value:
    """A library's decorator is taken to leave the function as it is."""
    known = len(run.defined)
    for each in reversed(decorators):
        decorator = run.evaluate(each.decorator)
        if isinstance(decorator, (Function, Partial, Class, Instance)):
            run.node = each.decorator
            result = run.call(decorator, [defined])
            if isinstance(result, Function) and result is not defined:
                # So that the next decorator finds the name that the function was given.
                inner = defined.written if isinstance(defined, Function) else None
                result = Function(result.node, result.scope, wraps=inner)
            defined = result if is_callable(result) else defined
        elif isinstance(defined, Function):
            defined.markers += (decorator,)
    del run.defined[known:]  # a wrapper is reached through what it wraps
    return defined


@executes(cst.ClassDef)
def _class(run: Interpreter, node: cst.ClassDef) -> str:
    bases = tuple(run.evaluate(base.value) for base in node.bases)
    outer = run.scope
    run.scope = body = Scope(outer.parsed, outer, is_class=True)
    checkpoint = run.heap.checkpoint()
    run.execute(node.body.body)
    run.heap.forget(checkpoint)
    run.scope = outer
    declared = {
        statement.target.value: statement.annotation.annotation
        for line in node.body.body
        for statement in (line.body if type(line) is cst.SimpleStatementLine else ())
        if type(statement) is cst.AnnAssign and type(statement.target) is cst.Name
    }
    for name, annotation in declared.items():
        held = outer.slots.get(syntax.dotted(annotation)) if type(annotation) is cst.Name else None
        if isinstance(held, Class) and held.fields:
            body.slots[FIELD_CLASS.format(name)] = held
    inherited = [name for base in bases if isinstance(base, Class) for name in base.fields]
    cls = Class(node.name.value, bases, body.slots, tuple(dict.fromkeys([*inherited, *declared])))
    for member in body.slots.values():
        if isinstance(member, Function) and member.owner is None and member.written.scope is outer:
            member.owner = member.written.owner = cls
    run.node = node.name
    if isinstance(hook := cls.find("__init_subclass__", after=cls), Function):
        options = {k.keyword.value: run.evaluate(k.value) for k in node.keywords if k.keyword}
        run.call(hook, [cls], options)
    # What a class's decorator does is to register it.
    _decorated(run, cls, node.decorators)
    names.bind(run, cls.name, cls)
    run.defined.append(cls)
    return ""
