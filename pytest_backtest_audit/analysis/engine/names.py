"""Resolving names, attributes and imports."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import NOTHING
from pytest_backtest_audit.analysis.engine import syntax
from pytest_backtest_audit.analysis.engine.core import Frame, Interpreter, executes
from pytest_backtest_audit.analysis.values import (
    REST,
    Class,
    Const,
    Data,
    External,
    Function,
    Imported,
    Instance,
    Mapping,
    Method,
    Module,
    OneOf,
    Parent,
    Partial,
    Scope,
    Value,
    influenced,
)

if TYPE_CHECKING:
    from pytest_backtest_audit.sources import Source

_KEYWORDS = {"True": Const(True), "False": Const(False), "None": Const(None)}
_BUILTINS = frozenset(vars(builtins)) | {"display"}
DEEPEST_IMPORT = 80


def lookup(run: Interpreter, name: str) -> Value:
    scope = run.scope
    while True:
        value = scope.slots.get(name)
        if value is not None:
            return resolved(run, value) if type(value) is Imported else value
        if scope.parent is None:
            break
        scope = scope.parent
    if name in _KEYWORDS:
        return _KEYWORDS[name]
    libraries = []
    for star in reversed(scope.star_imports):
        module = resolved(run, star)
        if isinstance(module, Module) and (found := _exported(run, module.scope, name)):
            return found
        if isinstance(module, External):
            libraries.append(module.path)
    if name in _BUILTINS:
        return External(f"builtins.{name}")
    return run.undefined(scope, name, libraries)


def _exported(run: Interpreter, scope: Scope, name: str, depth: int = 0) -> Value | None:
    if name in scope.slots:
        value = resolved(run, scope.slots[name])
        run.takes_from(scope, value)
        return value
    for star in scope.star_imports if depth < 3 else ():
        module = resolved(run, star)
        if isinstance(module, Module) and (found := _exported(run, module.scope, name, depth + 1)):
            return found
    return None


def bind(run: Interpreter, name: str, value: Value) -> None:
    scope = run.scope
    if name in scope.outer_names:
        while scope.parent is not None and (scope is run.scope or name not in scope.slots):
            scope = scope.parent
    run.heap.write(scope.slots, name, value)


@executes(cst.Import)
def _import(run: Interpreter, node: cst.Import) -> str:
    source = run.scope.parsed.source
    for alias in node.names:
        path = syntax.dotted(alias.name)
        top = path.partition(".")[0]
        run.imports(top)
        name = syntax.dotted(alias.asname.name) if alias.asname else top
        run.scope.slots[name] = Imported(source, path if alias.asname else top)
    return ""


@executes(cst.ImportFrom)
def _import_from(run: Interpreter, node: cst.ImportFrom) -> str:
    source, module, level = run.scope.parsed.source, syntax.dotted(node.module), len(node.relative)
    if not level:
        run.imports(module.partition(".")[0])
    if isinstance(node.names, cst.ImportStar):
        run.scope.star_imports.append(Imported(source, module, level))
        return ""
    for alias in node.names:
        name = syntax.dotted(alias.name)
        local = syntax.dotted(alias.asname.name) if alias.asname else name
        run.scope.slots[local] = Imported(source, module, level, name)
    return ""


def resolved(run: Interpreter, value: Value) -> Value:
    if not isinstance(value, Imported):
        return value
    if value.target is None:
        # Set first, so that modules which import each other end at the library name.
        path = ".".join(filter(None, (value.module, value.name)))
        value.target = External(path)
        value.target = run.library_constant(path) or _load(run, value) or value.target
    return value.target


def _load(run: Interpreter, wanted: Imported) -> Value | None:
    if not wanted.level and run.is_library(wanted.module):
        return None
    importer, level = wanted.importer, wanted.level
    source = run.project.resolve(importer, wanted.module, level)
    if wanted.name is None:
        if source is None:
            return External(wanted.module, importer)
        scope = module_scope(run, source)
        return Module(scope, wanted.module, importer) if scope else None
    dotted = ".".join(filter(None, (wanted.module, wanted.name)))
    submodule = run.project.resolve(importer, dotted, level)
    if source is not None and (scope := module_scope(run, source)):
        held = scope.slots.get(wanted.name)
        if held is not wanted and (found := _exported(run, scope, wanted.name)) is not None:
            return found
    if submodule is not None and (scope := module_scope(run, submodule)):
        return Module(scope, dotted, importer)
    return None


def module_scope(run: Interpreter, source: Source, name: str = "imported") -> Scope | None:
    """Run a module's top level, once."""
    if source in run.modules:
        return run.modules[source]
    if sum(frame.function is None for frame in run.frames) > DEEPEST_IMPORT:
        return None
    parsed = run.project.parse(source)
    scope = run.modules[source] = Scope(parsed, slots={"__name__": Const(name)})
    run.opens(scope)
    if name == "__main__":
        run.scope, run.node = scope, cst.Pass()
        for statement in parsed.body:
            run.execute([statement])
        return scope
    defined, saved = len(run.defined), (run.scope, run.node, run.guard, run.loops)
    run.scope, run.guard, run.loops = scope, NOTHING, []
    run.frames.append(Frame(None))
    checkpoint = run.heap.checkpoint()
    with run.importing(scope):
        for statement in parsed.body:
            run.execute([statement])
    run.heap.forget(checkpoint)
    run.frames.pop()
    run.scope, run.node, run.guard, run.loops = saved
    del run.defined[defined:]
    return scope


def attribute(run: Interpreter, value: Value, name: str) -> Value:
    if isinstance(value, Instance):
        return _of_instance(run, value, name)
    if isinstance(value, OneOf):
        having = [each for each in value.options if _has(each, name)] or value.options[:1]
        return run.heap.alternatives(having, lambda each: attribute(run, each, name))
    if isinstance(value, (Function, Class)) and name in ("__name__", "__qualname__"):
        return Const(value.name)
    if isinstance(value, External):
        path = f"{value.path}.{name}"
        if value.importer is not None:
            return resolved(run, Imported(value.importer, path))
        return run.library_constant(path) or External(path)
    if isinstance(value, Module):
        found = _exported(run, value.scope, name)
        return found or resolved(run, Imported(value.importer, f"{value.name}.{name}"))
    if isinstance(value, Class):
        if (
            value.is_model
            and name.startswith(("model_validate", "parse_"))
            and not value.find(name)
        ):
            return Method(value, name)
        return _bound(run, value.find(name), value, None) or run.new_input(name)
    if isinstance(value, Parent):
        member = value.instance.cls.find(name, value.after)
        return _bound(run, member, value.instance.cls, value.instance) or Method(value, name)
    return run.library_attribute(value, name)


def _has(value: Value, name: str) -> bool:
    return not isinstance(value, Instance) or name in value.slots or bool(value.cls.find(name))


def _of_instance(run: Interpreter, instance: Instance, name: str) -> Value:
    if name == "__dict__":
        return Mapping(instance.slots)
    if name == "__class__":
        return instance.cls
    held = instance.slots.get(name) or _bound(run, instance.cls.find(name), instance.cls, instance)
    if held is None and instance.cls.find("__getattr__"):
        return run.call_method(instance, "__getattr__", [Const(name)], {})
    held = held or instance.slots.get(REST)
    held = run.current(instance, name, held)
    return influenced(held, instance.facts) if isinstance(held, (Const, Data)) else held


def _bound(
    run: Interpreter, member: Value | None, cls: Class, instance: Instance | None
) -> Value | None:
    if not isinstance(member, Function) or "staticmethod" in member.decorators:
        return member
    if "classmethod" in member.decorators:
        return Partial(member, (cls,))
    if instance is None:
        return member
    if "property" in member.decorators or "cached_property" in member.decorators:
        return run.call(member, [instance])
    return Partial(member, (instance,))
