"""When a value is known."""

from __future__ import annotations

from enum import IntEnum, auto

from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.records import Label, Record
from pytest_backtest_audit.analysis.domains.rows import Series
from pytest_backtest_audit.analysis.domains.trails import Step, Trail

MOST_REACHES = 6


class Phase(IntEnum):
    """When within its bar a value is known."""

    UNSURE = 0
    OPEN = 1
    DURING = 2
    CLOSE = 3


class Cause(Label):
    """How a value came to be known later than its row."""

    SHIFT = auto()
    WINDOW = auto()
    INDEX = auto()
    REVERSAL = auto()


class Reach(Record, frozen=True):
    """The latest data that a value has read, counted from one anchor."""

    time: Linear
    phase: Phase
    series: frozenset[Series]
    trail: Trail = ()
    cause: Cause | None = None
    tested: bool = False  # it went through a comparison, so it is a signal, not a size
    limit: Linear | None = None  # where the data ended when it was read ahead
    doubt: Step | None = None  # an unknown call on the way
    earlier_doubt: Step | None = None  # one before it read ahead, which cannot have cured that
    via: int = 0  # a bit for each origin and each assignment that it has come through


def _later(a: Reach, b: Reach) -> Reach:
    if a.time.terms == b.time.terms:
        ahead = a.time.constant - b.time.constant
    else:
        ahead = a.time.nominal - b.time.nominal
    if ahead < 0 or (not ahead and _rank(b) > _rank(a)):
        a, b = b, a
    via = a.via if b.doubt and not a.doubt else a.via | b.via
    if ahead or b.series <= a.series:
        return a if via == a.via else a._replace(via=via)
    return a._replace(series=a.series | b.series, via=via)


def _rank(reach: Reach) -> tuple[int, bool, int]:
    return reach.phase, reach.doubt is None, len(reach.trail)


def _same_sort(a: Reach, b: Reach) -> bool:
    return a.tested is b.tested and (a.cause is b.cause or Cause.WINDOW not in (a.cause, b.cause))


def latest(a: tuple[Reach, ...], b: tuple[Reach, ...]) -> tuple[Reach, ...]:
    """The latest reach from each anchor, signals and two-sided windows apart from other reads."""
    if not a or not b or a is b:
        return a or b
    merged = list(a)
    for reach in b:
        time = reach.time
        for i, other in enumerate(merged):
            if other is reach:
                break
            same_anchor = other.time.terms == time.terms or other.time.anchor is time.anchor
            if same_anchor and _same_sort(other, reach):
                merged[i] = _later(other, reach)
                break
        else:
            merged.append(reach)
    return tuple(merged[-MOST_REACHES:])


def more_lagged(a: tuple[Reach, ...], b: tuple[Reach, ...]) -> tuple[Reach, ...]:
    if not a or not b:
        return ()
    last_a, last_b = (max(side, key=lambda reach: reach.time.nominal) for side in (a, b))
    if last_a.series != last_b.series or last_a.cause is not last_b.cause:
        return ()
    sign = (last_a.time - last_b.time).sign
    return b if sign == 1 else a if sign == -1 else ()
