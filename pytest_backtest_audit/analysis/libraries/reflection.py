"""Reaching attributes, globals and modules by name."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable

from pytest_backtest_audit.analysis.joins import join_all
from pytest_backtest_audit.analysis.libraries.table import Call, function, method
from pytest_backtest_audit.analysis.operations.inputs import new_input
from pytest_backtest_audit.analysis.values import (
    HOLE,
    HOLES,
    NONE,
    REST,
    Class,
    Instance,
    Items,
    Mapping,
    Module,
    Value,
    holds_settings,
    is_callable,
    text_of,
)


def _member_names(owner: Value) -> Iterable[Hashable]:
    if isinstance(owner, Module):
        return owner.scope.slots
    if isinstance(owner, Instance):
        return [*owner.slots, *_member_names(owner.cls)]
    return [name for cls in owner.lineage for name in cls.slots] if isinstance(owner, Class) else ()


@function("builtins", "getattr")
def _getattr(call: Call) -> Value:
    owner, name = call.arg(0) or NONE, text_of(call.arg(1))
    if isinstance(owner, Mapping) and name not in owner.slots and holds_settings(owner):
        return call.arg(2) or new_input()
    if name.isidentifier():
        return call.run.attribute(owner, name)
    if isinstance(owner, Instance) and REST in owner.slots:
        return owner.slots[REST]
    # A name that is worked out at run time may be any that fits its known part.
    fits = re.compile(".*".join(map(re.escape, HOLES.split(name))) if name else "[^_].*")
    members = [
        call.run.attribute(owner, each)
        for each in dict.fromkeys(_member_names(owner))
        if isinstance(each, str) and fits.fullmatch(each)
    ]
    members = [each for each in members if name or is_callable(each)]
    return join_all(members) if members else new_input()


@function("builtins", "setattr")
def _setattr(call: Call) -> Value | None:
    if len(call.args) != 3:
        return None
    owner, name, value = call.args[0], text_of(call.args[1]), call.args[2]
    if name.isidentifier():
        call.run.set_attribute(owner, name, value)
    elif isinstance(owner, Instance):
        held = owner.slots.get(REST)
        call.run.heap.write(owner.slots, REST, join_all([held, value]) if held else value)
    else:
        return None
    return NONE


@function("builtins", "vars")
def _vars(call: Call) -> Value | None:
    value = call.arg(0)
    return Mapping(value.slots) if isinstance(value, Instance) else value


@function("builtins", "globals")
def _globals(call: Call) -> Value:
    scope = call.run.scope
    while scope.parent is not None:
        scope = scope.parent
    return Mapping(scope.slots)


@function("importlib", "import_module")
def _import_module(call: Call) -> Value | None:
    name = text_of(call.arg(0, "name"))
    run, is_known = call.run, name and HOLE not in name
    return (
        run.module(name)
        if is_known and run.settings.covers(run.scope.parsed.source, name)
        else None
    )


@function("operator", "itemgetter attrgetter methodcaller")
def _getter(call: Call) -> Value:
    return call.made(new_input().facts)


@method("__call__", of="operator")
def _get(call: Call) -> Value | None:
    getter, run, target = call.data, call.run, call.arg(1) or NONE
    keys = [value for place, value in getter.members.items() if isinstance(place, int)]
    if not keys:
        return None
    if getter.maker.endswith("methodcaller"):
        options = {name: v for name, v in getter.members.items() if isinstance(name, str)}
        return run.call_method(target, text_of(keys[0]), keys[1:], options)
    by_name = getter.maker.endswith("attrgetter")
    found = [run.attribute(target, text_of(k)) if by_name else run.item(target, k) for k in keys]
    return found[0] if len(found) == 1 else Items(found)
