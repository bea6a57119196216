"""Combining facts: `blend` for values computed together, `either` for alternatives."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from pytest_backtest_audit.analysis.facts import (
    NOTHING,
    Cause,
    Facts,
    Kind,
    Mark,
    Quote,
    Reach,
    Rows,
    Taint,
    Trait,
)
from pytest_backtest_audit.analysis.linear import END, Linear, Role

# Bounds that keep every operation cheap, however long the program.
MOST_REACHES = 6
MOST_MARKS = 14
MOST_ALTERNATIVES = 6
MOST_EVENTS = 12

_T = TypeVar("_T")
_COMMON_TAINTS = (Taint.VARIANT, Taint.STATISTIC, Taint.LAST_ROW, Taint.SCORE)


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


def distinct(a: tuple[_T, ...], b: tuple[_T, ...], most: int) -> tuple[_T, ...]:
    if not a or not b or a is b:
        return a or b
    held = set(map(id, a))
    return (*a, *[item for item in b if id(item) not in held])[-most:]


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


def blend(a: Facts, b: Facts, kind: Kind = Kind.PLAIN) -> Facts:
    """The facts of something computed from both."""
    timeline = a if a.rows is not None else b
    # The commonest operation of all, and one side is nearly always empty.
    return Facts(
        kind,
        latest(a.reach, b.reach) if b.reach else a.reach,
        all_marks(a.marks, b.marks) if b.marks else a.marks,
        common_rows(a.rows, b.rows) if b.rows else a.rows,
        a.roots if b.roots <= a.roots else a.roots | b.roots,
        distinct(a.events, b.events, MOST_EVENTS) if b.events else a.events,
        bar=timeline.bar if timeline.rows else a.bar or b.bar,
        grouping=a.grouping or b.grouping,
        backwards=timeline.backwards,
        filled=timeline.filled and (b.filled or b.rows is None),
    )


def blend_all(parts: Iterable[Facts]) -> Facts:
    total = NOTHING
    for part in parts:
        total = part if total is NOTHING else total if part is NOTHING else blend(total, part)
    return total


def derived(facts: Facts, kind: Kind = Kind.PLAIN) -> Facts:
    """Something computed from a value, row by row, that is no longer that price or number."""
    return blend(facts, NOTHING, kind)


def informed(facts: Facts, by: Facts) -> Facts:
    """The same value, now also depending on `by`."""
    if not by.reach and not by.marks:
        return facts
    reach, marks = latest(facts.reach, by.reach), all_marks(facts.marks, by.marks)
    return facts._replace(reach=reach, marks=marks)


def with_marks(facts: Facts, *marks: Mark) -> Facts:
    return facts._replace(marks=all_marks(facts.marks, marks)) if marks else facts


def hedged(facts: Facts, why: str, *taints: Taint) -> Facts:
    """The same value, whose hindsight of these sorts is worth only a warning."""
    marks = [m._replace(hedge=why) if m.taint in taints else m for m in facts.marks]
    return facts._replace(marks=tuple(marks)) if marks else facts


def only_marks(facts: Facts, *taints: Taint) -> Facts:
    marks = facts.marked(*taints) if facts.marks else None
    return Facts(marks=tuple(marks)) if marks else NOTHING


def without_marks(facts: Facts, *taints: Taint) -> Facts:
    if not facts.marks:
        return facts
    return facts._replace(marks=tuple([m for m in facts.marks if m.taint not in taints]))


def either(a: Facts, b: Facts, *, optional: bool = False) -> Facts:
    """The facts of a value that is one or the other.

    When a setting makes the choice (`optional`), a lag or a later fill that one side offers is
    taken to be switched on: accusing the unused side would be a false alarm.
    """
    if a is b:
        return a
    reach = latest(a.reach, b.reach)
    quotes = distinct(a.quotes, b.quotes, MOST_ALTERNATIVES)
    earns = distinct(a.earns, b.earns, MOST_ALTERNATIVES)
    if optional:
        reach = _more_lagged(a.reach, b.reach) or reach
        quotes = _later_quotes(a.quotes, b.quotes) or quotes
        if a.earns and b.earns and (a.earns[0].start.time - b.earns[0].start.time).sign in (1, -1):
            earns = max(a.earns, b.earns, key=lambda side: side[0].start.time.nominal)
    main = unsigned(b if _weight(b) >= _weight(a) else a)
    number = a.number
    if number != b.number:
        undefined = (number is None and a.kind is Kind.PLAIN and not a.reach) or b is NOTHING
        number = (a.number or b.number) if undefined else _either_number(a, b)
    return main._replace(
        reach=reach,
        marks=all_marks(a.marks, b.marks),
        rows=spanned_rows(a.rows, b.rows),
        roots=a.roots | b.roots,
        events=distinct(a.events, b.events, MOST_EVENTS),
        quotes=quotes,
        earns=earns,
        number=number,
        selects=a.selects if a.selects == b.selects else None,
        bar=main.bar or a.bar or b.bar,
        grouping=a.grouping or b.grouping,
        touches=distinct(a.touches, b.touches, MOST_ALTERNATIVES),
    )


_KIND_WEIGHTS = {Kind.PLAIN: 0, Kind.INDEX: 1, Kind.POSITION: 1, Kind.PNL: 3, Kind.CASH: 3}


def _weight(facts: Facts) -> tuple[int, bool]:
    return _KIND_WEIGHTS.get(facts.kind, 2), facts.rows is not None


def _either_number(a: Facts, b: Facts) -> Linear | None:
    if a.number is None or b.number is None:
        return None
    if a.kind is Kind.DATE and b.kind is Kind.DATE and a.rows is not None:
        return max(a.number, b.number, key=lambda number: number.nominal)
    if a.number.has(Role.CLOCK) is not b.number.has(Role.CLOCK) and Kind.INDEX in (a.kind, b.kind):
        # A position that wraps round or is clamped at an edge is the moving one nearly always.
        return a.number if a.number.has(Role.CLOCK) else b.number
    positional = a.number.has(Role.CLOCK) or b.number.has(Role.CLOCK)
    positive = a.number.sign in (0, 1) and b.number.sign in (0, 1)
    return Linear.fresh("k", Role.SIZE if positive and not positional else Role.UNKNOWN)


def _more_lagged(a: tuple[Reach, ...], b: tuple[Reach, ...]) -> tuple[Reach, ...]:
    if not a or not b:
        return ()
    last_a, last_b = (max(side, key=lambda reach: reach.time.nominal) for side in (a, b))
    if last_a.series != last_b.series or last_a.cause is not last_b.cause:
        return ()
    sign = (last_a.time - last_b.time).sign
    return b if sign == 1 else a if sign == -1 else ()


def _later_quotes(a: tuple[Quote, ...], b: tuple[Quote, ...]) -> tuple[Quote, ...]:
    if len(a) != 1 or len(b) != 1 or a[0].touch or b[0].touch:
        return ()
    sign = (a[0].time - b[0].time).sign
    if sign == 0 and a[0].field is not b[0].field:
        return (a[0]._replace(phase=a[0].phase.UNSURE, exact=False),)
    return a if sign == 1 else b if sign == -1 else ()


def unsigned(facts: Facts) -> Facts:
    """Changes in a position, once some are dropped or altered, may no longer cancel."""
    return facts._replace(trait=None) if facts.trait is Trait.TRADED else facts
