"""What the interpreter saw a program do. Rules read this, never the syntax."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field
from enum import auto
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from pytest_backtest_audit.analysis.conventions import Conventions
from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import Linear, Symbol
from pytest_backtest_audit.analysis.domains.quotes import Interval, Quote, Touch
from pytest_backtest_audit.analysis.domains.records import Label
from pytest_backtest_audit.analysis.domains.role import Event, Kind
from pytest_backtest_audit.analysis.domains.rows import Root, Rows
from pytest_backtest_audit.analysis.domains.time import Phase
from pytest_backtest_audit.analysis.domains.trails import Step, Trail
from pytest_backtest_audit.analysis.origins import Origin

if TYPE_CHECKING:
    from pytest_backtest_audit.sources import Parsed

FEWEST_INDICATORS = 4
_LEARNT = (Taint.STATISTIC, Taint.FITTED, Taint.CHOICE)


class Act(Label):
    EARN = auto()  # a position is multiplied by a return
    FILL = auto()  # a trade is booked at a price
    ORDER = auto()  # an order or signal goes to an engine
    FOLLOW = auto()  # later prices are read because of a signal
    TRAIN = auto()
    PREDICT = auto()
    EVALUATE = auto()  # a model is scored
    OUTPUT = auto()  # a stage of a larger system hands on what looks like a signal


@dataclass(eq=False, slots=True)
class Decision(Event):
    act: Act
    step: Step
    facts: Facts  # of what decides
    time: Linear | None  # by when it must be known
    phase: Phase = Phase.CLOSE
    interval: Interval | None = None
    quote: Quote | None = None
    buying: bool | None = None
    rows: Rows | None = None
    context: Facts | None = None  # of what is traded
    uncalled: bool = False
    inferred: bool = False  # from a split of rows alone, or from a price that we cannot place
    plain_position: bool = True  # what decides is a side or a weight, whatever becomes of it
    assumed: bool = False  # only compounding can show that what it earns is a return
    tentative: bool = False  # only a report can show that it is more than a statistic
    reports: list[Facts] = field(default_factory=list)
    compounded: bool = False
    charged: bool = False  # costs are taken from what it earns
    scored: bool = False  # the deviation of what it earns is measured, as for a Sharpe ratio
    smoothed: bool = False
    recycled: bool = False  # its result is an indicator for another decision

    @property
    def guessed(self) -> bool:
        """Whether only a name, or the shape of some arithmetic, says that this is a trade."""
        if self.act is Act.EARN:
            return not self.charged and self._may_be_a_statistic
        return self.act is Act.OUTPUT or self.inferred

    @property
    def _may_be_a_statistic(self) -> bool:
        earned = self.context or NOTHING
        of_past_returns = earned.kind in (Kind.RETURN, Kind.RATIO) and not any(
            reach.cause for reach in earned.reach
        )
        if of_past_returns and self.facts.kind is Kind.POSITION and not self.plain_position:
            return True  # returns are sorted into regimes, and each is measured like a strategy
        # Indicators multiply by a change in price too, and sum or compound the product.
        return self.uncalled and not self.scored

    @property
    def idle(self) -> bool:
        """A fill that no signal picked."""
        return self.act is Act.FILL and not (self.facts.reach or self.facts.marks)

    @property
    def is_understood(self) -> bool:
        """A guess is no trade judged, nor is an engine's run or a fill with no signal in sight."""
        if self.act is Act.FOLLOW or self.guessed or self.idle or not self.stands:
            return False
        if self.act is Act.EARN:
            # Fixed weights have no time, but the rows that they were fitted on can be judged.
            return bool(self.facts.reach or self.facts.marked(*_LEARNT))
        return self.act is not Act.ORDER or self.rows is None or self.time is not None

    @property
    def stands(self) -> bool:
        """Whether this is really a trade or a model's input, not a lookalike."""
        if self.act is not Act.EARN:
            return True
        if self.recycled:
            return False
        if self.compounded or not self.plain_position:
            # The deviation of the returns that pass a test of themselves is a downside risk.
            return self.compounded or (self.scored and self.facts.kind is not Kind.POSITION)
        return bool(self.reports) or not (self.smoothed or self.assumed or self.tentative)


@dataclass(eq=False, slots=True)
class Cost(Event):
    trail: Trail
    zero: bool = False
    waived: bool = False  # zero only by a default that something unseen may override
    engine: bool = False
    evident: bool = False  # charged on turnover, or added up: it cannot be a size or a stop
    signed: bool = False  # charged on buys less sells
    compared: bool = False  # the price that it moved is tested, as an order's level is
    deducted: bool = False  # subtracted from a profit or from cash
    on_cash: bool = False
    reported: bool = False  # and that figure was then measured


@dataclass(eq=False, slots=True)
class Validation:
    """A model trained on some rows and used on others."""

    step: Step
    label: Facts
    features_lead: Linear
    train: Rows
    test: Rows | None  # None when it decides at one moment
    time: Linear | None
    trail: Trail
    uncalled: bool = False


class Trial(NamedTuple):
    """A call that a loop repeats on one sample with other settings."""

    callee: str
    step: Step
    loop: object  # its node
    rows: Rows
    roots: frozenset[Root]
    seen: bool  # its body was followed


def trials_in(facts: Facts) -> list[Trial]:
    """The trials whose results a value holds."""
    return [mark.detail for mark in facts.marks if type(mark.detail) is Trial]


class Prompt(NamedTuple):
    model: str
    anonymous: bool


class Sighting(Label):
    """Things that are wrong, or doubtful, where they stand."""

    CLOSE_FILL_SWITCH = auto()
    ENGINE_CLOSE_FILL = auto()
    EXTREME_FILL = auto()
    UNCAPPED_SIZE = auto()
    THIN_MARKET = auto()
    EARNS_THE_SPREAD = auto()
    OUTCOME_IN_FEATURES = auto()
    SIGNIFICANCE_FILTER = auto()


@dataclass
class Ledger:
    conventions: Conventions
    modules: list[Parsed] = field(default_factory=list)
    # By the node where each stands.
    origins: dict[object, Origin] = field(default_factory=dict)
    statements: dict[object, tuple[int, Step]] = field(default_factory=dict)  # with their bits
    unread_calls: dict[object, Step] = field(default_factory=dict)  # by the function's node
    origin_bits: int = 0
    holders: dict[Origin, str] = field(default_factory=dict)  # the name that last held each
    decisions: list[Decision] = field(default_factory=list)
    # Signals that a stage of a larger system hands on, as they last stood.
    outputs: dict[object, Decision] = field(default_factory=dict)
    # The series that uncalled functions compute from prices.
    indicators: list[Decision] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)
    named_costs: list[Cost] = field(default_factory=list)
    validations: list[Validation] = field(default_factory=list)
    sightings: list[tuple[Sighting, Trail]] = field(default_factory=list)
    # Parts cut from a value that holds hindsight or a label, and the decisions that they imply.
    cuts: list[tuple[Facts, Step]] = field(default_factory=list)
    holdouts: list[Decision] = field(default_factory=list)
    # What a scaler was fitted on and applied to at once.
    scalings: list[tuple[Facts, Step]] = field(default_factory=list)
    # The labels that uncalled functions make.
    labels: list[Facts] = field(default_factory=list)
    # Searches that stop when a score is good enough.
    thresholds: list[tuple[Trail, Mark]] = field(default_factory=list)
    # Searches through pairs of instruments for those that pass a test.
    screens: list[Mark] = field(default_factory=list)
    trials: dict[object, Trial] = field(default_factory=dict)  # by the node of the call
    # The tables and dates that each function was given, from the first loop on.
    samples: dict[str, set[object]] = field(default_factory=dict)
    # Results that were printed or returned, and where.
    shown: list[tuple[Facts, Step]] = field(default_factory=list)
    # The rows of each table that a clock steps through.
    walks: dict[Symbol, dict[Root, Rows]] = field(default_factory=dict)
    # Literal dates that start or end the data.
    starts: list[tuple[datetime.date, Step]] = field(default_factory=list)
    ends: list[tuple[datetime.date, Step]] = field(default_factory=list)
    prompts: list[Mark] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)
    handles_gaps: bool = False  # some fill compares an order's level with the open
    trading_days: bool = False  # it annualises by 252, so bars skip weekends
    lists_the_delisted: bool = False
    corrects_p_values: bool = False
    deflates: bool = False  # a winner's score is set against what luck alone would give
    searched: bool = False  # a winner has been chosen
    resamples: bool = False  # and then rows were reshuffled again and again, to measure luck
    unit_tests: bool = False  # the module is a file of tests
    makes_up_data: bool = False
    trains: bool = False  # something is trained, whether or not we saw on what
    scores_in_parts: bool = False  # a trial gives a score for training or test rows alone

    def origin(self, step: Step, *, whole_sample: bool = False) -> Origin:
        """The origin that stands here, which is new the first time that the code runs."""
        if step.node not in self.origins:
            self.origins[step.node] = Origin(step, self._next_bit, whole_sample)
            self.origin_bits |= self.origins[step.node].bit
        return self.origins[step.node]

    def statement_bit(self, step: Step) -> int:
        if step.node not in self.statements:
            self.statements[step.node] = self._next_bit, step
        return self.statements[step.node][0]

    @property
    def _next_bit(self) -> int:
        return 1 << (len(self.origins) + len(self.statements))

    def trial_behind(self, choice: Mark) -> Trial | None:
        return next((self.trials[s.node] for s in choice.trail if s.node in self.trials), None)

    def seen(self, sighting: Sighting) -> list[Trail]:
        return [trail for kind, trail in self.sightings if kind is sighting]

    @cached_property
    def trades(self) -> list[Decision]:
        acts = (Act.EARN, Act.FILL, Act.ORDER)
        return [d for d in self.decisions if d.act in acts and d.stands]

    @cached_property
    def judged(self) -> list[Decision]:
        """Every decision. Names count only where no trade or model shows what a value is for."""
        standing = [decision for decision in self.decisions if decision.stands]
        if any(decision.act is Act.TRAIN for decision in standing):
            return standing + self.holdouts
        named = [d for d in self.outputs.values() if d.uncalled or not self.trades]
        return standing + named + self.holdouts + self._odd_indicators()

    @cached_property
    def level_fills(self) -> list[tuple[Decision, Touch, bool]]:
        """Fills at a level that a bar reached, and whether each is surely a buy or a sell."""
        fills = [(d, d.quote.touch) for d in self.trades if d.quote and d.quote.touch]
        sides = {(touch.step.node, d.buying) for d, touch in fills}
        mirrored = len({touch.side for _, touch in fills if touch.after}) > 1
        return [
            (d, touch, not mirrored and (touch.step.node, not d.buying) not in sides)
            for d, touch in fills
        ]

    def _odd_indicators(self) -> list[Decision]:
        """In a library of indicators that read the past, one that reads both ways is no label."""
        odd = [decision for decision in self.indicators if decision.facts.reach]
        return odd if len(self.indicators) - len(odd) >= FEWEST_INDICATORS else []
