"""The state of one analysis, beside the engine's own, that the libraries and recognisers share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, cast

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import Linear, Role, Symbol
from pytest_backtest_audit.analysis.domains.merging import with_marks
from pytest_backtest_audit.analysis.domains.quotes import Quote, Touch
from pytest_backtest_audit.analysis.domains.rows import Rows, unknown_rows
from pytest_backtest_audit.analysis.domains.trails import Step, Trail
from pytest_backtest_audit.analysis.engine import core, syntax
from pytest_backtest_audit.analysis.engine.core import Frame
from pytest_backtest_audit.analysis.engine.machine import Engine
from pytest_backtest_audit.analysis.ledger import Decision, Ledger, Sighting
from pytest_backtest_audit.analysis.semantics.top_level import TopLevel
from pytest_backtest_audit.analysis.values import (
    Class,
    Const,
    Data,
    External,
    Function,
    Instance,
    Partial,
    Scope,
    Value,
)
from pytest_backtest_audit.sources import Project

if TYPE_CHECKING:
    import libcst as cst

    from pytest_backtest_audit.analysis.settings import Reading
    from pytest_backtest_audit.sources import Parsed


@dataclass(eq=False, slots=True)
class Loop(core.Loop):
    decisions_before: int = 0
    rows: Rows | None = None  # of what it iterates over
    base: Linear | None = None  # the row that position 0 means, once it has indexed something
    scores: list[Mark] = field(default_factory=list)  # measured inside it
    variant: Mark | None = None  # set once its variable is used as a strategy's parameter


class Exchange(NamedTuple):
    """Cash turned into shares, or shares into cash: a trade, if what was given then goes."""

    quotes: tuple[Quote, ...]
    node: cst.BinaryOperation
    given: cst.BaseExpression
    guard: Facts
    scope: Scope
    purchase: Exchange | None = None  # of the shares that this sells, if it came just before


class Run(Engine):
    loops: list[Loop]  # type: ignore[assignment]  # `new_loop` makes them all
    settings: Reading

    def __init__(self, project: Project, ledger: Ledger) -> None:
        super().__init__(project)
        self.ledger = ledger
        self.missed: tuple[Touch, ...] = ()  # levels that earlier arms found untouched
        self.dated: dict[Frame, Facts] = {}  # the test of typed dates that chose between returns
        self.set_aside: dict[Scope, TopLevel] = {}
        self.contexts: dict[str, Value] = {}
        self.changing_attributes: dict[str, bool] = {}
        self.exchange: Exchange | None = None
        self.screen: Facts = NOTHING  # tests of whole histories, which decide what is kept
        self.touches: tuple[Touch, ...] = ()
        self.fills = 0  # how many prices were kept or booked; a signal is spent by a fill
        self.closings = 0  # how many orders only closed a position
        self.uncalled = False
        self.ruled_out = False
        self.engine = ""
        self.engine_clock = Linear.fresh("t", Role.CLOCK)  # of an engine that calls back
        self.calls_back = False  # such an engine runs this program
        self.callback = ""  # the function that it has called
        self.handed_over: list[Function | Class] = []  # strategies that an engine was given
        self.files: dict[str, Value] = {}  # what the program saved, by path
        self.price_reads: list[Linear] = []  # the times of single prices that were read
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
    def each_bar(self, table: Facts, body: Callable[[Linear], None]) -> None:
        """Run the body as an engine does, with the row that is its present."""

    @abstractmethod
    def instance_of(self, cls: Class) -> Instance:
        """The object that the module made, or one made from unknown arguments."""

    def takes_series(self, function: Value) -> bool:
        """Whether a function treats its first argument as a whole series."""
        bound = 0
        if isinstance(function, Partial):
            bound, function = len(function.args), function.function
        if isinstance(function, External):
            return function.path.endswith(("zscore", "mean", "std", "sum", "max", "min"))
        return isinstance(function, Function) and syntax.uses_as_series(function.node, bound)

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
    def variants(self) -> list[Mark]:
        """The loops around here that try a strategy's parameters."""
        walks = self.ledger.walks
        return [loop.variant for loop in self.loops if loop.variant and loop.clock not in walks]

    def scored(self, mark: Mark, facts: Facts) -> Facts:
        for loop in self.loops:
            loop.scores.append(mark)
        return with_marks(facts, *self.variants, mark)
