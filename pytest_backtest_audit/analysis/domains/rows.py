"""Which rows of which table a value covers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import auto
from typing import NamedTuple

from pytest_backtest_audit.analysis.domains.linear import (
    END,
    EPOCH,
    LENGTH,
    ZERO,
    Linear,
    Role,
    Symbol,
)
from pytest_backtest_audit.analysis.domains.records import Label, Record
from pytest_backtest_audit.analysis.domains.trails import Step

MONTH = 31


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
    tails: set[Linear] = field(default_factory=set)  # where the parts cut from its end begin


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


class Rows(Record, frozen=True):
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


class Bar(NamedTuple):
    """A bar length that is coarser than the data's own."""

    step: Step
    stamped_at_start: bool
    minutes: int = 0  # if it is known
    grouped: bool = False  # made by a group-by, whose period is not kept


def common_rows(a: Rows | None, b: Rows | None) -> Rows | None:
    """The rows on which both values exist."""
    if a is None or b is None or a is b:
        return a or b
    if not (a.known and b.known):
        return b if a.known else a
    first_is_later = (b.first - a.first).sign
    if first_is_later is None:
        first_is_later = _specificity(b.first) > _specificity(a.first)
    stop_is_earlier = a.stop == END or (b.stop != END and (a.stop - b.stop).sign == 1)
    first = b.first if first_is_later == 1 else a.first
    shorter = b if stop_is_earlier else a
    return Rows(first, shorter.stop, True, a.split or b.split, shorter.cut)


def before_a_holdout(a: Rows | None, b: Rows | None, roots: Iterable[Root]) -> Rows | None:
    """Of a whole table and its earlier part, that part, if the rows after it were set aside."""
    if a is None or b is None or a.reach_the_end is b.reach_the_end:
        return None
    part = b if a.reach_the_end else a
    gaps = (start - part.stop for root in roots for start in root.tails)
    is_followed = any(gap.sign in (0, 1) and not gap.weight(LENGTH) for gap in gaps)
    return part if part.known and is_followed else None


def _specificity(position: Linear) -> float:
    return len(position.terms) + 2 * position.has(Role.CLOCK) + (position.nominal > 100)


def spanned_rows(a: Rows | None, b: Rows | None) -> Rows | None:
    """The rows of two pieces put together; the second when they cannot be ordered."""
    if a is None or b is None or a is b:
        return a or b
    if a.moving and a.stop == b.stop and not b.first.has(Role.CLOCK):
        return a  # a window is short only on the first bars
    if a.moving or b.moving or not (a.known and b.known):
        return b if b.moving or not b.known or not b.reach_the_end else a
    first = a.first if a.first.sign == 0 or (b.first - a.first).sign == 1 else b.first
    stop = a.stop if a.stop == END or (a.stop - b.stop).sign == 1 else b.stop
    return Rows(first, stop, True, a.split or b.split)
