"""The interpreter, put together from its parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pytest_backtest_audit.analysis.engine import (
    assignments,
    calls,
    handlers,  # noqa: F401
    loops,
    names,
    patterns,  # noqa: F401
)
from pytest_backtest_audit.analysis.engine.core import Interpreter
from pytest_backtest_audit.analysis.values import (
    Imported,
    Instance,
    Items,
    OneOf,
    Value,
    constant,
)


class Engine(Interpreter):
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
        return names.resolved(self, self.library_item(container, key))

    @property
    def function_name(self) -> str:
        function = self.frames[-1].function
        return function.name if function else ""

    def module(self, name: str) -> Value:
        """What importing this dotted name gives."""
        dotted = name.lstrip(".")
        wanted = Imported(self.scope.parsed.source, dotted, len(name) - len(dotted))
        return names.resolved(self, wanted)

    def collect(self, iterable: Value, produce: Callable[[Value], Value]) -> Value:
        """`[produce(item) for item in iterable]`."""
        results = Items([])

        def add(item: Value) -> None:
            self.append(results, (produce(item),))

        loops.iterate(self, iterable, add, lambda: "", twice=False)
        return results
