"""Arithmetic: what a sum, product or ratio is, given what its operands are."""

from __future__ import annotations

import datetime
import math
import operator
from collections.abc import Callable
from typing import Any

from pytest_backtest_audit.analysis.facts import (
    NOTHING,
    Facts,
    Field,
    Interval,
    Kind,
    Phase,
    Quote,
    Taint,
    Trait,
)
from pytest_backtest_audit.analysis.linear import LENGTH, ONE, ROW, THIS_ROW, TICK, Linear, Role
from pytest_backtest_audit.analysis.merging import (
    MOST_ALTERNATIVES,
    blend,
    blend_all,
    derived,
    without_marks,
)
from pytest_backtest_audit.analysis.operations import (
    costs,
    dates,
    order_book,
    selection,
    text,
    timing,
    trades,
)
from pytest_backtest_audit.analysis.operations.deferring import defer
from pytest_backtest_audit.analysis.operations.reducing import spread
from pytest_backtest_audit.analysis.operations.validation import validate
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
_SIZED = (Kind.POSITION, Kind.QUANTITY, Kind.TURNOVER)
_GAINS = (Kind.RETURN, Kind.RATIO)


def binary(run: Run, op: str, left: Value, right: Value) -> Value:
    if isinstance(left, Deferred) or isinstance(right, Deferred):
        return defer(run, lambda a, b: binary(run, op, a, b), [left, right])
    if op in "+%" and any(isinstance(constant(side), str) for side in (left, right)):
        return text.joined([left, right])
    if isinstance(left, Const) and isinstance(right, Const):
        if (folded := _fold(run, op, left, right)) is not None:
            return folded
    elif not isinstance(left, Data | Const) or not isinstance(right, Data | Const):
        if (joined := _containers(op, left, right)) is not None:
            return joined
    return by_column(left, right, lambda a, b: _combine(run, op, a, b, left, right))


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
    if not a.reach and len(mine) > 1 and len(theirs) <= 1 and b.kind in _GAINS:
        return Data(combine(facts_of(left), b))
    if not b.reach and len(theirs) > 1 and len(mine) <= 1 and a.kind in _GAINS:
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
    if isinstance(result, int | float) and math.inf > abs(result) > 1e18:
        return None
    facts = left.facts if right.facts is NOTHING else blend(left.facts, right.facts)
    if op in "+-" and a == 1 and costs.is_rate(right):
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
        return Items(a.items, True, presence)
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
        if a_setting and not b_setting and (b.reach or b.kind is not Kind.PLAIN):
            a = settled(a)
        elif b_setting and not a_setting and (a.reach or a.kind is not Kind.PLAIN):
            b = settled(b)
    if a.marks and b.reach and not a.reach:
        a = selection.as_parameter(a)
    if b.marks and a.reach and not b.reach:
        b = selection.as_parameter(b)
    if a.rows is None or b.rows is None:
        return a, b
    if a.bar is not b.bar and a.roots & b.roots:
        a, b = spread(run, a, b), spread(run, b, a)
    if a.rows.first != b.rows.first:
        offset = b.rows.first - a.rows.first
        same_length = (b.rows.stop - a.rows.stop - offset).sign == 0
        if same_length and offset.sign in (1, -1) and not offset.weight(LENGTH):
            # Equally long slices that start apart are paired by position, not by date.
            return a, paired(run, b, offset)._replace(rows=a.rows)
    return a, b


def paired(run: Run, facts: Facts, offset: Linear) -> Facts:
    if facts.rows is not None and facts.rows.moving:
        return timing.retimed(facts, lambda time: time)._replace(quotes=(), earns=())
    moved = timing.retimed(facts, lambda time: time.substitute(ROW, THIS_ROW + offset))
    return moved


def _combine(run: Run, op: str, a: Facts, b: Facts, left: Value, right: Value) -> Facts:
    if a.is_setting and b.is_setting:
        return a._replace(number=_number(run, op, a, b), marks=a.marks + b.marks, quotes=())
    a, b = aligned(run, a, b)
    if op in "&|^":
        return dates.both(run, op, a, b)
    if "cycle" in (a.period, b.period) and not (a.reach or b.reach):
        return blend(a, b, Kind.DATE)._replace(period="cycle")
    if dates.is_period(a) and b.kind is Kind.PLAIN and b.number is not None and op in "+-":
        b = b._replace(number=Linear.of(TICK) * (b.number.constant or 1))
    number = _number(run, op, a, b)
    if Kind.DATE in (a.kind, b.kind) or Kind.INDEX in (a.kind, b.kind):
        if number is not None and op in ("+", "-", "*", "//", "/"):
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
        result = _product(run, a, b, right) or _product(run, b, a, left)
    elif op in ("/", "//"):
        result = _ratio(run, a, b, right)
    elif op in "+-":
        result = _sum(run, op, a, b)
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
    if Kind.POSITION in (a, b) and a not in _GAINS and b not in _GAINS:
        return Kind.POSITION
    if Kind.PRESENCE in (a, b):
        return Kind.PRESENCE
    return Kind.FORECAST if Kind.FORECAST in (a, b) else Kind.PLAIN


def _position(op: str, a: Facts, b: Facts, number: Linear) -> Facts:
    main = a if a.kind in (Kind.DATE, Kind.INDEX) else b
    kind = Kind.PLAIN if op == "-" and a.kind is Kind.DATE is b.kind else main.kind
    moved = blend(a, b, kind)._replace(number=number, period=main.period, sparse=main.sparse)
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


def _is_scalar(facts: Facts) -> bool:
    return not facts.reach and facts.rows is None and facts.kind not in _SIZED


def _scaled(facts: Facts, by: Facts) -> Facts:
    quotes = facts.quotes
    if quotes and (by.number is None or by.number != Linear(1)):
        flip = -1 if by.number is not None and by.number.sign == -1 else 1
        quotes = tuple([q._replace(exact=False, sign=q.sign * flip) for q in quotes])
    if by.kind is Kind.COST and (quotes or facts.kind in (Kind.CASH, Kind.PNL, *_GAINS)):
        costs.deduct(by, facts)
    kind = Kind.PLAIN if facts.kind is Kind.TOTAL and by.reach else facts.kind
    return blend(facts, by, kind)._replace(quotes=quotes, earns=facts.earns)


def _is_price(facts: Facts) -> bool:
    return bool(facts.quotes) and facts.quotes[0].field not in (Field.VOLUME, Field.OTHER)


def _product(run: Run, x: Facts, y: Facts, factor: Value) -> Facts | None:
    """What `x * y` is, judged by `x`."""
    if x.kind is Kind.RETURN and x.earns and (held := _earning(run, x, y)) is not None:
        return held
    chargeable = x.kind in (Kind.TURNOVER, Kind.CASH) or (x.quotes and x.rows is None)
    if chargeable and costs.is_rate(factor):
        return costs.charged_on(run, x, factor)
    if x.kind is Kind.TURNOVER and x.rows is not None and _is_scalar(y) and y.kind is Kind.PLAIN:
        if not isinstance(factor, Const):
            return costs.charged_on(run, x, factor)
    if x.quotes and x.kind in (Kind.PLAIN, Kind.CASH):
        return _priced(run, order_book.multiplied(x, y), y)
    if x.kind is Kind.RATIO and y.kind not in (Kind.POSITION, Kind.RETURN) and not y.quotes:
        return _scaled(x, y)._replace(kind=y.kind if y.kind in (Kind.CASH, Kind.PNL) else x.kind)
    if x.kind is Kind.PNL and x.quotes and y.kind is Kind.QUANTITY and x.rows is not None:
        return trades.earn(run, y, trades.valued(x), assumed=True)
    if x.kind is Kind.PNL and x.earns:
        return _scaled(x, y)
    if _is_scalar(y) and y.kind in (Kind.PLAIN, Kind.COST) and not _is_scalar(x):
        return _scaled(x, y) if not y.marks or x.kind not in _GAINS else None
    return None


def _priced(run: Run, price: Facts, y: Facts) -> Facts | None:
    quote = price.quotes[0]
    if y.kind in (Kind.RETURN, Kind.PNL, Kind.RATIO) or quote.field is Field.VOLUME:
        return None
    if y.quotes and (y.quotes[0].field is not Field.OTHER or not _is_price(price)):
        return blend(price, y)
    if quote.field is Field.OTHER and quote.exact and y.kind is Kind.POSITION:
        if price.kind is Kind.PLAIN and (price.rows is not None or not y.touches):
            held = trades.earn(run, y, trades.assumed_return(price), assumed=True)
            return held._replace(quotes=_scaled(price, y).quotes, earns=())
    scaled = _scaled(price, y)
    if price.rows is not None and y.kind in _SIZED and (y.reach or y.marks):
        held = trades.earn(run, y, trades.valued(price), plain=False)
        return held._replace(kind=Kind.CASH, quotes=scaled.quotes)
    if y.kind in _SIZED or (y.kind is Kind.PLAIN and y.number and y.number.nominal >= 2):
        return scaled._replace(kind=Kind.CASH)
    return scaled if y.rows is None or not y.reach else blend(price, y)


def _earning(run: Run, returns: Facts, y: Facts) -> Facts | None:
    start, end, _ = returns.earns[0]
    if returns.rows is None and (start.signal or start.touch or end.touch or end.signal):
        return _scaled(returns, y)._replace(kind=Kind.PNL)
    trailing = (end.time - start.time - 1).sign == 1 and (end.time - THIS_ROW).sign in (0, -1)
    if returns.rows is not None and end.field not in trades.PRICES:
        return None
    if returns.rows is not None and trailing and y.kind is not Kind.POSITION:
        return None
    if y.kind in (*_GAINS, Kind.SCORE, Kind.COST, Kind.PNL, Kind.DATE, Kind.PRESENCE):
        return None
    if y.quotes and y.quotes[0].field is not Field.OTHER:
        return None
    if y.kind in (Kind.POSITION, Kind.QUANTITY, Kind.FORECAST):
        return trades.earn(run, y, returns)
    if not y.reach:
        if y.marks and not y.marked(*selection.INHERITED, Taint.MODEL_MEMORY, Taint.STATISTIC):
            return None
        if y.marked(Taint.STATISTIC) and y.rows is None:
            return trades.earn(run, y, returns, plain=False)._replace(earns=returns.earns)
        return trades.earn(run, y, returns) if y.marks or y.rows is not None else None
    own_bar = any((r.time - end.time).sign == 0 and not r.cause for r in y.reach)
    return trades.earn(run, y, returns, plain=not own_bar or y.raw is not None)


def intervals(later: Facts, earlier: Facts) -> tuple[Interval, ...]:
    """The spans between two prices, if they are prices of one instrument at two moments."""
    found = []
    for end in later.quotes:
        for start in earlier.quotes:
            if _same_instrument(start, end):
                distance = end.time - start.time
                order = distance.nominal or end.phase - start.phase
                if end.touch or start.touch:
                    order = distance.nominal or (1 if end.touch else -1)
                elif not distance.nominal and not (start.phase and end.phase):
                    order = 0
                if order or distance.terms:
                    found.append(
                        Interval(start, end) if order >= 0 else Interval(end, start, False)
                    )
    return tuple(found[:MOST_ALTERNATIVES])


def _same_instrument(a: Quote, b: Quote) -> bool:
    if Field.VOLUME in (a.field, b.field):
        return False
    if a.touch or b.touch or a.series is b.series or a.signal or b.signal:
        return True
    return Field.OTHER not in (a.field, b.field)


def _ratio(run: Run, a: Facts, b: Facts, divisor: Value) -> Facts | None:
    if a.kind is Kind.TURNOVER and isinstance(divisor, Const) and b.number is not None:
        if b.number.constant >= 100:
            return costs.charged_on(run, a, Const(1 / b.number.constant))
    if a.earns and a.kind is not Kind.RATIO and (b.quotes or b.kind is Kind.CASH):
        return blend(a, b, a.kind)._replace(earns=a.earns)
    if a.quotes and b.quotes and (a.kind is Kind.CASH) is (b.kind is Kind.CASH):
        if spans := intervals(a, b):
            return blend(a, b, Kind.RATIO)._replace(earns=spans)
    if b.quotes and b.kind is Kind.PLAIN and b.quotes[0].field is not Field.VOLUME:
        if a.kind in (Kind.CASH, Kind.PNL, *_SIZED) or not (a.reach and a.kind is Kind.PLAIN):
            return blend(a, b, Kind.QUANTITY)
        return blend(a, b, Kind.QUANTITY) if a.rows is None and not a.quotes else None
    if _is_scalar(a) and not a.marks and b.rows is None and b.marked(Taint.STATISTIC):
        return blend(a, b, Kind.QUANTITY)
    if b.kind is Kind.TOTAL and a.kind not in (Kind.TOTAL, Kind.PNL, Kind.SCORE, *_GAINS):
        return blend(a, b, Kind.POSITION)
    if b.kind is Kind.TOTAL and a.kind is Kind.RETURN and b.rows is not None:
        return blend(a, b, Kind.POSITION)
    if b.kind is Kind.TURNOVER and a.kind is not Kind.PNL:
        return blend(a, b, Kind.POSITION)
    if _is_scalar(b) and not b.marks and not _is_scalar(a):
        return _scaled(a, b)
    if a.kind is Kind.CASH and b.kind is Kind.CASH:
        return blend(a, b, Kind.PNL)
    return None


def _sum(run: Run, op: str, a: Facts, b: Facts) -> Facts | None:
    results = (Kind.PNL, Kind.CASH, *_GAINS)
    for one, other in ((a, b), (b, a)):
        if op == "+" and one.number == ONE and not one.reach and _is_unplaced(other):
            return trades.assumed_return(other)._replace(kind=Kind.RATIO, raw=None, number=None)
    for gross, cost in ((a, b), (b, a)):
        if cost.kind is Kind.COST and gross.kind is not Kind.COST:
            if gross.kind in results or gross.quotes or (op == "-" and cost is b):
                costs.deduct(cost, gross)
            kind = Kind.CASH if gross.kind is Kind.PLAIN and not gross.quotes else gross.kind
            if cost is b and op == "+" and kind is not gross.kind:
                kind = Kind.COST
            return _scaled(gross, Facts(events=cost.events))._replace(kind=kind)
    if op == "-" and a.kind in (Kind.PNL, Kind.RETURN) and b.kind not in results:
        if b.number != Linear(1) and (b.kind in _SIZED or _is_scalar(b)):
            cost_event = costs.new_cost(run, Data(b))
            cost_event.deducted = True
            b = b._replace(events=(*b.events, cost_event))
    if op == "-" and a.kind in results and b.events and b.kind is not Kind.PNL:
        costs.deduct(b, a)
    if op == "-":
        a, b = _as_entry(a, b), _as_entry(b, a)
    if op == "-" and a.quotes and b.quotes and a.kind is b.kind and (spans := intervals(a, b)):
        kind = Kind.PNL if a.kind is Kind.CASH else Kind.RETURN
        return blend(a, b, kind)._replace(earns=spans)
    if Kind.PNL in (a.kind, b.kind):
        quotes = a.quotes or (negated(b).quotes if op == "-" else b.quotes)
        return blend(a, b, Kind.PNL)._replace(earns=a.earns or b.earns, quotes=quotes)
    if a.kind in _GAINS or b.kind in _GAINS:
        return _adjusted_gain(op, a, b)
    b = negated(b) if op == "-" else b
    if Kind.CASH in (a.kind, b.kind):
        return blend(a, b, Kind.CASH)._replace(quotes=(*a.quotes, *b.quotes)[:MOST_ALTERNATIVES])
    for price, offset in ((a, b), (b, a)):
        by_side = offset.rows is None and bool(offset.reach) and all(r.tested for r in offset.reach)
        if price.quotes and (by_side or not (offset.reach or offset.marks)):
            return _scaled(price, offset._replace(number=None))
    return None


def _as_entry(facts: Facts, exit_price: Facts) -> Facts:
    """What is set against the level at which an order filled is the price that it went in at."""
    if facts.quotes or facts.kind is not Kind.PLAIN or not exit_price.quotes:
        return facts
    level = exit_price.quotes[0]
    if level.touch is None or facts.trait is not Trait.ANSWER:
        return facts
    return facts._replace(quotes=(Quote(level.time - 1, Phase.UNSURE, Field.OTHER, None, False),))


def _is_unplaced(facts: Facts) -> bool:
    """An input that is known to be a series, but not of what."""
    if facts.kind is not Kind.PLAIN or len(facts.quotes) != 1 or facts.is_setting:
        return False
    quote = facts.quotes[0]
    series = quote.series
    return (
        quote.exact
        and quote.field is Field.OTHER
        and series is not None
        and (series.used or series.parent is not None)
    )


def _adjusted_gain(op: str, a: Facts, b: Facts) -> Facts:
    gain, other = (a, b) if a.kind in _GAINS else (b, a)
    kind = gain.kind
    if other.number == Linear(1):
        kind = Kind.RETURN if kind is Kind.RATIO else Kind.RATIO
    elif other.kind is Kind.CASH:
        kind = Kind.PNL
    elif other.kind not in _GAINS and (other.marked(Taint.STATISTIC) or gain is b):
        if other.reach or other.marks:
            return blend(a, b)
    return blend(a, b, kind)._replace(earns=gain.earns)


def negated(facts: Facts) -> Facts:
    return facts._replace(
        quotes=tuple([q._replace(sign=-q.sign) for q in facts.quotes]),
        earns=tuple([i._replace(long=not i.long) for i in facts.earns]),
        number=facts.number and facts.number * -1,
    )


def negate(value: Value) -> Value:
    if isinstance(value, Const) and isinstance(value.value, int | float | datetime.timedelta):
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
    if facts.kind in _SIZED or facts.kind is Kind.DATE:
        return blend(facts, earlier, Kind.POSITION if facts.reach else Kind.PLAIN)
    result = blend(facts, earlier)
    if facts.rows is None or not facts.reach or facts.kind is not Kind.PLAIN:
        return result
    # The change in a spread or an index is a return too, though it is no quoted price.
    reach = max(facts.reach, key=lambda r: r.time.nominal)
    if reach.cause or not reach.time.weight(ROW):
        return result
    end = Quote(reach.time, Phase.UNSURE, Field.OTHER, min(reach.series, key=_serial), relative)
    start = end._replace(time=end.time - bars)
    interval = Interval(start, end) if bars.sign != -1 else Interval(end, start)
    return result._replace(kind=Kind.RETURN, earns=(interval,))


def _serial(series: Any) -> int:
    return int(series.symbol.serial)


def absolute(facts: Facts) -> Facts:
    if facts.kind in (Kind.POSITION, Kind.QUANTITY):
        return derived(facts, Kind.TURNOVER)
    if facts.kind is Kind.CASH:
        return facts._replace(quotes=tuple([q._replace(sign=1) for q in facts.quotes]))
    if facts.kind in _GAINS or facts.quotes:
        return derived(facts)._replace(number=facts.number)
    number = facts.number
    return facts._replace(number=number * -1) if number and number.sign == -1 else facts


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
        return Data(varying[0]._replace(raw=None))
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
    return Data(derived(total, kind)._replace(quotes=tuple(paid[:1])))


def _comparable(held: list[Any]) -> bool:
    families = (int | float, str, datetime.date)
    return any(all(isinstance(item, family) for item in held) for family in families)
