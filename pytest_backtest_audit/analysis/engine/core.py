"""The interpreter's state and dispatch."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import libcst as cst
from libcst import Name, SimpleStatementLine

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.linear import Linear, Symbol
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.engine.heap import Heap, Writes
from pytest_backtest_audit.analysis.engine.meaning import Meaning
from pytest_backtest_audit.analysis.values import (
    Class,
    Function,
    Imported,
    Instance,
    Items,
    Scope,
    Value,
    unknown,
)
from pytest_backtest_audit.findings import NotAuditedError

if TYPE_CHECKING:
    from pytest_backtest_audit.sources import Project, Source

MOST_STEPS = 3_000_000


@dataclass(eq=False, slots=True)
class Exits:
    """The state at each early exit, kept until the function or the loop's pass ends."""

    waiting: list[tuple[Writes, Facts]] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Frame:
    function: Function | None
    loops: int = 0  # how many were already running
    returns: list[tuple[Value, Facts]] = field(default_factory=list)
    yields: Items | None = None
    last_return: cst.Return | None = None
    exits: Exits = field(default_factory=Exits)
    loop_exits: list[Exits] = field(default_factory=list)
    receiver: Value | None = None


@dataclass(eq=False, slots=True)
class Loop:
    clock: Symbol
    now: Linear
    step: Step
    calls_before: int
    first: Linear | None = None
    stop: Linear | None = None
    exact: bool = False  # every iteration is evaluated


class Interpreter(Meaning):
    scope: Scope
    node: cst.CSTNode  # the operation under way
    expressions: ClassVar[dict[type, Callable[[Interpreter, Any], Value]]] = {}
    # A statement's handler returns how it leaves the block, or "" when it falls through.
    statements: ClassVar[dict[type, Callable[[Interpreter, Any], str]]] = {}

    def __init__(self, project: Project) -> None:
        self.heap = Heap()
        self.calls: list[Step] = []  # the calls under way, outermost first
        self.loops: list[Loop] = []
        self.guard: Facts = NOTHING  # the conditions under which this code runs
        self.branching = False  # the test of an `if` is being evaluated
        self.constructing = False
        self.returned_at: tuple[Scope, cst.CSTNode] | None = None
        self.project = project
        self.steps = 0
        self.retries = 0  # how many times a function has called itself
        self.testing = False  # a comparison is being evaluated
        self.frames = [Frame(None)]
        self.modules: dict[Source, Scope] = {}
        self.literals: dict[int, Value] = {}  # by the identity of their nodes
        self.defined: list[Function | Class] = []
        self.lambdas: dict[cst.Lambda, Function] = {}
        self.instances: dict[Class, Instance] = {}
        self.spent: dict[object, tuple[int, int]] = {}  # calls and steps, by function
        self.requests: set[object] = set()  # the calls that were followed

    @abstractmethod
    def call(
        self, function: Value, args: Sequence[Value], kwargs: dict[str, Value] | None = None
    ) -> Value: ...

    @abstractmethod
    def attribute(self, value: Value, name: str) -> Value: ...

    @abstractmethod
    def call_method(
        self, owner: Value, name: str, args: Sequence[Value], kwargs: dict[str, Value]
    ) -> Value: ...

    @abstractmethod
    def item(self, container: Value, key: Value) -> Value: ...

    @property
    def repeating(self) -> bool:
        return any(not loop.exact for loop in self.loops)

    def evaluate(self, node: cst.BaseExpression) -> Value:
        self.steps += 1
        # Nearly half of all expressions are names, and most of those are local.
        if type(node) is Name:
            value = self.scope.slots.get(node.value)
            if value is not None and type(value) is not Imported:
                return self.read(node, value)
        handler = self.expressions.get(type(node))
        return unknown() if handler is None else handler(self, node)

    def evaluate_test(self, node: cst.BaseExpression) -> Value:
        branching, self.branching = self.branching, True
        value = self.evaluate(node)
        self.branching = branching
        return value

    def execute(self, body: Sequence[cst.CSTNode]) -> str:
        if self.steps > MOST_STEPS:
            name = self.scope.parsed.source.name
            raise NotAuditedError(f"analysis passed its budget of {MOST_STEPS:,} steps in {name}")
        for node in body:
            if type(node) is SimpleStatementLine and len(node.body) == 1:
                node = node.body[0]
            handler = self.statements.get(type(node))
            if handler is not None and (leaves := handler(self, node)):
                return leaves
        return ""


def evaluates(*kinds: type) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    def register(handler: Callable[..., Value]) -> Callable[..., Value]:
        Interpreter.expressions.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def executes(*kinds: type) -> Callable[[Callable[..., str]], Callable[..., str]]:
    def register(handler: Callable[..., str]) -> Callable[..., str]:
        Interpreter.statements.update(dict.fromkeys(kinds, handler))
        return handler

    return register
