"""The interpreter, put together from its parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pytest_backtest_audit.analysis.facts import Facts
from pytest_backtest_audit.analysis.interpreter import (
    assignments,
    calls,
    entries,
    handlers,  # noqa: F401
    loops,
    names,
    patterns,  # noqa: F401
    syntax,
)
from pytest_backtest_audit.analysis.interpreter.core import Interpreter
from pytest_backtest_audit.analysis.libraries import table
from pytest_backtest_audit.analysis.linear import ZERO, Linear
from pytest_backtest_audit.analysis.operations import storing, timing
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    External,
    Function,
    Imported,
    Instance,
    Items,
    OneOf,
    Partial,
    Stream,
    Value,
    constant,
)


class Machine(Interpreter):
    def call(
        self, function: Value, args: Sequence[Value], kwargs: dict[str, Value] | None = None
    ) -> Value:
        return calls.call(self, function, list(args), kwargs or {})

    def attribute(self, value: Value, name: str) -> Value:
        return names.attribute(self, value, name)

    def call_method(
        self, owner: Value, name: str, args: Sequence[Value], kwargs: dict[str, Value]
    ) -> Value:
        return self.call(calls.member(self, owner, name), args, kwargs)

    def set_attribute(self, owner: Value, name: str, value: Value) -> None:
        assignments.set_attribute(self, owner, name, value)

    def item(self, container: Value, key: Value) -> Value:
        if isinstance(container, OneOf):
            return self.heap.alternatives(container.options, lambda each: self.item(each, key))
        if isinstance(container, Instance):
            if container.cls.find("__getitem__"):
                return self.call_method(container, "__getitem__", [key], {})
            if isinstance(place := constant(key), int) and 0 <= place < len(container.cls.fields):
                return self.attribute(container, container.cls.fields[place])
        return names.resolved(self, table.get_item(self, container, key))

    @property
    def function_name(self) -> str:
        function = self.frames[-1].function
        return function.name if function else ""

    def module(self, name: str) -> Value:
        dotted = name.lstrip(".")
        wanted = Imported(self.scope.parsed.source, dotted, len(name) - len(dotted))
        return names.resolved(self, wanted)

    def each_bar(self, table: Facts, body: Callable[[Linear], None]) -> None:
        first = table.rows.first if table.rows else ZERO

        def bar() -> str:
            now = first + self.loops[-1].now
            timing.walk(self, table, now)
            body(now)
            return ""

        loops.iterate(self, Stream(lambda _: NONE), lambda _: None, bar)

    def collect(self, iterable: Value, produce: Callable[[Value], Value]) -> Value:
        results = Items([])

        def add(item: Value) -> None:
            storing.append(self, results, (produce(item),))

        loops.iterate(self, iterable, add, lambda: "", twice=False)
        return results

    def instance_of(self, cls: Class) -> Instance:
        return entries.instance_of(self, cls)

    def takes_series(self, function: Value) -> bool:
        bound = 0
        if isinstance(function, Partial):
            bound, function = len(function.args), function.function
        if isinstance(function, External):
            return function.path.endswith(("zscore", "mean", "std", "sum", "max", "min"))
        return isinstance(function, Function) and syntax.uses_as_series(function.node, bound)
