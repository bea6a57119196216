"""Comparisons, and what a condition tells the code that it guards."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import END, THIS_ROW, Role
from pytest_backtest_audit.analysis.domains.merging import (
    blend,
    derived,
    hedged,
    only_marks,
    with_marks,
    without_marks,
)
from pytest_backtest_audit.analysis.domains.quotes import Field, Touch
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.time import Cause, Reach, latest
from pytest_backtest_audit.analysis.ledger import Cost, Decision, Sighting
from pytest_backtest_audit.analysis.operations import dates, timing, vocabulary
from pytest_backtest_audit.analysis.operations.arithmetic import aligned, by_column
from pytest_backtest_audit.analysis.operations.deferring import defer
from pytest_backtest_audit.analysis.operations.prices import intervals
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.run import Loop, Run
from pytest_backtest_audit.analysis.values import (
    HOLE,
    KEYS,
    REST,
    Const,
    Data,
    Deferred,
    Instance,
    Items,
    Mapping,
    Value,
    constant,
    facts_of,
    members_of,
    text_of,
)

if TYPE_CHECKING:
    import libcst as cst

_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_ACCOUNT = (Kind.CASH, Kind.QUANTITY, Kind.COST, Kind.TURNOVER)
_LIVE_STATUS = frozenset({"active", "listed", "trading", "alive", "live", "l", "a"})
_DEAD_STATUS = frozenset({"delisted", "inactive", "dead", "d"})
_LARGEST_TOLERANCE = 1e-3
_TINY = 1e-6
_MEASURED = (Taint.STATISTIC, Taint.LAST_ROW, Taint.FITTED)


def is_definite(value: Value) -> bool:
    return isinstance(value, Const) and not (isinstance(value.value, str) and HOLE in value.value)


def compare(
    run: Run,
    op: str,
    left: Value,
    right: Value,
    nodes: tuple[cst.BaseExpression, cst.BaseExpression] | None = None,
) -> Value:
    if isinstance(left, Deferred) or isinstance(right, Deferred):
        return defer(run, lambda a, b: compare(run, op, a, b), [left, right])
    if isinstance(left, Const) and isinstance(right, Const):
        facts = blend(left.facts, right.facts)
        # A mode's default does not make the other modes dead code.
        mode = any(side.fallback and isinstance(side.value, str) for side in (left, right))
        if is_definite(left) and is_definite(right):
            with suppress(TypeError):
                holds = _TESTS[op](left.value, right.value)
                if not mode:
                    return Const(holds, None, facts)
                facts = facts._replace(
                    trait=Trait.TRUE_BY_DEFAULT if holds else Trait.FALSE_BY_DEFAULT
                )
        return Data(facts._replace(kind=Kind.POSITION))
    for stamps, other, test in ((left, right, op), (right, left, _MIRRORED[op])):
        if isinstance(stamps, Data) and test[0] == ">" and _outlasts_the_test(run, stamps, other):
            return Data(Facts(Kind.POSITION, rows=stamps.facts.rows, trait=Trait.LISTED))
        if isinstance(stamps, Data) and (calendar := _as_dates(stamps.facts, other)) is not None:
            return Data(dates.compare(run, test, calendar, other))
        if isinstance(stamps, Data) and (status := _status(test, stamps.facts, other)) is not None:
            return Data(status)
    result = by_column(left, right, lambda a, b: _test(run, op, a, b, nodes))
    if op in "<>" and constant(right) == 0 and isinstance(left, Data) and not result.facts.rows:
        return Data(result.facts._replace(sign_of=(left.facts, 1 if op == ">" else -1)))
    return result


def _outlasts_the_test(run: Run, column: Data, day: Value) -> bool:
    """A date of delisting or removal, set against today or the backtest's last day."""
    if not isinstance(column.name, str) or not vocabulary.is_departure(column.name):
        return False
    if (typed := dates.literal(day)) is not None:
        starts = [start for start, _ in run.ledger.starts]
        ends = [end for end, _ in run.ledger.ends]
        return bool(starts and ends) and min(starts) < typed[0] >= max(ends)
    when = facts_of(day)
    at_the_end = when.number is not None and when.number.terms == END.terms
    return when.kind is Kind.DATE and when.rows is None and at_the_end


def _as_dates(facts: Facts, other: Value) -> Facts | None:
    if facts.kind is Kind.DATE or (facts.kind is Kind.INDEX and facts.rows is not None):
        their = facts_of(other)
        return (
            None
            if facts.rows is None and their.rows is not None and their.kind is Kind.DATE
            else facts
        )
    if facts.kind is Kind.PLAIN and isinstance(other, Const) and dates.literal(other):
        time = facts.quotes[0].time if facts.quotes else None
        rows = None if facts.is_setting else facts.rows
        return Facts(Kind.DATE, rows=rows, roots=facts.roots, number=time)
    if (
        facts.kind is Kind.PLAIN
        and facts.quotes
        and facts.rows
        and not facts.is_setting
        and isinstance(other, Data)
        and other.facts.kind is Kind.DATE
        and not other.facts.rows
    ):
        return Facts(Kind.DATE, rows=facts.rows, roots=facts.roots)
    return None


def _status(op: str, column: Facts, other: Value) -> Facts | None:
    """A filter on whether an instrument is listed today."""
    wanted = constant(other)
    if op not in ("==", "!=") or wanted is None:
        return None
    if column.trait in (Trait.LISTED, Trait.DELISTED) and isinstance(wanted, int):
        alive = (column.trait is Trait.LISTED) is (bool(wanted) is (op == "=="))
    elif column.raw and vocabulary.is_status(column.raw.symbol.name) and column.rows is not None:
        alive = text_of(other).lower() in (_LIVE_STATUS if op == "==" else _DEAD_STATUS)
    else:
        return None
    return Facts(Kind.POSITION, rows=column.rows, trait=Trait.LISTED) if alive else None


def _test(
    run: Run,
    op: str,
    a: Facts,
    b: Facts,
    nodes: tuple[cst.BaseExpression, cst.BaseExpression] | None,
) -> Facts:
    if (a.is_setting or not a.reach) and (b.is_setting or not b.reach) and not (a.marks or b.marks):
        rows = None if a.is_setting or b.is_setting else a.rows or b.rows
        return Facts(Kind.POSITION, rows=rows, roots=a.roots | b.roots if rows else frozenset())
    if op[0] in "<>" and (a if op[0] == "<" else b).trait is Trait.LIQUIDITY:
        run.sight(Sighting.THIN_MARKET, (run.step("decision: thinly traded names are picked"),))
    if run.timeline is not None:
        _note_thresholds(run, a, b)
    a, b = aligned(run, a, b)
    result = blend(a, b, Kind.POSITION)
    for event in result.events:
        # Gains that are tested before they are compounded are part of an oscillator.
        if isinstance(event, Decision) and not (event.plain_position or event.compounded):
            event.recycled = True
        elif isinstance(event, Cost) and a.kind is b.kind is Kind.PLAIN:
            event.compared = True
    if Kind.PRESENCE in (a.kind, b.kind):
        if _asks_for_any_data(op, a, b) or _asks_for_any_data(_MIRRORED[op], b, a):
            result = without_marks(result, Taint.COMPLETE)
        return result._replace(kind=Kind.PRESENCE)
    if result.marks and result.rows is None:
        result = _judged(run, op, a, b, result)
    if _is_sanity_check(op, a, b) or _is_sanity_check(_MIRRORED[op], b, a):
        kept = without_marks(result, *_MEASURED) if result.rows is None else result
        if any(f.number and not f.number.terms and 0 < f.number.constant <= _TINY for f in (a, b)):
            kept = without_marks(kept, Taint.SCORE)  # no score is good for being next to nothing
        kept = hedged(kept, "the test may only check that the figure is usable", Taint.SCORE)
        kept = kept._replace(reach=tuple([r for r in result.reach if r.tested]))
        unknown_level = any(f.number and f.number.terms and not f.reach for f in (a, b))
        return _touching(run, op, a, b, nodes, kept) if nodes and unknown_level else kept
    if op == "==":
        result = result._replace(touches=a.touches or b.touches)
    if _straddles(a, b) or _straddles(b, a):
        result = timing.two_sided(result)
    if op[0] in "<>" and _is_direction(a, b):
        result = result._replace(trait=Trait.DIRECTION)
    if nodes is not None and op[0] in "<>":
        result = _touching(run, op, a, b, nodes, result)
    return as_signal(run, result)


def _asks_for_any_data(op: str, count: Facts, least: Facts) -> bool:
    """Every instrument that ever traded has a row or two, so this drops none of them."""
    counted = [mark.detail == "count" for mark in count.marked(Taint.COMPLETE)]
    few = least.number is not None and not least.number.terms and least.number.constant <= 2
    return bool(counted) and all(counted) and few


def _note_thresholds(run: Run, *sides: Facts) -> None:
    """A loop's number that a called backtest compares things with is one of its parameters."""
    for side in sides:
        loops = [mark.detail for mark in side.marked(Taint.VARIANT)]
        if any(isinstance(lp, Loop) and lp.calls_before < len(run.calls) for lp in loops):
            selection.as_parameter(side)


def _straddles(later: Facts, earlier: Facts) -> bool:
    """A pattern of the bars on both sides of a row. A label starts from the row itself."""
    before = [(r.time - THIS_ROW).sign == -1 for r in earlier.reach]
    ranges = any(quote.field in (Field.HIGH, Field.LOW) for quote in later.quotes)
    return bool(before) and all(before) and ranges and timing.lead(later) is not None


def _is_direction(a: Facts, b: Facts) -> bool:
    if a.kind is Kind.RETURN and a.earns:
        return not b.reach
    both_prices = len(a.quotes) == len(b.quotes) == 1 and a.quotes[0].exact and b.quotes[0].exact
    return both_prices and bool(intervals(a, b))


def as_signal(run: Run, facts: Facts) -> Facts:
    reach: tuple[Reach, ...] = ()
    for r in facts.reach:
        trail = r.trail or (run.step("origin: the signal reads this bar"),)
        if not r.tested and not r.cause:
            trail = timing.extended(run, trail, "path: it becomes a signal")
        reach = latest(reach, (r._replace(tested=True, trail=trail),))
    return facts._replace(kind=Kind.POSITION, reach=reach)


def _is_sanity_check(op: str, a: Facts, b: Facts) -> bool:
    """Whether there is cash, a usable price or a non-zero divisor: no view on the market."""
    if a.kind in _ACCOUNT or a.kind is Kind.NAME or a is b:  # `x != x` finds NaN
        # Twice a price looks like cash, until it is set against that very price's future.
        same = a.quotes and b.quotes and a.quotes[0].series is b.quotes[0].series
        return not (same and b.kind is Kind.PLAIN and any(reach.cause for reach in b.reach))
    if b.reach or b.marks or b.rows is not None:
        return False
    priced = bool(a.quotes) and a.quotes[0].field is not Field.OTHER
    tiny = b.number is not None and not b.number.terms and 0 <= b.number.constant <= _TINY
    if priced:
        return tiny or (a.rows is None and all(r.cause is not Cause.SHIFT for r in a.reach))
    if not tiny or a.kind in (Kind.POSITION, Kind.FORECAST) or a.rows is not None:
        return False
    if a.quotes or any(mark.detail in ("std", "var") for mark in a.marks[-1:]):
        return op in (">", "<=")
    return op in ("<=", "==", "!=") or (b.number is not None and b.number.constant > 0)


def _judged(run: Run, op: str, a: Facts, b: Facts, result: Facts) -> Facts:
    if op in ("==", "!="):
        if result.reach:
            return result
        return only_marks(result, Taint.CHOICE, Taint.MODEL_MEMORY)._replace(kind=Kind.POSITION)
    selection.note_correction(run, op, a, b)
    selection.note_correction(run, op, b, a)
    if run.loops and run.branching and selection.rivals(a, b):
        return selection.choose(run, result, "origin: the best so far is kept")
    if Kind.PVALUE in (a.kind, b.kind):
        level = (b if a.kind is Kind.PVALUE else a).number
        # A level so low, or one that is worked out, has been divided by the number of tests.
        corrected = bool(level and (level.terms or 0 < level.constant < 0.01))
        run.ledger.corrects_p_values |= corrected
        run.ledger.deflates |= corrected and any(
            mark.about in (Kind.PNL, Kind.CASH) for mark in result.marked(Taint.CHOICE)
        )
        return result._replace(trait=Trait.SIGNIFICANT)
    for test, distance, limit in ((op, a, b.number), (_MIRRORED[op], b, a.number)):
        tiny = limit is not None and bool(limit.terms or 0 < limit.constant <= _LARGEST_TOLERANCE)
        if tiny and distance.trait is Trait.DISTANCE:
            trait = Trait.WITHIN_TOLERANCE if test[0] == "<" else Trait.BEYOND_TOLERANCE
            return result._replace(trait=trait)
    return result


def _touching(
    run: Run,
    op: str,
    a: Facts,
    b: Facts,
    nodes: tuple[cst.BaseExpression, cst.BaseExpression],
    result: Facts,
) -> Facts:
    for price, node, below in ((a, nodes[1], op[0] == "<"), (b, nodes[0], op[0] == ">")):
        if len(price.quotes) != 1 or price.kind is not Kind.PLAIN:
            continue
        quote = price.quotes[0]
        if quote.field is Field.OPEN and quote.signal is None and quote.exact:
            return result._replace(touches=(Touch(quote.field, node, quote.time, run.step("")),))
        if quote.field is (Field.LOW if below else Field.HIGH) and quote.exact:
            step = run.step(f"origin: the bar's {quote.field.value} reaches the order's level")
            return result._replace(touches=(Touch(quote.field, node, quote.time, step),))
    return result


def contains(run: Run, item: Value, container: Value, *, negated: bool) -> Value:
    members: tuple[Value, ...] = ()
    complete = False
    if isinstance(container, Items):
        members, complete = container.contents.items, not container.contents.more
    elif isinstance(container, Mapping):
        members = tuple(Const(key) for key in container.named)
        complete = REST not in container.slots and KEYS not in container.slots
        complete &= not run.repeating and not run.uncalled
    elif isinstance(container, Data):
        if is_definite(item) and constant(item) in container.slots:
            return Const(not negated)
    elif is_definite(container) and is_definite(item) and text_of(item) and text_of(container):
        return Const((text_of(item) in text_of(container)) is not negated)
    if (
        isinstance(item, Const)
        and members
        and any(isinstance(m, Const) and m.value == item.value for m in members)
    ):
        return Const(not negated, None, item.facts)
    if complete and is_definite(item) and all(map(is_definite, members)):
        return Const(negated, None, facts_of(item))
    leading = next(iter(members_of(item)), item)
    if leading is not item and facts_of(leading).period == "year":
        # Pairs of a year and a month.
        item = leading
        members = tuple(next(iter(members_of(member)), member) for member in members)
    facts, held = facts_of(item), facts_of(container)
    listed_rows = held.kind is facts.kind and held.kind in (Kind.INDEX, Kind.DATE) and held.rows
    if listed_rows and held.reach and facts.rows is None and facts.number is not None:
        # Whether a bar is listed is as late as whatever put it on the list.
        result = as_signal(run, derived(timing.at_position(held, facts.number)))
    elif facts.kind is Kind.DATE:
        result = with_marks(dates.among(run, facts, members), *held.marked(Taint.CHOICE))
    else:
        result = blend(facts, held, Kind.POSITION)
        tested = tuple([r for r in result.reach if r.tested and not held.rows])
        result = without_marks(result, *_MEASURED, Taint.SCORE)._replace(reach=tested, rows=None)
    return Data(dates.inverted(result) if negated else result)


def truth(value: Value) -> bool | None:
    if isinstance(value, Const):
        return bool(value.value) if is_definite(value) else None
    if isinstance(value, Data) and value.facts.kind is Kind.DATE and value.facts.number:
        return True if value.facts.number.has(Role.CLOCK) and not value.facts.rows else None
    if isinstance(value, Items) and value.contents.items and not value.contents.more:
        return True
    return None


def condition(value: Value) -> Facts:
    """What is learnt by testing a value."""
    if isinstance(value, Items):
        return value.contents.presence
    if isinstance(value, Mapping):
        return facts_of(value.slots.get(KEYS))
    facts = value.facts if isinstance(value, Instance) else facts_of(value)
    if facts.is_setting:
        return NOTHING
    if facts.kind is not Kind.POSITION and facts.reach:
        flag = bool(facts.quotes) and facts.quotes[0].field is Field.OTHER and facts.rows is None
        flag |= facts.trait is Trait.ANSWER
        reach = [r._replace(tested=True) for r in facts.reach if r.tested or flag]
        return facts._replace(reach=tuple(reach))
    return facts


def guarding(facts: Facts) -> Facts:
    """The part of a condition that the code under it inherits."""
    if not facts.reach and not facts.marks:
        return NOTHING
    facts = dates.without_condition(facts)
    dropped = [Taint.SCORE, Taint.RANKED, Taint.COMPLETE, Taint.VARIANT, Taint.SEED]
    if not facts.reach:
        dropped += _MEASURED
    return Facts(reach=facts.reach, marks=without_marks(facts, *dropped).marks, rows=facts.rows)


def screening(run: Run, mask: Facts) -> Facts:
    """What the items that pass a test on their whole history inherit from it."""
    if mask.rows is not None or not mask.marks:
        return mask
    if mask.trait is Trait.SIGNIFICANT and mask.marked(Taint.VARIANT, Taint.SEED):
        scored = mask.marked(Taint.SCORE)
        if scored and scored[-1].about in (Kind.PNL, Kind.RETURN):
            tried = mask.marked(Taint.VARIANT, Taint.SEED)[-1].trail[0]
            step = run.step("decision: only the significant ones are kept")
            run.sight(Sighting.SIGNIFICANCE_FILTER, (tried, scored[-1].trail[0], step))
    if mask.reach:
        return mask
    chosen = selection.choose(run, mask, "origin: only those that pass this test are kept")
    if mask.trait is Trait.SIGNIFICANT and len(run.loops) > 1:
        run.ledger.screens += [m for m in chosen.marked(Taint.CHOICE) if m.about is Kind.PLAIN]
    return with_marks(without_marks(chosen, Taint.CHOICE), *(
        mark._replace(detail=None) for mark in chosen.marked(Taint.CHOICE)
    ))  # fmt: skip


def negation(value: Value, *, elementwise: bool) -> Value:
    known = truth(value)
    if known is not None and not elementwise:
        return Const(not known, None, facts_of(value))
    if not elementwise or not isinstance(value, Data):
        return Data(dates.inverted(condition(value)))
    return value.map(dates.inverted)


def gap_tests(condition: Facts) -> tuple[Touch, ...]:
    """Tests of the open against an order's level, which either arm may act on."""
    return tuple([touch for touch in condition.touches if touch.side is Field.OPEN])
