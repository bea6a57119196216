"""The state of one analysis, shared by the interpreter and the library tables."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from pytest_backtest_audit.analysis.facts import (
    NOTHING,
    Facts,
    Mark,
    Rows,
    Step,
    Taint,
    Touch,
    Trail,
    unknown_rows,
)
from pytest_backtest_audit.analysis.heap import Heap
from pytest_backtest_audit.analysis.ledger import Decision, Ledger, Sighting
from pytest_backtest_audit.analysis.linear import Linear, Role, Symbol
from pytest_backtest_audit.analysis.merging import with_marks
from pytest_backtest_audit.analysis.values import (
    Class,
    Const,
    Data,
    Function,
    Instance,
    Scope,
    Value,
)

if TYPE_CHECKING:
    import libcst as cst

    from pytest_backtest_audit.analysis.settings import Reading
    from pytest_backtest_audit.sources import Parsed


@dataclass(eq=False, slots=True)
class Loop:
    clock: Symbol
    now: Linear
    step: Step
    decisions_before: int
    calls_before: int
    first: Linear | None = None
    stop: Linear | None = None
    rows: Rows | None = None  # of what it iterates over
    exact: bool = False  # every iteration is evaluated
    base: Linear | None = None  # the row that position 0 means, once it has indexed something
    scores: list[Mark] = field(default_factory=list)  # measured inside it
    variant: Mark | None = None  # set once its variable is used as a strategy's parameter


class Run(ABC):
    scope: Scope
    node: cst.CSTNode  # the operation under way
    settings: Reading

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.heap = Heap()
        self.calls: list[Step] = []  # the calls under way, outermost first
        self.loops: list[Loop] = []
        self.guard: Facts = NOTHING  # the conditions under which this code runs
        self.screen: Facts = NOTHING  # tests of whole histories, which decide what is kept
        self.touches: tuple[Touch, ...] = ()
        self.fills = 0  # how many prices were kept or booked; a signal is spent by a fill
        self.closings = 0  # how many orders only closed a position
        self.branching = False  # the test of an `if` is being evaluated
        self.uncalled = False
        self.ruled_out = False
        self.constructing = False
        self.engine = ""
        self.engine_clock = Linear.fresh("t", Role.CLOCK)  # of an engine that calls back
        self.calls_back = False  # such an engine runs this program
        self.callback = ""  # the function that it has called
        self.handed_over: list[Function | Class] = []  # strategies that an engine was given
        self.files: dict[str, Value] = {}  # what the program saved, by path
        self.price_reads: list[Linear] = []  # the times of single prices that were read
        self.returned_at: tuple[Scope, cst.CSTNode] | None = None
        self.engine_settings: dict[str, Value] = {}
        self.stored_at: dict[str, tuple[Scope, cst.CSTNode]] = {}  # by column
        self.bases: dict[Symbol, Linear] = {}  # of the loops through time that have ended
        self.new_extremes: set[cst.CSTNode] = set()  # assignments that track a peak or a trough
        self.unknowns: list[Data] = []  # of an optimisation problem that is yet to be solved
        self.feeds: list[Value] = []  # tables handed to an engine
        self.consulted: Trail = ()  # where the settings of the library call under way were given
        self.given: Trail = ()  # the lines of settings files that it got
        self.sizes: dict[Symbol, Linear] = {}  # for the loop variables that are used as lengths
        self.products: dict[tuple[Linear, Linear, str], Linear] = {}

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
    def set_attribute(self, owner: Value, name: str, value: Value) -> None: ...

    @abstractmethod
    def item(self, container: Value, key: Value) -> Value: ...

    @abstractmethod
    def module(self, name: str) -> Value:
        """What importing this dotted name gives."""

    @abstractmethod
    def each_bar(self, table: Facts, body: Callable[[Linear], None]) -> None:
        """Run the body as an engine does, with the row that is its present."""

    @abstractmethod
    def collect(self, iterable: Value, produce: Callable[[Value], Value]) -> Value:
        """`[produce(item) for item in iterable]`."""

    @abstractmethod
    def instance_of(self, cls: Class) -> Instance:
        """The object that the module made, or one made from unknown arguments."""

    @abstractmethod
    def takes_series(self, function: Value) -> bool:
        """Whether a function treats its first argument as a whole series."""

    @property
    @abstractmethod
    def function_name(self) -> str:
        """Of the function under way."""

    def step(self, label: str) -> Step:
        return Step(self.scope.parsed, self.node, label, self.ruled_out, None, self.given)

    @contextmanager
    def at(self, setting: Value) -> Iterator[None]:
        """Cite what happens here at the place where a setting was written, if that is known."""
        before = self.scope, self.node
        if isinstance(setting, Const) and setting.step is not None:
            # It may be a settings file, which can be cited though no name is looked up in it.
            self.scope, self.node = Scope(cast("Parsed", setting.step.parsed)), setting.step.node
        yield
        self.scope, self.node = before

    @property
    def callers(self) -> Trail:
        """Where the rows that this code works on were handed to it."""
        return tuple(reversed(self.calls[-3:]))

    def mark(self, taint: Taint, label: str, of: Facts, detail: object = None) -> Mark:
        """Hindsight about the rows of a value, gained here."""
        rows = of.rows or unknown_rows()
        step = self.step(label)
        if taint is Taint.STATISTIC:
            self.ledger.origin(step, whole_sample=True)
        elif taint in (Taint.BACKFILL, Taint.SMOOTHED):
            self.ledger.origin(step).exposed = True
        return Mark(taint, (step, *self.callers), rows, of.roots, of.kind, None, detail)

    def decide(self, decision: Decision) -> Decision:
        decision.uncalled = self.uncalled
        if self.calls:
            decision.step = decision.step._replace(called_from=self.calls[0])
        self.ledger.decisions.append(decision)
        return decision

    def sight(self, sighting: Sighting, trail: Trail) -> None:
        self.ledger.sightings.append((sighting, trail))

    def loop_of(self, symbol: Symbol | None) -> Loop | None:
        for loop in self.loops:
            if loop.clock is symbol:
                return loop
        return None

    @property
    def timeline(self) -> Loop | None:
        """The innermost loop that steps through time."""
        for loop in reversed(self.loops):
            tables = self.ledger.walks.get(loop.clock)
            # A table with instruments' names and no prices or dates is a list of instruments.
            if tables is not None and not (
                tables and all(t.stacked and not t.timed for t in tables)
            ):
                return loop
        return None

    @property
    def repeating(self) -> bool:
        return any(not loop.exact for loop in self.loops)

    @property
    def variants(self) -> list[Mark]:
        """The loops around here that try a strategy's parameters."""
        walks = self.ledger.walks
        return [loop.variant for loop in self.loops if loop.variant and loop.clock not in walks]

    def scored(self, mark: Mark, facts: Facts) -> Facts:
        for loop in self.loops:
            loop.scores.append(mark)
        return with_marks(facts, *self.variants, mark)
