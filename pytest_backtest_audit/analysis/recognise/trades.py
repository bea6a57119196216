"""Where values become trades: positions that earn, prices that are paid, orders, results."""

from __future__ import annotations

from enum import auto

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import STRIDE, THIS_ROW, ZERO, Linear
from pytest_backtest_audit.analysis.domains.merging import (
    MOST_EVENTS,
    blend,
    derived,
    distinct,
    informed,
    only_marks,
    with_marks,
    without_marks,
)
from pytest_backtest_audit.analysis.domains.quotes import Field, Interval, Quote
from pytest_backtest_audit.analysis.domains.records import Label
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Grouping, common_rows
from pytest_backtest_audit.analysis.domains.time import Cause, Phase, Reach
from pytest_backtest_audit.analysis.ledger import Act, Decision
from pytest_backtest_audit.analysis.operations import fates, timing, vocabulary
from pytest_backtest_audit.analysis.operations.prices import LARGEST_STOP
from pytest_backtest_audit.analysis.recognise import costs, selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Value, constant, is_blank

PRICES = (Field.OPEN, Field.CLOSE, Field.OTHER)


class Booking(Label):
    ADDED = auto()  # to a running total
    COMPOUNDED = auto()
    RECORDED = auto()  # in a list or an array


def earn(
    run: Run,
    position: Facts,
    returns: Facts,
    *,
    plain: bool = True,
    assumed: bool = False,
    tentative: bool = False,
) -> Facts:
    """The profit of a position that is held over a return's interval."""
    interval = max(returns.earns, key=lambda i: i.start.time.nominal)
    _recycle(position)
    picked = only_marks(returns, *selection.INHERITED)
    fates.acts(run, position, "multiplied by a return, but the product is not seen to be a result")
    decision = Decision(
        Act.EARN,
        run.step("decision: the position earns this return"),
        informed(timing.next_bar(position, interval.start.time), picked),
        interval.start.time,
        interval.start.phase or Phase.CLOSE,
        interval,
        rows=common_rows(position.rows, returns.rows),
        context=returns,
        plain_position=plain,
        assumed=assumed,
        tentative=tentative or returns.rows is None or not is_signal(position),
    )
    profit = blend(position, returns, Kind.PNL)
    events = distinct(profit.events, (run.decide(decision),), MOST_EVENTS)
    earns = returns.earns if returns.rows is None else ()
    return with_marks(profit._replace(events=events, earns=earns), *run.variants)


def assumed_return(facts: Facts) -> Facts:
    """An input that is used the way a return is."""
    end = facts.quotes[0]._replace(exact=False)
    interval = Interval(end._replace(time=end.time - 1), end)
    return facts._replace(kind=Kind.RETURN, earns=(interval,), quotes=())


def valued(price: Facts) -> Facts:
    """Holdings at a price earn what that price does from then on."""
    start = price.quotes[0]._replace(exact=False)
    return price._replace(earns=(Interval(start, start._replace(time=start.time + 1)),))


def hold(run: Run, returns: Facts) -> Facts:
    """The average return of a basket: a position in whatever picked the basket."""
    basket = only_marks(returns, *selection.INHERITED)
    one_date = returns.rows is None and returns.gate is not None
    each_date = one_date or returns.grouping is Grouping.CROSS_SECTION
    if each_date and returns.gate is not None:
        basket = blend(basket, returns.gate)
    elif not is_signal(basket):
        return returns
    if returns.kind is Kind.PNL:
        return returns
    held = earn(run, basket, returns, plain=each_date and is_a_bet(basket, returns))
    return held._replace(earns=returns.earns)


def is_a_bet(basket: Facts, returns: Facts) -> bool:
    """Rows that are picked by how they turned out may be picked only to describe them."""
    start = returns.earns[0].start.time
    return all((r.time - start).sign in (0, -1) or r.cause is Cause.WINDOW for r in basket.reach)


def _recycle(facts: Facts) -> None:
    if facts.rows is not None and facts.kind is not Kind.PNL:
        for event in facts.events:
            if isinstance(event, Decision) and not event.compounded and not event.reports:
                event.recycled = True


def as_weight(product: Facts) -> Facts:
    """A profit is not multiplied by a return: what looked like one is a weight or a moment."""
    unproven = [e for e in product.events if isinstance(e, Decision) and not e.compounded]
    for event in unproven:
        event.plain_position = False
        event.recycled |= event.assumed
    if unproven and all(event.assumed for event in unproven):
        return derived(product, Kind.POSITION)._replace(events=())
    return product


def report(run: Run, result: Facts, *, compounding: bool = False) -> None:
    """A result is added up, measured or handed on."""
    costs.report(result)
    for event in result.events:
        if isinstance(event, Decision):
            event.compounded |= compounding
            if len(event.reports) < 40:
                event.reports.append(result)


def is_signal(guard: Facts) -> bool:
    if not guard.reach and not guard.marks:
        return False
    return any(reach.tested for reach in guard.reach) or any(
        mark.taint not in (Taint.VARIANT, Taint.TICKERS, Taint.TRIALS) for mark in guard.marks
    )


def _signals(facts: Facts) -> Facts:
    return Facts(reach=tuple([r for r in facts.reach if r.tested]), marks=facts.marks)


def _known_by(guard: Facts, time: Linear, phase: Phase = Phase.CLOSE) -> Facts:
    reach = [
        r
        for r in guard.reach
        if (r.time - time).sign == -1 or (r.time == time and r.phase <= phase)
    ]
    return Facts(reach=tuple(reach), marks=guard.marks)


def _behind(run: Run, signal: Facts, quote: Quote) -> Facts:
    """An open that an earlier pass kept was not picked by what that bar did afterwards."""
    loop = run.timeline
    carried = loop is not None and loop.now.weight(STRIDE) and not quote.time.weight(STRIDE)
    if not carried or quote.phase is not Phase.OPEN:
        return signal
    reach = [r for r in signal.reach if r.time != quote.time or r.phase is Phase.OPEN]
    return signal._replace(reach=tuple(reach))


def kept(run: Run, facts: Facts) -> Facts:
    """A price that is assigned under a signal may be the price of a trade."""
    if not facts.quotes or facts.rows is not None or not is_signal(run.guard):
        return facts
    if facts.kind not in (Kind.PLAIN, Kind.CASH) or run.node in run.new_extremes:
        return facts

    def keep(quote: Quote) -> Quote:
        if quote.touch is not None or quote.field is Field.VOLUME:
            return quote
        present = _behind(run, _signals(run.guard), quote)
        if quote.signal is None:
            if not _same_pass(run.guard, quote.time):
                return quote
            signal = present
        else:
            phase = Phase.OPEN if quote.phase is Phase.OPEN else Phase.CLOSE
            signal = blend(quote.signal, _known_by(present, quote.time, phase))
        trail = timing.extended(run, quote.trail, "path: the price of the trade")
        return quote._replace(signal=signal, trail=trail)

    quotes = tuple([keep(quote) for quote in facts.quotes])
    if any(new is not old for new, old in zip(quotes, facts.quotes, strict=True)):
        run.fills += 1
    return facts._replace(quotes=quotes)


def _same_pass(guard: Facts, time: Linear) -> bool:
    """False for a price carried over from an earlier bar, which today's signal did not pick."""
    tested = [reach for reach in guard.reach if reach.tested]
    return not any(
        (reach.time - time).terms and (reach.cause is None or reach.cause is Cause.INDEX)
        and (reach.time - time).nominal > 0
        for reach in tested
    )  # fmt: skip


def fill(run: Run, quote: Quote, signal: Facts, buying: bool | None, amount: Facts) -> Decision:
    run.fills += 1
    signal = signal._replace(reach=tuple([_carried_over(r, quote) for r in signal.reach]))
    sized_by = only_marks(amount, *selection.INHERITED, Taint.STATISTIC)
    known = informed(timing.next_bar(signal, quote.time), sized_by)
    if run.loop_of(quote.time.anchor) is None:
        # What is still held when the bars run out is rightly sold at the last price.
        known = without_marks(known, Taint.LAST_ROW, Taint.FINAL_RANK)
    decision = Decision(
        Act.FILL,
        run.step("decision: the trade is booked at that price"),
        known,
        quote.time,
        quote.phase or Phase.CLOSE,
        quote=quote,
        buying=buying,
        context=amount,
        inferred=_is_any_of_the_bar(quote, amount),
    )
    # An engine fills the orders; prices that its strategy notes down are only records.
    if run.engine:
        return decision
    # The rows of a list that is no series, such as holdings or an order book, are not bars.
    of_a_record = quote.field is Field.OTHER and quote.series and quote.series.parent
    if of_a_record and quote.time.anchor not in run.ledger.walks:
        return decision
    return run.decide(decision)


def _is_any_of_the_bar(quote: Quote, amount: Facts) -> bool:
    """A bar's prices that came by one path are a row whose column we have lost."""
    path = [step.node for step in quote.trail]
    return any(
        other.field is not quote.field
        and other.time == quote.time
        and [step.node for step in other.trail] == path
        for other in (*amount.quotes, *(end for span in amount.earns for end in span[:2]))
        if {other.field, quote.field} & {Field.HIGH, Field.LOW}
    )


def _carried_over(reach: Reach, quote: Quote) -> Reach:
    """What one pass reads from the next bar is the present bar of the pass that follows."""
    next_bar = reach.cause is Cause.INDEX and quote.time - reach.time == Linear.of(STRIDE) - 1
    same_price = quote.series in reach.series and quote.field in (Field.CLOSE, Field.OTHER)
    return reach._replace(time=quote.time, cause=None) if next_bar and same_price else reach


def _is_price(quote: Quote) -> bool:
    column = quote.series
    if quote.field is not Field.OTHER or column is None or column.parent is None:
        return quote.field is not Field.VOLUME
    return vocabulary.may_be_price(column.symbol.name)


def pay(run: Run, amount: Facts, quotes: tuple[Quote, ...]) -> None:
    """Cash changes by an amount that is proportional to a price."""
    for quote in quotes:
        if not _is_price(quote) or timing.is_fixed(quote.time):
            continue
        # Adding up values is no sale, unless they are prices and a signal picked them.
        picked = quote.touch or (quote.signal and quote.field is not Field.OTHER)
        if quote.exact and quote.sign > 0 and not picked:
            continue
        signal = _behind(run, blend(_signals(run.guard), _signals(amount)), quote)
        if quote.touch is not None:
            signal = NOTHING
        elif quote.signal is not None or not _same_pass(signal, quote.time):
            signal = blend(quote.signal or NOTHING, _known_by(signal, quote.time))
        fill(run, quote, signal, quote.sign < 0, amount)


def book(run: Run, facts: Facts, how: Booking) -> Facts:
    """One bar's or one trade's result goes into a total or a list."""
    if facts.rows is not None or not (facts.earns or facts.events):
        return facts
    if (facts.earns and run.loops) or run.uncalled:
        traded = [_settle(run, facts, interval, how) for interval in facts.earns]
        if any(traded):
            facts = facts._replace(kind=Kind.PNL, earns=())
        elif facts.kind in (Kind.RETURN, Kind.RATIO) and _is_held(facts) and _at_a_signal(run):
            facts = earn(run, guarding(run.guard, facts.earns[0]), facts, assumed=True)
    if how is not Booking.RECORDED or facts.kind in (Kind.PNL, Kind.CASH):
        report(run, facts, compounding=how is Booking.COMPOUNDED)
    return facts


def _is_held(gain: Facts) -> bool:
    """The move from one bar's high to the next is an indicator's, and no holding's."""
    return bool(gain.earns) and any(quote.field in PRICES for quote in gain.earns[0][:2])


def _at_a_signal(run: Run) -> bool:
    return is_signal(run.guard) and (run.timeline is not None or not run.loops)


def guarding(guard: Facts, interval: Interval) -> Facts:
    """A test of a trade's outcome sorts it into wins and losses; it does not decide it."""
    if (interval.end.time - interval.start.time - 1).sign in (0, -1):
        return _signals(guard)
    reach = [
        r
        for r in _signals(guard).reach
        if r.cause not in (None, Cause.INDEX) or (r.time - interval.start.time).sign in (0, -1)
    ]
    return Facts(Kind.POSITION, tuple(reach), guard.marks)


def _settle(run: Run, facts: Facts, interval: Interval, how: Booking) -> bool:
    start, end, long = interval
    if not _is_price(start) or not _is_price(end):
        return False
    extremes = {start.field, end.field} <= {Field.HIGH, Field.LOW}
    if extremes and how is Booking.RECORDED and (end.time - start.time - 3).sign == -1:
        return False  # the range of a few bars, or a gap between them
    if start.signal is None and start.touch is None and end.touch is None:
        held = (end.time - start.time).terms and facts.kind is Kind.PNL
        if not held or how is Booking.RECORDED:
            return False
    if start.signal is not None or start.touch is not None:
        fill(run, start, start.signal or NOTHING, long, facts)
    marked_to_market = how is Booking.RECORDED and end.field is not Field.OPEN
    excursion = end.field in (Field.HIGH, Field.LOW) and how is Booking.RECORDED
    if (end.signal is not None or end.touch is not None) and not excursion:
        fill(run, end, _known_by(end.signal or NOTHING, end.time), not long, facts)
    elif end.field in PRICES and is_signal(run.guard) and not marked_to_market:
        fill(run, end, _known_by(_signals(run.guard), end.time), not long, facts)
    return True


def order(run: Run, what: Facts, label: str = "decision: this order depends on it") -> Decision:
    """An order placed now, or a column of signals that an engine will trade."""
    _recycle(what)
    facts = timing.next_bar(blend(what, run.guard, Kind.POSITION))
    loop = run.timeline
    now = loop.now + (loop.base or ZERO) if loop else None
    if facts.rows is not None and what.rows is not None and loop is None:
        decision = Decision(Act.ORDER, run.step(label), facts, THIS_ROW, rows=facts.rows)
    else:
        if now is not None and facts.rows is not None and facts.rows.reach_the_end:
            timing.walk(run, facts, now)
            facts = timing.at_position(facts, now)
        decision = Decision(Act.ORDER, run.step(label), facts, now or _engine_time(run, facts))
    run.fills += 1
    return run.decide(decision)


def gated(run: Run, condition: Facts, chosen: Value, other: Value) -> Data | None:
    """`returns if condition else 0`, in any spelling, is a position."""
    if not (condition.reach or condition.marks):
        return None
    for gain, idle in ((chosen, other), (other, chosen)):
        if isinstance(gain, Data) and gain.facts.kind is Kind.RETURN and gain.facts.earns:
            start, end, _ = gain.facts.earns[0]
            mirrored = isinstance(idle, Data) and idle.facts.earns[:1] == (
                Interval(start, end, False),
            )
            if (is_blank(idle) or mirrored) and not (start.signal or end.field not in PRICES):
                # `np.where(change > 0, change, 0)` is half an oscillator, unless compounded.
                own = any(r.series <= {end.series} and len(r.trail) < 2 for r in condition.reach)
                same_bar = any(reach.time == end.time for reach in condition.reach)
                own |= same_bar and condition.trait is Trait.DIRECTION
                # Where it is missing rather than zero, the mask may only say which rows are valid.
                plain = not own and (mirrored or constant(idle) == 0)
                return Data(earn(run, condition, gain.facts, plain=plain, tentative=True))
    return None


def compound(run: Run, series: Facts) -> None:
    """What is compounded is a result, even where no position was seen to earn it."""
    if series.rows is None or series.kind in (Kind.PNL, Kind.CASH):
        return
    if series.rows.moving:
        if not any(reach.cause is Cause.INDEX for reach in series.reach):
            return  # a trailing return is a signal; only later rows are a holding period
        if series.gate is not None and series.gate.rows is None and series.earns:
            # Whatever picked the basket must be known when the period starts.
            held = timing.at_position(series, series.rows.first)._replace(rows=series.rows)
            report(run, earn(run, series.gate, held), compounding=True)
    elif series.earns:
        start, end, _ = series.earns[0]
        if series.gate is not None or Field.LOW in (start.field, end.field):
            report(run, earn(run, series.gate or NOTHING, series, plain=False), compounding=True)
        return
    picked = only_marks(series, *selection.INHERITED, Taint.MODEL_MEMORY)
    if is_signal(picked):
        simulate(run, series, picked, "decision: compounded into the result")


def simulate(run: Run, prices: Facts, picked: Facts, label: str) -> Facts:
    """The profit of a run over these rows, of which we see only how its inputs were picked."""
    picked = picked._replace(rows=prices.rows, roots=prices.roots)
    decision = run.decide(Decision(Act.ORDER, run.step(label), picked, None, rows=prices.rows))
    return picked._replace(kind=Kind.PNL, events=(decision,))


def floored(run: Run, returns: Facts, floor: Value | None) -> Facts:
    """Returns that may not fall below a small loss, as if a stop always filled at its level."""
    level = constant(floor)
    is_stop = isinstance(level, float) and -LARGEST_STOP < level < 0
    if not is_stop or returns.rows is None or returns.kind not in (Kind.RETURN, Kind.PNL):
        return returns
    return with_marks(returns, Mark(Taint.CAPPED_LOSS, (run.step("origin: losses are capped"),)))


def _engine_time(run: Run, facts: Facts) -> Linear | None:
    """In an engine's callback, the present is the engine's clock, which visits every bar."""
    if not run.calls_back:
        return None
    for mark in facts.marks:
        if mark.rows.reach_the_end and any(root.from_file for root in mark.roots):
            for root in mark.roots:
                root.timed = True
            timing.walk(run, Facts(rows=mark.rows, roots=mark.roots), run.engine_clock)
    return run.engine_clock
