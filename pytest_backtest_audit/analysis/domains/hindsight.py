"""What a value has learnt that no lag cures."""

from __future__ import annotations

from enum import auto

from pytest_backtest_audit.analysis.domains.records import Label, Record
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Root, Rows
from pytest_backtest_audit.analysis.domains.trails import Step, Trail

MOST_MARKS = 14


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


class Mark(Record, frozen=True):
    taint: Taint
    trail: Trail
    rows: Rows = ALL_ROWS
    roots: frozenset[Root] = frozenset()
    about: Kind = Kind.PLAIN  # what was measured
    doubt: Step | None = None
    detail: object = None
    hedge: str = ""  # why it may do no harm, which makes a finding a warning


_COMMON_TAINTS = (Taint.VARIANT, Taint.STATISTIC, Taint.LAST_ROW, Taint.SCORE)


def all_marks(a: tuple[Mark, ...], b: tuple[Mark, ...]) -> tuple[Mark, ...]:
    if not a or not b or a is b:
        return a or b
    merged = list(a)
    for mark in b:
        node = mark.trail[0].node
        for other in a:
            if other is mark or (
                other.trail[0].node is node
                and other.taint is mark.taint
                and other.rows.same_as(mark.rows)
                and other.roots == mark.roots
                and (mark.hedge or not other.hedge)
            ):
                break
        else:
            merged.append(mark)
    if len(merged) > MOST_MARKS:
        merged.sort(key=_worth)
    return tuple(merged[-MOST_MARKS:])


def _worth(mark: Mark) -> bool:
    tried = mark.taint is Taint.VARIANT and (mark.detail is None or isinstance(mark.detail, tuple))
    return tried or mark.taint not in _COMMON_TAINTS
