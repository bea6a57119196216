"""The interpreter, put together from its parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pytest_backtest_audit.analysis.facts import Facts
from pytest_backtest_audit.analysis.interpreter import calls, entries, loops, names, syntax
from pytest_backtest_audit.analysis.interpreter.core import Interpreter
from pytest_backtest_audit.analysis.linear import ZERO, Linear
from pytest_backtest_audit.analysis.operations import storing, timing
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    External,
    Function,
    Instance,
    Items,
    Partial,
    Stream,
    Value,
)


class Machine(Interpreter):
    def call(
        self, function: Value, args: Sequence[Value], kwargs: dict[str, Value] | None = None
    ) -> Value:
        return calls.call(self, function, list(args), kwargs or {})

    def attribute(self, value: Value, name: str) -> Value:
        return names.attribute(self, value, name)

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
