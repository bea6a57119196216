"""Literal dates, and conditions on the calendar."""

from __future__ import annotations

import calendar
import datetime
import re

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import (
    DAY,
    END,
    EPOCH,
    ROW,
    THIS_ROW,
    TICK,
    ZERO,
    Linear,
)
from pytest_backtest_audit.analysis.domains.merging import (
    MOST_ALTERNATIVES,
    blend,
    distinct,
    with_marks,
    without_marks,
)
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Rows, common_rows
from pytest_backtest_audit.analysis.domains.trails import Step
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Const, Value, facts_of

_ISO = re.compile(r"((?:19|20)\d\d)(?:[-/.]?(\d\d?)(?:[-/.]?(\d\d?))?)?(?:[ T][\d:.+Z-]*)?")
_AMERICAN = re.compile(r"(\d\d?)/(\d\d?)/((?:19|20)\d\d)")
# So few days surround a holiday or a scheduled event, which is known in advance.
_AN_EVENT = 7
_NOON = 12


def literal(value: Value | None, *, years: bool = False) -> tuple[datetime.date, str] | None:
    """The first day of a literal date, and "year" or "month" if it names a whole one."""
    held = value.value if isinstance(value, Const) else None
    if isinstance(held, datetime.date):
        return datetime.date(held.year, held.month, held.day), ""
    if isinstance(held, int) and (years or held > 19_000_000):
        held = str(held)
    if not isinstance(held, str) or not 4 <= len(held) <= 35:
        return None
    if found := _ISO.fullmatch(held):
        year, month, day = found.groups()
    elif found := _AMERICAN.fullmatch(held):
        month, day, year = found.groups()
    else:
        return None
    try:
        first = datetime.date(int(year), int(month or 1), int(day or 1))
    except ValueError:
        return None
    return first, "" if day else "month" if month else "year"


def days(count: Linear) -> Linear:
    return count if count.terms else Linear.of(DAY) * count.constant


def position(date: datetime.date) -> Linear:
    return Linear.of(EPOCH) + days(Linear(date.toordinal()))


def span(value: Value | None, *, years: bool = False) -> tuple[Linear, Linear] | None:
    """The first row of a date and the row after its last."""
    if (found := literal(value, years=years)) is not None:
        first = position(found[0])
        return first, first + days(Linear(_length(*found)))
    facts = facts_of(value)
    if facts.number is None:
        return None
    return facts.number, facts.number + (Linear.of(TICK) if is_period(facts) else 1)


def _length(first: datetime.date, period: str) -> int:
    if period == "month":
        return calendar.monthrange(first.year, first.month)[1]
    return 365 + calendar.isleap(first.year) if period else 1


def is_period(facts: Facts) -> bool:
    return facts.kind is Kind.DATE and facts.period in ("year", "quarter", "month", "week")


def facts_with_date(value: Value) -> Facts:
    if isinstance(value, Const):
        if isinstance(value.value, datetime.timedelta):
            return value.facts._replace(number=duration(value.value))
        if isinstance(value.value, datetime.date):
            return value.facts._replace(kind=Kind.DATE, number=position(value.value))
    return facts_of(value)


def duration(length: datetime.timedelta) -> Linear:
    if length.seconds or length.microseconds:
        # The bar length is unknown, so part of a day may be any number of rows, or none.
        return Linear.fresh("hours", EPOCH.role)
    return days(Linear(length.days))


def note_bound(run: Run, value: Value | None, *, start: bool, years: bool = False) -> None:
    if (found := literal(value, years=years)) is not None and isinstance(value, Const):
        edge = "starts" if start else "ends"
        where = value.step or run.step("")
        step = where._replace(label=f"path: the backtest {edge} on {found[0]}")
        (run.ledger.starts if start else run.ledger.ends).append((found[0], step))


def dated(run: Run, value: Value | None, label: str, detail: str) -> Mark:
    """A condition that holds on dates which someone typed in."""
    here = run.step(label)
    typed = value.step if isinstance(value, Const) else None
    trail: tuple[Step, ...] = (here,)
    if typed is not None:
        trail = (typed._replace(label="origin: these dates are typed in"), here)
    return Mark(Taint.DATED_SETTING, trail, detail=detail)


def may_be_morning(time: Value | None) -> bool:
    """An hour, a `datetime.time` or a text such as "09:45", unless it is noon or later."""
    hour = re.match(r"\d\d?\b", str(time.value)) if isinstance(time, Const) else None
    return hour is None or int(hour[0]) < _NOON


def compare(run: Run, op: str, stamps: Facts, other: Value) -> Facts:
    """`stamps op other`, where the left is a date or a column of dates."""
    bounds = span(other, years=stamps.period == "year")
    typed = literal(other, years=stamps.period == "year")
    their = facts_of(other)
    result = Facts(Kind.POSITION, rows=stamps.rows, roots=stamps.roots)
    if stamps.rows is None and op[0] in "<>":
        result = with_marks(result, *stamps.marked(Taint.LAST_ROW), *their.marked(Taint.LAST_ROW))
    if stamps.period == "cycle":
        selection.as_parameter(their)
        # In a loop over days, the bars before some hour are a part of that day alone.
        if run.loops and op[0] in "<>":
            return result._replace(trait=Trait.OTHER_ROWS)
        early = stamps.trait is Trait.TIME_OF_DAY and op[0] in "<=" and may_be_morning(other)
        return result._replace(trait=Trait.SOME_HOURS) if early else result
    if their.rows is not None and not their.is_setting:
        some = None if op in ("==", "!=") else Trait.OTHER_ROWS
        return result._replace(rows=common_rows(stamps.rows, their.rows), trait=some)
    if typed is not None:
        if op in (">", ">=", "<", "<="):
            note_bound(run, other, start=op[0] == ">", years=True)
        detail = {">": "after", "<": "before", "=": "during", "!": "outside"}[op[0]]
        if op[0] in "<>" or typed[1] or stamps.period in ("year", "month", "quarter"):
            result = with_marks(result, dated(run, other, "path: a test of the date", detail))
    if stamps.rows is None:
        return result
    if bounds is None or stamps.number is None:
        return result._replace(trait=Trait.OTHER_ROWS)
    offset = stamps.number - THIS_ROW if stamps.number.weight(ROW) else ZERO
    first, stop = bounds[0] - offset, bounds[1] - offset
    selects = {
        ">": Rows(stop, END),
        ">=": Rows(first, END),
        "<": Rows(ZERO, first),
        "<=": Rows(ZERO, stop),
        "==": Rows(first, stop),
    }.get(op)
    exact_date = op == "==" and not stamps.period and not (typed and typed[1])
    trait = Trait.INSTANT if exact_date else None
    return result._replace(selects=selects, trait=trait, bar=their.bar)


def among(run: Run, stamps: Facts, members: tuple[Value, ...]) -> Facts:
    """`stamps in members`."""
    result = Facts(Kind.POSITION, rows=stamps.rows, roots=stamps.roots)
    typed = [literal(member, years=stamps.period == "year") for member in members]
    # Single days are holidays or scheduled events, which are known in advance.
    if (
        typed
        and all(typed)
        and (stamps.period in ("year", "month") or all(t and t[1] for t in typed))
    ):
        return with_marks(result, dated(run, members[0], "path: a test of the date", "during"))
    return result


def condition_on(facts: Facts) -> Mark | None:
    """The typed dates that a condition tests, before anything is done about them."""
    for mark in facts.marks:
        if mark.detail and mark.taint is Taint.DATED_SETTING:
            return mark
    return None


def without_condition(facts: Facts) -> Facts:
    if not facts.marks or condition_on(facts) is None:
        return facts
    marks = [m for m in facts.marks if not (m.taint is Taint.DATED_SETTING and m.detail)]
    return facts._replace(marks=tuple(marks))


def acted_on(run: Run, mark: Mark, taint: Taint, label: str) -> Mark:
    return Mark(taint, (*mark.trail, run.step(label)), ALL_ROWS)


def deciding(run: Run, condition: Facts, inherited: Facts) -> Facts:
    """What a value inherits when the condition chooses between two candidates for it."""
    typed = condition_on(condition) if condition.rows is None and condition.marks else None
    return inherited if typed is None else with_marks(inherited, typed)


_OPPOSITE = {
    "after": "before",
    "before": "after",
    "during": "outside",
    "outside": "during",
}
_OPPOSITE_TRAIT: dict[Trait | None, Trait] = {
    Trait.TRUE_BY_DEFAULT: Trait.FALSE_BY_DEFAULT,
    Trait.FALSE_BY_DEFAULT: Trait.TRUE_BY_DEFAULT,
    Trait.LISTED: Trait.DELISTED,
    Trait.DELISTED: Trait.LISTED,
    Trait.OTHER_ROWS: Trait.OTHER_ROWS,
    Trait.MISSING: Trait.PRESENT,
    Trait.PRESENT: Trait.MISSING,
    Trait.WITHIN_TOLERANCE: Trait.BEYOND_TOLERANCE,
    Trait.BEYOND_TOLERANCE: Trait.WITHIN_TOLERANCE,
}
_TOLERANCE_TESTS = (Trait.WITHIN_TOLERANCE, Trait.BEYOND_TOLERANCE)


def inverted(facts: Facts) -> Facts:
    result = blend(facts, facts, facts.kind if facts.kind is Kind.PRESENCE else Kind.POSITION)
    if (mark := condition_on(facts)) is not None:
        opposite = mark._replace(detail=_OPPOSITE[str(mark.detail)])
        result = with_marks(without_condition(result), opposite)
    selects = facts.selects
    if selects is not None:
        if selects.first == ZERO:
            return result._replace(selects=Rows(selects.stop, END))
        if selects.stop == END:
            return result._replace(selects=Rows(ZERO, selects.first))
        return result._replace(trait=Trait.OTHER_ROWS)
    return result._replace(trait=_OPPOSITE_TRAIT.get(facts.trait))


def both(run: Run, op: str, a: Facts, b: Facts) -> Facts:
    """Two conditions joined by `&` or `|`."""
    kind = Kind.PRESENCE if a.kind is Kind.PRESENCE is b.kind else Kind.POSITION
    result = blend(a, b, kind)
    for test, other in ((a, b), (b, a)):
        if test.trait in _TOLERANCE_TESTS and (
            other.trait is test.trait or not other.marked(Taint.SCORE)
        ):
            result = result._replace(trait=test.trait)
    if Trait.SIGNIFICANT in (a.trait, b.trait):
        result = result._replace(trait=Trait.SIGNIFICANT)
    if a.touches or b.touches:
        result = result._replace(touches=distinct(a.touches, b.touches, MOST_ALTERNATIVES))
    if op == "&" and (a.selects or b.selects):
        trait = Trait.INSTANT if Trait.INSTANT in (a.trait, b.trait) else a.trait or b.trait
        result = result._replace(selects=common_rows(a.selects, b.selects), trait=trait)
    elif op == "&" and (kept := {a.trait, b.trait} & {Trait.LISTED, Trait.DIRECTION}):
        result = result._replace(trait=Trait.LISTED if Trait.LISTED in kept else Trait.DIRECTION)
    elif op == "&" and Trait.SOME_HOURS in (a.trait, b.trait):
        result = result._replace(trait=Trait.SOME_HOURS)
    elif a.trait is Trait.LISTED is b.trait:
        result = result._replace(trait=Trait.LISTED)
    elif Trait.OTHER_ROWS in (a.trait, b.trait) and not result.reach:
        result = result._replace(trait=Trait.OTHER_ROWS)
    elif op == "|" and (a.selects or b.selects):
        # "Still listed, or delisted after today" is a point-in-time universe.
        result = without_marks(result, Taint.ROSTER)._replace(trait=Trait.OTHER_ROWS)
    if not result.marks:
        return result
    mine, theirs = condition_on(a), condition_on(b)
    if mine is None or theirs is None:
        return result
    window = result.selects and result.selects.stop - result.selects.first
    if window and window.terms == ((DAY, window.nominal),) and 0 < window.nominal <= _AN_EVENT:
        return without_condition(result)
    details = {mine.detail, theirs.detail}
    if details == {"after", "before"}:
        detail = "during" if op == "&" else "outside"
    else:
        detail = "outside" if "outside" in details and op == "&" else str(mine.detail)
    return with_marks(without_condition(result), mine._replace(detail=detail))
