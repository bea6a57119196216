"""Assignments."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING
from pytest_backtest_audit.analysis.engine import names
from pytest_backtest_audit.analysis.engine.core import Interpreter, executes
from pytest_backtest_audit.analysis.engine.definitions import SETTER
from pytest_backtest_audit.analysis.engine.expressions import OPERATORS, key_of, named
from pytest_backtest_audit.analysis.joins import element
from pytest_backtest_audit.analysis.values import (
    Class,
    Const,
    Data,
    Instance,
    Items,
    Module,
    OneOf,
    Value,
    influenced,
)


@executes(cst.Assign)
def _assign(run: Interpreter, node: cst.Assign) -> str:
    is_test = type(node.value) is cst.Comparison and type(node.targets[0].target) is cst.Name
    value = run.evaluate_test(node.value) if is_test else run.evaluate(node.value)
    run.node = node
    value = run.updated(node.targets[0].target, node.value, value)
    for assigned in node.targets:
        assign(run, assigned.target, named(run, value, node), node)
    return ""


@executes(cst.AnnAssign)
def _annotated(run: Interpreter, node: cst.AnnAssign) -> str:
    if node.value is not None:
        assign(run, node.target, named(run, run.evaluate(node.value), node), node)
    return ""


@executes(cst.AugAssign)
def _augmented(run: Interpreter, node: cst.AugAssign) -> str:
    old, operand = run.evaluate(node.target), run.evaluate(node.value)
    run.node = node
    op = OPERATORS.get(type(node.operator), "^")
    if isinstance(old, Items) and op in "+|":
        run.extend(old, operand)
        return ""
    assign(run, node.target, run.augmented(node, op, old, operand), node)
    return ""


def assign(run: Interpreter, target: cst.BaseExpression, value: Value, at: cst.CSTNode) -> None:
    if type(target) is cst.Tuple or type(target) is cst.List:
        _unpack(run, target, value, at)
        return
    run.node = at
    value = run.assigning(target, value)
    if type(target) is cst.Name:
        names.bind(run, target.value, value)
    elif type(target) is cst.Attribute:
        owner = run.evaluate(target.value)
        run.node = at
        set_attribute(run, owner, target.attr.value, value)
    elif type(target) is cst.Subscript:
        container, key = run.evaluate(target.value), key_of(run, target)
        run.node = at
        if isinstance(container, Instance) and container.cls.find("__setitem__"):
            run.call_method(container, "__setitem__", [key, value], {})
        else:
            run.store(target, container, key, value)


def set_attribute(run: Interpreter, owner: Value, name: str, value: Value) -> None:
    if isinstance(owner, OneOf):
        for option in owner.options:
            set_attribute(run, option, name, value)
    elif isinstance(owner, Instance) and (setter := owner.cls.find(SETTER.format(name))):
        run.call(setter, [owner, value])
    elif isinstance(owner, (Instance, Class)):
        run.heap.write(owner.slots, name, value)
    elif isinstance(owner, Module):
        run.heap.write(owner.scope.slots, name, value)
    else:
        run.set_library_attribute(owner, name, value)


def _unpack(run: Interpreter, target: cst.Tuple | cst.List, value: Value, at: cst.CSTNode) -> None:
    places = target.elements
    star = next((i for i, e in enumerate(places) if type(e) is cst.StarredElement), None)
    parts: list[Value]
    if isinstance(value, Instance) and len(value.cls.fields) == len(places):
        value = Items([run.attribute(value, name) for name in value.cls.fields], False, value.facts)
    if isinstance(value, Items) and not value.contents.more and value.contents.items:
        items, _, presence = value.contents
        parts = [influenced(item, presence) for item in items]
        if star is not None:
            tail = len(parts) - (len(places) - star - 1)
            parts[star:tail] = [Items(parts[star:tail])]
    elif isinstance(value, Data):
        parts = run.parts(value, len(places))
    else:
        parts = [element(value) if isinstance(value, Items) else value] * len(places)
    parts += [Data(NOTHING)] * (len(places) - len(parts))
    for place, part in zip(places, parts, strict=False):
        assign(run, place.value, named(run, part, at) if isinstance(part, Const) else part, at)
