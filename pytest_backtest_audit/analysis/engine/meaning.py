"""The questions that the engine asks about data, and the events that it reports."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.values import (
    Class,
    Const,
    Data,
    Function,
    Instance,
    Items,
    Mapping,
    Scope,
    Stream,
    Value,
)

if TYPE_CHECKING:
    from pytest_backtest_audit.analysis.engine.core import Frame, Loop


class Fork(Protocol):
    """Follows the engine through both arms of a test."""

    optional: bool  # a setting makes the choice

    def enter_first(self) -> None: ...

    def enter_second(self, first_left_by: str) -> None: ...

    def close(self, first_left_by: str, second_left_by: str) -> Facts:
        """What the differences between the arms depend on."""

    def outlasts(self, *, other_wrote: bool) -> bool:
        """Whether the test still guards what follows, once one arm has left."""


class Meaning(ABC):
    @property
    @abstractmethod
    def surroundings(self) -> Any:
        """State that a call or a pass of a loop must leave as it found it."""

    @surroundings.setter
    @abstractmethod
    def surroundings(self, saved: Any) -> None: ...

    @property
    @abstractmethod
    def timeline(self) -> Loop | None:
        """The innermost loop that steps through time."""

    @abstractmethod
    def step(self, label: str) -> Step:
        """The operation under way, to be cited."""

    # Operators

    @abstractmethod
    def binary(self, op: str, left: Value, right: Value, /) -> Value: ...

    @abstractmethod
    def computed(self, node: cst.BinaryOperation, op: str, left: Value, right: Value, /) -> Value:
        """As `binary`, for an operation that the program spells out."""

    @abstractmethod
    def unary(self, node: cst.UnaryOperation, value: Value, /) -> Value: ...

    @abstractmethod
    def boolean(self, left: Value, right: Value, conjunction: bool, /) -> Value:
        """`and` or `or`, when the left side does not settle it."""

    @abstractmethod
    def compare(
        self,
        operator: cst.BaseCompOp,
        left: Value,
        right: Value,
        written: tuple[cst.BaseExpression, cst.BaseExpression],
        /,
    ) -> Value: ...

    @abstractmethod
    def equal(self, left: Value, right: Value, /) -> Value: ...

    @abstractmethod
    def joined_text(self, parts: list[Value], /) -> Value: ...

    @abstractmethod
    def meets_literal(self, value: object, /) -> None: ...

    @abstractmethod
    def read(self, node: cst.BaseExpression, value: Value, /) -> Value:
        """What a name, attribute or item that holds this value gives here."""

    @abstractmethod
    def show(self, value: Value, /) -> None:
        """The value of a bare expression at the top level."""

    # Conditions

    @abstractmethod
    def truth(self, value: Value, /) -> bool | None: ...

    @abstractmethod
    def reopens(self, test: Value, /) -> bool:
        """Whether both outcomes are to be followed, though one is known."""

    @abstractmethod
    def condition(self, test: Value, /) -> Facts: ...

    @abstractmethod
    def meets_if(self, node: cst.If, /) -> None: ...

    @abstractmethod
    def fork(self, condition: Facts, /) -> Fork: ...

    @abstractmethod
    def conditional(self, node: cst.IfExp, test: Value, /) -> Value: ...

    # Assignments

    @abstractmethod
    def assigning(self, target: cst.BaseExpression, value: Value, /) -> Value: ...

    @abstractmethod
    def returning(self, value: Value, /) -> Value: ...

    @abstractmethod
    def updated(
        self, target: cst.BaseExpression, source: cst.BaseExpression, value: Value, /
    ) -> Value:
        """The value of `source` in `target = source`, which may build on the target's own."""

    @abstractmethod
    def augmented(self, node: cst.AugAssign, op: str, old: Value, operand: Value, /) -> Value: ...

    @abstractmethod
    def parts(self, value: Data, count: int, /) -> list[Value]:
        """What data gives when it is unpacked."""

    @abstractmethod
    def store(
        self, target: cst.Subscript, container: Value, key: Value, value: Value, /
    ) -> None: ...

    @abstractmethod
    def widened(self, value: Const, name: str, /) -> Value:
        """A constant that other passes or calls will have changed."""

    # Containers

    @abstractmethod
    def slot(self, key: Value, /) -> Hashable: ...

    @abstractmethod
    def listed(self, step: Step, items: Items, /) -> Items:
        """A list that the program spells out."""

    @abstractmethod
    def unpacked(self, value: Value, /) -> tuple[list[Value], bool]:
        """The items of `*value`, and whether there may be more."""

    @abstractmethod
    def append(self, items: Items, values: tuple[Value, ...], /, *, made_in: int = 0) -> None: ...

    @abstractmethod
    def extend(self, items: Items, added: Value, /) -> None: ...

    @abstractmethod
    def set_entry(self, mapping: Mapping, key: Value, value: Value, /) -> None: ...

    # Loops

    @abstractmethod
    def new_loop(self) -> Loop: ...

    @abstractmethod
    def sequence(self, iterable: Value, /) -> Items | Stream: ...

    @abstractmethod
    def as_stream(self, source: Value, /) -> Stream: ...

    @abstractmethod
    def gate(self, condition: Facts, /) -> Facts:
        """What guards a pass that is made only on this condition."""

    @abstractmethod
    def gate_at(self, stream: Stream, position: Linear, /) -> Facts: ...

    @abstractmethod
    def picked(self, presence: Facts, /) -> Facts:
        """What an item inherits from whatever put it in its list."""

    @abstractmethod
    def tried(self, value: Value, /) -> Value:
        """The loop's variable, which takes this value among others."""

    @abstractmethod
    def counted(self, start: Value, /) -> Value:
        """The counter of a `while` loop."""

    @abstractmethod
    def goes_on_while(self, condition: Facts, /) -> None: ...

    @abstractmethod
    def may_be_excluded(self, clause: cst.CompFor, /) -> bool:
        """Whether a filter that cannot be evaluated is taken to drop this item."""

    @abstractmethod
    def went_through(self, stream: Stream, /) -> None: ...

    @abstractmethod
    def needs_second_pass(self) -> bool: ...

    @abstractmethod
    def finish_loop(self, checkpoint: int, /) -> None: ...

    # Calls and objects

    @abstractmethod
    def meets_call(
        self, node: cst.Call, function: Value, args: list[Value], kwargs: dict[str, Value], /
    ) -> None: ...

    @abstractmethod
    def called(
        self, function: Function, args: list[Value], kwargs: dict[str, Value], result: Value, /
    ) -> Value: ...

    @abstractmethod
    def between_returns(self, frame: Frame, deciding: Facts, /) -> Facts:
        """What the choice among a function's returns depends on."""

    @abstractmethod
    def skips(self, node: cst.CSTNode, values: list[Value], reason: str, is_new: bool, /) -> None:
        """A call is past its budget."""

    @abstractmethod
    def hands_over(self, name: str, values: list[Value], /) -> None:
        """Values go to a function whose body is not here."""

    @abstractmethod
    def unknown_result(
        self, name: str, args: list[Value], kwargs: dict[str, Value], /
    ) -> Value: ...

    @abstractmethod
    def new_input(self, name: str, /) -> Data:
        """A value that comes from outside the program."""

    @abstractmethod
    def made_under(self, cls: Class, /) -> Facts:
        """What a new object inherits from the conditions under which it is made."""

    @abstractmethod
    def field_value(self, instance: Instance, name: str, value: Value, /) -> Value: ...

    @abstractmethod
    def current(self, instance: Instance, name: str, held: Value | None, /) -> Value:
        """An attribute that other code may have set, or changed from what is held."""

    # Modules and libraries

    @abstractmethod
    def imports(self, package: str, /) -> None: ...

    @abstractmethod
    def opens(self, scope: Scope, /) -> None: ...

    @abstractmethod
    def importing(self, scope: Scope, /) -> AbstractContextManager[None]: ...

    @abstractmethod
    def takes_from(self, scope: Scope, value: Value, /) -> None: ...

    @abstractmethod
    def undefined(self, scope: Scope, name: str, libraries: list[str], /) -> Value:
        """A name that nothing binds, given the libraries that were imported with a star."""

    @abstractmethod
    def is_library(self, module: str, /) -> bool: ...

    @abstractmethod
    def library_constant(self, path: str, /) -> Value | None: ...

    @abstractmethod
    def library_attribute(self, value: Value, name: str, /) -> Value: ...

    @abstractmethod
    def set_library_attribute(self, owner: Value, name: str, value: Value, /) -> None: ...

    @abstractmethod
    def library_item(self, container: Value, key: Value, /) -> Value: ...

    @abstractmethod
    def call_library(
        self, function: Value, args: list[Value], kwargs: dict[str, Value], /
    ) -> Value: ...
