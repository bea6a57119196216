"""The engine, with an answer bound to each of its questions."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.linear import ZERO, Linear
from pytest_backtest_audit.analysis.domains.quotes import Touch
from pytest_backtest_audit.analysis.engine import loops
from pytest_backtest_audit.analysis.libraries import table, unknown_code
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    indexing,
    inputs,
    iteration,
    storing,
    text,
    timing,
)
from pytest_backtest_audit.analysis.recognise import accounts, levels, outputs
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.semantics import (
    bindings,
    branches,
    calling,
    entries,
    modules,
    objects,
    operators,
    repetition,
    restating,
)
from pytest_backtest_audit.analysis.values import NONE, Class, Instance, Scope, Stream, Value


class Machine(Run):
    binary = arithmetic.binary
    computed = operators.computed
    unary = operators.unary
    boolean = operators.boolean
    compare = operators.compare
    joined_text = staticmethod(text.joined)
    meets_literal = operators.meets_literal
    read = levels.at_level
    show = outputs.show

    truth = staticmethod(comparison.truth)
    condition = staticmethod(comparison.condition)
    meets_if = branches.meets_if
    conditional = branches.conditional

    assigning = bindings.assigning
    returning = bindings.returning
    updated = accounts.updated
    augmented = accounts.augmented
    parts = bindings.parts
    store = bindings.store
    widened = staticmethod(objects.widened)

    slot = staticmethod(indexing.key_of)
    listed = staticmethod(text.noting_tickers)
    unpacked = iteration.unpacked
    append = storing.append
    extend = iteration.extend
    set_entry = storing.set_entry

    new_loop = repetition.new_loop
    sequence = iteration.sequence
    as_stream = repetition.as_stream
    gate = staticmethod(repetition.gate)
    gate_at = staticmethod(iteration.gate_at)
    picked = staticmethod(repetition.picked)
    tried = repetition.tried
    counted = repetition.counted
    goes_on_while = repetition.goes_on_while
    may_be_excluded = repetition.may_be_excluded_column
    went_through = repetition.went_through
    needs_second_pass = repetition.needs_second_pass
    finish_loop = restating.finish

    meets_call = calling.meets_call
    called = calling.called
    between_returns = calling.between_returns
    skips = calling.skips
    hands_over = unknown_code.handed_over
    unknown_result = unknown_code.result_of
    new_input = staticmethod(inputs.new_input)
    made_under = objects.made_under
    field_value = objects.field_value
    current = objects.current

    imports = modules.imports
    opens = modules.opens
    takes_from = modules.takes_from
    undefined = modules.undefined
    is_library = staticmethod(table.is_library)
    library_constant = staticmethod(table.library_constant)
    library_attribute = table.attribute
    set_library_attribute = table.set_attribute
    library_item = table.get_item
    call_library = table.call

    @property
    def surroundings(self) -> tuple[Facts, tuple[Touch, ...], tuple[Touch, ...]]:
        return self.screen, self.touches, self.missed

    @surroundings.setter
    def surroundings(self, saved: tuple[Facts, tuple[Touch, ...], tuple[Touch, ...]]) -> None:
        self.screen, self.touches, self.missed = saved

    def equal(self, left: Value, right: Value) -> Value:
        return comparison.compare(self, "==", left, right)

    def reopens(self, test: Value) -> bool:
        return self.settings.reopens(test)

    def fork(self, condition: Facts) -> branches.Branch:
        return branches.Branch(self, condition)

    def importing(self, scope: Scope) -> AbstractContextManager[None]:
        return modules.importing(self, scope)

    def each_bar(self, table: Facts, body: Callable[[Linear], None]) -> None:
        first = table.rows.first if table.rows else ZERO

        def bar() -> str:
            now = first + self.loops[-1].now
            timing.walk(self, table, now)
            body(now)
            return ""

        loops.iterate(self, Stream(lambda _: NONE), lambda _: None, bar)

    def instance_of(self, cls: Class) -> Instance:
        return entries.instance_of(self, cls)
