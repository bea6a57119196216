"""What the analyzer knows about a value. Facts are immutable; `values` holds them."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.quotes import Interval, Quote, Touch
from pytest_backtest_audit.analysis.domains.records import Record
from pytest_backtest_audit.analysis.domains.role import Event, Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Bar, Grouping, Root, Rows, Series
from pytest_backtest_audit.analysis.domains.time import Reach
from pytest_backtest_audit.analysis.domains.trails import Step


class Facts(Record, frozen=True):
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
