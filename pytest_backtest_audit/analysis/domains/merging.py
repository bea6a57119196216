"""Combining facts: `blend` for values computed together, `either` for alternatives."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint, all_marks
from pytest_backtest_audit.analysis.domains.linear import Linear, Role
from pytest_backtest_audit.analysis.domains.quotes import later_quotes
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import before_a_holdout, common_rows, spanned_rows
from pytest_backtest_audit.analysis.domains.time import latest, more_lagged

# Bounds that keep every operation cheap, however long the program.
MOST_ALTERNATIVES = 6
MOST_EVENTS = 12

_T = TypeVar("_T")


def distinct(a: tuple[_T, ...], b: tuple[_T, ...], most: int) -> tuple[_T, ...]:
    if not a or not b or a is b:
        return a or b
    held = set(map(id, a))
    return (*a, *[item for item in b if id(item) not in held])[-most:]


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

    When a setting makes the choice (`optional`), a lag, a later fill or a holdout that one side
    offers is taken to be switched on: accusing the unused side would be a false alarm.
    """
    if a is b:
        return a
    reach = latest(a.reach, b.reach)
    quotes = distinct(a.quotes, b.quotes, MOST_ALTERNATIVES)
    earns = distinct(a.earns, b.earns, MOST_ALTERNATIVES)
    rows = spanned_rows(a.rows, b.rows)
    if optional:
        rows = before_a_holdout(a.rows, b.rows, a.roots & b.roots) or rows
        reach = more_lagged(a.reach, b.reach) or reach
        quotes = later_quotes(a.quotes, b.quotes) or quotes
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
        rows=rows,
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


def unsigned(facts: Facts) -> Facts:
    """Changes in a position, once some are dropped or altered, may no longer cancel."""
    return facts._replace(trait=None) if facts.trait is Trait.TRADED else facts
