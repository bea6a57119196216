"""What the analyzer knows about a value. Facts are immutable; `values` holds them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pytest_backtest_audit.analysis.linear import END, EPOCH, LENGTH, ZERO, Linear, Role, Symbol
from pytest_backtest_audit.analysis.records import Label, replace_by_index

if TYPE_CHECKING:
    import libcst as cst

    from pytest_backtest_audit.analysis.ledger import Event
    from pytest_backtest_audit.findings import Evidence
    from pytest_backtest_audit.sources import Source


class Document(Protocol):
    """A module or a settings file."""

    source: Source

    def locate(self, node: Any, label: str) -> Evidence: ...


class Step(NamedTuple):
    """A place in the source and what happened there. Steps become evidence."""

    parsed: Document
    node: Any  # of the syntax tree, or an entry of a settings file
    label: str
    ruled_out: bool = False  # on a branch that a setting's default does not take
    called_from: Step | None = None  # for a decision: the outermost call that led to it
    given: tuple[Step, ...] = ()  # for a library's call: the lines of settings files that it got


Trail = tuple[Step, ...]
MONTH = 31


class Phase(IntEnum):
    """When within its bar a value is known."""

    UNSURE = 0
    OPEN = 1
    DURING = 2
    CLOSE = 3


class Field(Label):
    OPEN = "open"
    HIGH = "high"
    LOW = "low"
    CLOSE = "close"
    VOLUME = "volume"
    LEVEL = "level"  # the price of a resting order
    OTHER = "value"


class Kind(Label):
    PLAIN = auto()
    INDEX = auto()  # a row position
    DATE = auto()
    NAME = auto()  # identifies an instrument
    PRESENCE = auto()  # whether data is missing
    RATIO = auto()  # one price over an earlier one
    RETURN = auto()
    POSITION = auto()  # a condition, a side or a weight
    TURNOVER = auto()
    TOTAL = auto()  # a sum, which turns what it divides into weights
    QUANTITY = auto()  # an amount divided by a price
    CASH = auto()
    COST = auto()
    PNL = auto()
    SCORE = auto()
    PVALUE = auto()
    FORECAST = auto()


class Trait(Label):
    """What else a mask or a value is known to mean."""

    INSTANT = auto()  # selects the rows of one time stamp
    OTHER_ROWS = auto()  # selects rows that are no single span
    ONE_PERIOD = auto()  # the rows of one day, or other period, of many
    TIME_OF_DAY = auto()
    OPENING_TIME = auto()  # the column that says when each bar opened
    SOME_HOURS = auto()  # selects, or holds only, the first part of each day
    LISTED = auto()
    DELISTED = auto()
    MISSING = auto()
    PRESENT = auto()
    SIGNIFICANT = auto()
    ANSWER = auto()  # what unknown code made of the present bar
    FIRST_VALUE = auto()
    LOCATED = auto()  # a position that a sorted search found for a moment
    LOOKS_AHEAD = auto()  # the name of a column that does
    DIRECTION = auto()  # whether a price went up or down
    SOME_COLUMNS = auto()  # a table that may have lost any of its columns
    WORST_ROWS = auto()
    LIQUIDITY = auto()  # how much of an instrument trades on an ordinary day
    FULL_LENGTH = auto()  # a blank array with a place for every row
    TRADED = auto()  # the signed change in a position
    NETTED = auto()  # such changes, summed across instruments
    DISTANCE = auto()  # how far one measured number is from zero
    WITHIN_TOLERANCE = auto()  # a test that such a distance is next to nothing
    BEYOND_TOLERANCE = auto()
    AS_LOADED = auto()  # a column of periods that was not worked out from finer dates
    TRUE_BY_DEFAULT = auto()  # a test of a setting that a user may override
    FALSE_BY_DEFAULT = auto()
    DATED = auto()  # text with a date in it
    QUOTING = auto()  # text with a cell of the data in it, which may name or date it


class Grouping(Label):
    """Which rows a group-by puts together."""

    CROSS_SECTION = auto()
    PERIOD = auto()
    ALL_DATES = auto()
    UNKNOWN = auto()


@dataclass(eq=False, slots=True)
class Root:
    """A table that enters the program: loaded, returned by unknown code, or an argument."""

    loaded: bool = False
    from_file: bool = False
    returned: bool = False  # by code that we cannot see
    timed: bool = False  # its rows are treated as a time series
    ordered: bool = False  # its rows are known to be oldest first
    minutes: int = 0  # the length of its bars, if the request for them says
    requested: Step | None = None
    indexed_by_open: Step | None = None  # where its bars got their opening times as an index
    thinned: bool = False  # labelled rows are taken a step apart, so that labels do not overlap
    candles: bool = False  # each row is a list: time, open, high, low, close, volume
    of_bars: bool = False  # a price was read from one of its elements
    few: bool = False  # it was requested for one instrument or a pair
    stacked: bool = False  # it holds several instruments a date
    panel: bool = False  # and is worked on as such
    levels: tuple[str, ...] = ()  # the names in its index


@dataclass(eq=False, slots=True)
class Series:
    """A root, or one of its columns, as it entered the program."""

    root: Root
    symbol: Symbol
    parent: Series | None = None
    used: bool = False  # until it is indexed or a method is called, it may be a mere setting
    text: bool = False  # it is annotated as a string
    columns: dict[object, Series] = field(default_factory=dict)

    def overlaps(self, other: Series) -> bool:
        return self is other or self.parent is other or other.parent is self


def oldest(series: Iterable[Series]) -> Series:
    """The same one on every run, whatever the order of a set."""
    return min(series, key=lambda each: each.symbol.serial)


class Split(NamedTuple):
    step: Step
    shuffled: bool = False
    counts_rows: bool = False  # its gap is in rows of a stacked panel, not in bars


class Rows(NamedTuple):
    """The rows from `first` up to, not including, `stop`."""

    first: Linear
    stop: Linear
    known: bool = True
    split: Split | None = None
    cut: Step | None = None  # where the end was chosen

    def same_as(self, other: Rows) -> bool:
        return self is other or (self.first == other.first and self.stop == other.stop)

    @property
    def reach_the_end(self) -> bool:
        return self.known and self.stop.terms == END.terms and self.stop.constant >= -2

    @property
    def moving(self) -> bool:
        return self.stop.has(Role.CLOCK)

    @property
    def leading_part(self) -> bool:
        """Whether later rows were left out by position, as for a holdout."""
        return bool(self.stop.weight(LENGTH)) and not self.reach_the_end

    def covers(self, other: Rows) -> bool:
        """Whether these rows certainly overlap the others and run at least as late."""
        if not self.known:
            return self.stop == other.stop and self.stop.has(Role.UNKNOWN)
        if (self.first - other.stop).sign in (0, 1) or (other.first - self.stop).sign in (0, 1):
            return False
        if self.reach_the_end:
            return other.known or self.first.sign in (0, 1, None)
        overhang = self.stop - other.stop
        return other.known and (overhang.sign in (0, 1) or (overhang + 2).sign == 1)

    def runs_into(self, later: Rows) -> bool:
        """Whether these rows end well inside a holdout that was cut from the sample's end."""
        if not (self.known and later.known) or self.reach_the_end or self.moving or later.moving:
            return False
        held_out = later.first.weight(LENGTH) > self.first.weight(LENGTH) or (
            later.first.weight(EPOCH) and (later.first - self.first).nominal > 0
        )
        shared = self.stop - later.first
        return (
            bool(held_out)
            and shared.sign == 1
            and shared.nominal > MONTH
            and ((later.stop - self.stop).sign == 1)
        )

    def precedes(self, other: Rows) -> bool:
        return (other.first + 2 - self.stop).sign in (0, 1)


ALL_ROWS = Rows(ZERO, END)


def unknown_rows() -> Rows:
    first = Linear.fresh("some rows", Role.UNKNOWN)
    return Rows(first, first + Linear.fresh("length"), known=False)


class Cause(Label):
    """How a value came to be known later than its row."""

    SHIFT = auto()
    WINDOW = auto()
    INDEX = auto()
    REVERSAL = auto()


class Reach(NamedTuple):
    """The latest data that a value has read, counted from one anchor."""

    time: Linear
    phase: Phase
    series: frozenset[Series]
    trail: Trail = ()
    cause: Cause | None = None
    tested: bool = False  # it went through a comparison, so it is a signal, not a size
    limit: Linear | None = None  # where the data ended when it was read ahead
    doubt: Step | None = None  # an unknown call on the way
    via: int = 0  # a bit for each origin and each assignment that it has come through


class Taint(Label):
    """Hindsight that no lag cures, and other things that a value inherits."""

    STATISTIC = auto()
    FITTED = auto()
    LAST_ROW = auto()
    BACKFILL = auto()
    WARM_UP_FILL = auto()
    SMOOTHED = auto()
    UNCLOSED = auto()
    UNPUBLISHED = auto()
    VARIANT = auto()  # a loop tries several values of it
    SEED = auto()
    SCORE = auto()
    RANKED = auto()
    CHOICE = auto()
    ROSTER = auto()
    TICKERS = auto()
    COMPLETE = auto()
    FINAL_RANK = auto()
    EXCLUDED_DATES = auto()
    DATED_SETTING = auto()
    MODEL_MEMORY = auto()
    CAPPED_LOSS = auto()
    SNAPSHOT = auto()
    TRIALS = auto()  # how many variants were tried, or what luck would give among them


class Mark(NamedTuple):
    taint: Taint
    trail: Trail
    rows: Rows = ALL_ROWS
    roots: frozenset[Root] = frozenset()
    about: Kind = Kind.PLAIN  # what was measured
    doubt: Step | None = None
    detail: object = None
    hedge: str = ""  # why it may do no harm, which makes a finding a warning


class Touch(NamedTuple):
    """A test of whether a bar's high or low reached a level."""

    side: Field
    level: cst.BaseExpression
    time: Linear
    step: Step
    after: Step | None = None  # the test of the bar's other extreme that took precedence
    is_stop: bool | None = None  # if the field that holds the level says
    set_by: Reach | None = None  # what of that same bar the level was worked out from


class Quote(NamedTuple):
    """A price that a value is proportional to."""

    time: Linear
    phase: Phase
    field: Field
    series: Series | None
    exact: bool = True  # not scaled or offset since it was read
    signal: Facts | None = None  # the condition under which it was kept as a trade's price
    trail: Trail = ()
    touch: Touch | None = None
    signed_by: Facts | None = None  # the quantity whose sign picked the better side of the book
    sign: int = 1  # -1 once it is subtracted, as a purchase is from cash


class Interval(NamedTuple):
    """The two prices between which a return is earned."""

    start: Quote
    end: Quote
    long: bool = True


class Bar(NamedTuple):
    """A bar length that is coarser than the data's own."""

    step: Step
    stamped_at_start: bool
    minutes: int = 0  # if it is known
    grouped: bool = False  # made by a group-by, whose period is not kept


class Facts(NamedTuple):
    kind: Kind = Kind.PLAIN
    reach: tuple[Reach, ...] = ()
    marks: tuple[Mark, ...] = ()
    rows: Rows | None = None  # None when there is no time axis
    roots: frozenset[Root] = frozenset()
    events: tuple[Event, ...] = ()  # the trades and costs that went into it
    quotes: tuple[Quote, ...] = ()  # alternatives, when branches differ
    earns: tuple[Interval, ...] = ()
    number: Linear | None = None  # its value, for a count, a position or a date
    raw: Series | None = None  # set while it is an input, untouched
    bar: Bar | None = None
    grouping: Grouping | None = None
    period: str = ""  # for a date: the unit that it was rounded to
    trait: Trait | None = None
    sign_of: tuple[Facts, int] | None = None  # for a test: the number, and the sign it asks for
    selects: Rows | None = None  # for a mask on dates: the rows where it holds
    gate: Facts | None = None  # the mask that these rows passed
    touches: tuple[Touch, ...] = ()
    backwards: Step | None = None  # where its rows were put newest first
    sparse: bool = False  # a calendar that skips rows
    filled: bool = False  # only its first rows can be missing

    def marked(self, *taints: Taint) -> list[Mark]:
        return [mark for mark in self.marks if mark.taint in taints] if self.marks else []

    @property
    def has_hindsight(self) -> bool:
        return bool(self.marks) or any(reach.cause for reach in self.reach)

    @property
    def is_setting(self) -> bool:
        """An input that nothing shows to be market data."""
        raw = self.raw
        return raw is not None and not (raw.used or raw.root.timed or raw.root.loaded)


NOTHING = Facts()


replace_by_index(Facts, Reach, Mark, Quote, Rows, Step)
