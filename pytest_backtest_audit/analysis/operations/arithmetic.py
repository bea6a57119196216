"""Arithmetic on values: constants are folded, and series are put on one time axis."""

from __future__ import annotations

import datetime
import math
import operator
from collections.abc import Callable
from typing import Any

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import LENGTH, ROW, THIS_ROW, TICK, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import (
    blend,
    blend_all,
    derived,
    informed,
    only_marks,
    unsigned,
    without_marks,
)
from pytest_backtest_audit.analysis.domains.quotes import Field, Interval, Quote
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import oldest
from pytest_backtest_audit.analysis.domains.time import Phase
from pytest_backtest_audit.analysis.operations import dates, paths, text, timing
from pytest_backtest_audit.analysis.operations.coarse_bars import spread
from pytest_backtest_audit.analysis.operations.deferring import defer
from pytest_backtest_audit.analysis.operations.prices import GAINS, SIZED, intervals, negated
from pytest_backtest_audit.analysis.operations.sums import sum_of
from pytest_backtest_audit.analysis.recognise import costs, selection, trades
from pytest_backtest_audit.analysis.recognise.products import product_of, ratio_of
from pytest_backtest_audit.analysis.recognise.validation import validate
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    REST,
    Const,
    Data,
    Deferred,
    External,
    Items,
    Mapping,
    Value,
    constant,
    facts_of,
    text_of,
)

_FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
}


def binary(run: Run, op: str, left: Value, right: Value) -> Value:
    if isinstance(left, Deferred) or isinstance(right, Deferred):
        return defer(run, lambda a, b: binary(run, op, a, b), [left, right])
    if op in "+%" and any(isinstance(constant(side), str) for side in (left, right)):
        return text.joined([left, right])
    if isinstance(left, Const) and isinstance(right, Const):
        if (folded := _fold(run, op, left, right)) is not None:
            return folded
    elif (not isinstance(left, (Data, Const)) or not isinstance(right, (Data, Const))) and (
        joined := _containers(op, left, right)
    ) is not None:
        return joined
    result = by_column(left, right, lambda a, b: _combine(run, op, a, b, left, right))
    is_path = op == "/" and (paths.held(left) or text_of(right))
    return paths.joined(result, (left, right)) if is_path else result


def by_column(left: Value, right: Value, combine: Callable[[Facts, Facts], Facts]) -> Data:
    """Apply an operation to two values, keeping a table's columns apart."""
    mine = left.slots if isinstance(left, Data) else None
    theirs = right.slots if isinstance(right, Data) else None
    a = mine[REST] if mine else dates.facts_with_date(left)
    b = theirs[REST] if theirs else dates.facts_with_date(right)
    if (not mine or len(mine) == 1) and (not theirs or len(theirs) == 1):
        return Data(combine(a, b))
    mine, theirs = mine or {}, theirs or {}
    names = [name for name in {**mine, **theirs} if name is not REST]
    if not a.reach and len(mine) > 1 and len(theirs) <= 1 and b.kind in GAINS:
        return Data(combine(facts_of(left), b))
    if not b.reach and len(theirs) > 1 and len(mine) <= 1 and a.kind in GAINS:
        return Data(combine(a, facts_of(right)))
    columns = {name: combine(mine.get(name, a), theirs.get(name, b)) for name in names}
    hollow = (len(mine) > 1 and not a.reach) or (len(theirs) > 1 and not b.reach)
    return Data(Facts(rows=blend(a, b).rows) if hollow else combine(a, b), columns)


def _fold(run: Run, op: str, left: Const, right: Const) -> Const | None:
    a, b = left.value, right.value
    try:
        if op == "**":
            result = float(a) ** b
        elif op not in _FOLDS or (op in "*%" and str in (type(a), type(b))):
            return None
        else:
            result = _FOLDS[op](a, b)
    except (TypeError, ValueError, ArithmeticError):
        return None
    if isinstance(result, (int, float)) and math.inf > abs(result) > 1e18:
        return None
    facts = left.facts if right.facts is NOTHING else blend(left.facts, right.facts)
    if op == "**":
        # A rate that is compounded is interest, not a fee.
        facts = Facts(marks=facts.marks)
    elif op in "+-" and a == 1 and costs.is_rate(right):
        facts = facts._replace(kind=Kind.COST, events=(costs.new_cost(run, right),))
    named = left if left.step and (a == 0 or not right.step or b != 0) else right
    if result == 0 and a != 0 and b != 0:
        return Const(result, None, facts)
    return Const(result, named.step, facts, left.fallback or right.fallback)


def _containers(op: str, left: Value, right: Value) -> Value | None:
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return Mapping({**left.slots, **right.slots})
    if isinstance(left, Items) and isinstance(right, Items):
        a, b = left.contents, right.contents
        presence = blend(a.presence, b.presence)
        if op in "+|":
            return Items((*a.items, *b.items)[-200:], a.more or b.more, presence)
        if op == "-" and all(isinstance(item, Const) for item in a.items + b.items):
            dropped = [item.value for item in b.items if isinstance(item, Const)]
            kept = [i for i in a.items if isinstance(i, Const) and i.value not in dropped]
            return Items(kept if not b.more else [], a.more or b.more, presence)
        return Items(a.items, True, informed(presence, only_marks(facts_of(right), Taint.ROSTER)))
    for items, other in ((left, right), (right, left)):
        if isinstance(items, Items) and op == "*" and facts_of(other).rows is None:
            return Items(items.contents.items, True, items.contents.presence)
    return None


def settled(facts: Facts) -> Facts:
    """A setting, without the time axis that any unknown value is given to begin with."""
    return Facts(marks=facts.marks, number=facts.number)


def aligned(run: Run, a: Facts, b: Facts) -> tuple[Facts, Facts]:
    """Two operands on one time axis."""
    if a.raw is not None or b.raw is not None:
        a_setting, b_setting = a.is_setting, b.is_setting
        if _is_offset(a, b) or _is_offset(b, a):
            return (settled(a), b) if a.raw else (a, settled(b))
        if a_setting and not b_setting and (b.reach or b.kind is not Kind.PLAIN):
            a = settled(a)
        elif b_setting and not a_setting and (a.reach or a.kind is not Kind.PLAIN):
            b = settled(b)
    if a.marks and b.reach and not a.reach:
        a = selection.as_parameter(a)
    if b.marks and a.reach and not b.reach:
        b = selection.as_parameter(b)
    if a.rows and b.rows and a.bar is not b.bar and a.roots & b.roots:
        a, b = spread(run, a, b), spread(run, b, a)
    if a.rows and b.rows and a.rows.first != b.rows.first:
        offset = b.rows.first - a.rows.first
        same_length = (b.rows.stop - a.rows.stop - offset).sign == 0
        if same_length and offset.sign in (1, -1) and not offset.weight(LENGTH):
            # Equally long slices that start apart are paired by position, not by date.
            return a, _paired(b, offset)._replace(rows=a.rows)
    return a, b


def _is_offset(value: Facts, position: Facts) -> bool:
    """An input that is combined with a row's position is a setting, wherever it was loaded."""
    if value.raw is None or value.raw.root.timed or value.raw.used or position.rows is not None:
        return False
    counted = position.number is not None and position.number.has(Role.LENGTH)
    return not position.reach and (position.kind is Kind.INDEX or counted)


def _paired(facts: Facts, offset: Linear) -> Facts:
    if facts.rows is not None and facts.rows.moving:
        return timing.retimed(facts, lambda time: time)._replace(quotes=(), earns=())
    return timing.retimed(facts, lambda time: time.substitute(ROW, THIS_ROW + offset))


def _combine(run: Run, op: str, a: Facts, b: Facts, left: Value, right: Value) -> Facts:
    if a.is_setting and b.is_setting:
        return a._replace(number=_number(run, op, a, b), marks=a.marks + b.marks, quotes=())
    a, b = aligned(run, a, b)
    if a.marks:
        selection.note_correction(run, op, a, b)
    if b.marks:
        selection.note_correction(run, op, b, a)
    if op in "&|^":
        return dates.both(run, op, a, b)
    if "cycle" in (a.period, b.period) and not (a.reach or b.reach):
        return blend(a, b, Kind.DATE)._replace(period="cycle")
    if dates.is_period(a) and b.kind is Kind.PLAIN and b.number is not None and op in "+-":
        b = b._replace(number=Linear.of(TICK) * (b.number.constant or 1))
    number = _number(run, op, a, b)
    if (
        (Kind.DATE in (a.kind, b.kind) or Kind.INDEX in (a.kind, b.kind))
        and number is not None
        and op in ("+", "-", "*", "//", "/")
    ):
        return _position(op, a, b, number)
    if op in ("*", "@"):
        for model, features in ((a, b), (b, a)):
            if (
                model.marks
                and not model.reach
                and features.reach
                and features.kind is not Kind.POSITION
            ):
                for fitted in model.marked(Taint.FITTED):
                    validate(run, fitted, features)
        result = product_of(run, a, b, right) or product_of(run, b, a, left)
    elif op in ("/", "//"):
        result = ratio_of(run, a, b, right)
    elif op in "+-":
        result = sum_of(run, op, a, b)
    else:
        result = None
    if result is None:
        result = blend(a, b, _dominant(a.kind, b.kind))
    if number is not None and not result.earns:
        raw = a.raw if a.is_setting else b.raw if b.is_setting else None
        return result._replace(number=number, raw=raw)
    return result


def _dominant(a: Kind, b: Kind) -> Kind:
    for kind in (Kind.PVALUE, Kind.SCORE, Kind.PNL, Kind.CASH, Kind.COST, Kind.QUANTITY):
        if kind is a or kind is b:
            return kind
    if Kind.TURNOVER in (a, b):
        return Kind.TURNOVER
    if Kind.POSITION in (a, b) and a not in GAINS and b not in GAINS:
        return Kind.POSITION
    if Kind.PRESENCE in (a, b):
        return Kind.PRESENCE
    return Kind.FORECAST if Kind.FORECAST in (a, b) else Kind.PLAIN


def _position(op: str, a: Facts, b: Facts, number: Linear) -> Facts:
    main = a if a.kind in (Kind.DATE, Kind.INDEX) else b
    kind = Kind.PLAIN if op == "-" and a.kind is Kind.DATE is b.kind else main.kind
    moved = blend(a, b, kind)._replace(number=number, period=main.period, sparse=main.sparse)
    if main.trait is Trait.LOCATED:
        return moved._replace(trait=main.trait)
    if kind is Kind.DATE and op == "+":
        # A date that is pushed later is how a publication lag or a bar's close is written.
        bar = main.bar and main.bar._replace(stamped_at_start=False)
        return without_marks(moved._replace(bar=bar), Taint.UNPUBLISHED)
    return moved


def _number(run: Run, op: str, a: Facts, b: Facts) -> Linear | None:
    x, y = a.number, b.number
    if x is None or y is None:
        return None
    if op in "+-":
        return x + y if op == "+" else x - y
    if max(abs(x.constant), abs(y.constant)) > 1e15:
        return None
    if op == "*" and not (x.terms and y.terms):
        return y * x.constant if y.terms else x * y.constant
    if op in ("/", "//") and not y.terms and y.constant:
        return x * (1 / y.constant) if x.terms else Linear(x.constant // y.constant)
    if op not in ("*", "/", "//"):
        return None
    if (x, y, op) not in run.products:
        role = Role.CLOCK if x.has(Role.CLOCK) or y.has(Role.CLOCK) else Role.SIZE
        run.products[x, y, op] = Linear.fresh("k", role)
    return run.products[x, y, op]


def negate(value: Value) -> Value:
    if isinstance(value, Const) and isinstance(value.value, (int, float, datetime.timedelta)):
        return Const(-value.value, value.step, value.facts, value.fallback)
    if isinstance(value, External):
        return Data(negated(facts_of(value)))
    return value.map(negated) if isinstance(value, Data) else value


def change(run: Run, facts: Facts, bars: Linear, *, relative: bool) -> Facts:
    """`diff` or `pct_change`."""
    earlier = timing.shift(run, facts, bars)
    if facts.kind in (Kind.PNL, Kind.CASH):
        trades.report(run, facts, compounding=facts.kind is Kind.CASH)
        return blend(facts, earlier, Kind.PNL)
    spans = intervals(facts, earlier)
    if spans:
        return blend(facts, earlier, Kind.RETURN)._replace(earns=spans)
    if facts.kind in SIZED or facts.kind is Kind.DATE:
        moved = blend(facts, earlier, Kind.POSITION if facts.reach else Kind.PLAIN)
        return (
            moved._replace(trait=Trait.TRADED)
            if moved.kind is facts.kind is Kind.POSITION
            else moved
        )
    result = blend(facts, earlier)
    if facts.rows is None or not facts.reach or facts.kind is not Kind.PLAIN:
        return result
    # The change in a spread or an index is a return too, though it is no quoted price.
    reach = max(facts.reach, key=lambda r: (r.time.weight(ROW), r.time.nominal))
    if reach.cause or not reach.time.weight(ROW):
        return result
    end = Quote(reach.time, Phase.UNSURE, Field.OTHER, oldest(reach.series), relative)
    start = end._replace(time=end.time - bars)
    interval = Interval(start, end) if bars.sign != -1 else Interval(end, start)
    return result._replace(kind=Kind.RETURN, earns=(interval,))


def absolute(facts: Facts) -> Facts:
    if facts.kind is Kind.COST and facts.trait is Trait.TRADED:
        costs.unsign(facts)
    facts = unsigned(facts)
    if facts.kind in (Kind.POSITION, Kind.QUANTITY):
        return derived(facts, Kind.TURNOVER)
    if facts.kind is Kind.CASH:
        return facts._replace(quotes=tuple([q._replace(sign=1) for q in facts.quotes]))
    if facts.kind in GAINS or facts.quotes:
        facts = derived(facts)._replace(number=facts.number)
    elif facts.number and facts.number.sign == -1:
        facts = facts._replace(number=facts.number * -1)
    measured = facts.rows is None and facts.marked(Taint.SCORE, Taint.STATISTIC)
    return facts._replace(trait=Trait.DISTANCE) if measured else facts


def extreme(run: Run, how: str, values: list[Value]) -> Value:
    """`min(a, b)` or `max(a, b)`."""
    held = [value.value for value in values if isinstance(value, Const)]
    if held and len(held) == len(values) and _comparable(held):
        return values[held.index(min(held) if how == "min" else max(held))]
    parts = [dates.facts_with_date(value) for value in values]
    if any(part.reach and not part.is_setting for part in parts):
        parts = [settled(part) if part.is_setting else part for part in parts]
    moving = [p for p in parts if p.number is not None and p.number.has(Role.CLOCK) and not p.reach]
    if moving:
        # `min(i + step, len(rows))` only stops a position from running off the end.
        return Data(moving[0])
    total = blend_all(parts)
    varying = [part for part in parts if part.reach or part.marks or part.kind is not Kind.PLAIN]
    if len(varying) == 1 and not varying[0].earns:
        return Data(unsigned(varying[0])._replace(raw=None))
    if not varying:
        numbers = [part.number for part in parts if part.number is not None]
        symbolic = [number for number in numbers if number.terms]
        return Data(total._replace(number=symbolic[0] if len(symbolic) == 1 else Linear.fresh("k")))
    kind = _dominant(varying[0].kind, varying[-1].kind)
    quotes = [quote for part in parts for quote in part.quotes]
    paid = [q for q in quotes if q.exact and q.field is (Field.LOW if how == "min" else Field.HIGH)]
    cited = (run.step("origin: the price is the bar's extreme"),)
    paid = [quote._replace(trail=quote.trail or cited) for quote in paid]
    opens = [quote for quote in quotes if quote.field is Field.OPEN and quote.signal is None]
    if opens and not paid:
        run.ledger.handles_gaps |= len(quotes) == 1 or any(not q.exact for q in quotes)
        touch = next((quote.touch for quote in quotes if quote.touch), None)
        paid = [opens[0]._replace(phase=Phase.DURING, field=Field.LEVEL, exact=False, touch=touch)]
    elif not paid:
        paid = [quote for quote in quotes if quote.touch is not None]
        # Whatever of the bar a level is set against, that is how a gap is allowed for.
        others = [part for part in varying if not any(quote.touch for quote in part.quotes)]
        run.ledger.handles_gaps |= bool(paid and others)
    return Data(derived(total, kind)._replace(quotes=tuple(paid[:1])))


def _comparable(held: list[Any]) -> bool:
    families = (int | float, str, datetime.date)
    return any(all(isinstance(item, family) for item in held) for family in families)
