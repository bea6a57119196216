"""Moving through time: shifts, windows, single rows and ranges of rows."""

from __future__ import annotations

from collections.abc import Callable

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import (
    END,
    EPOCH,
    LENGTH,
    ROW,
    STRIDE,
    THIS_ROW,
    ZERO,
    Linear,
    Role,
    Symbol,
)
from pytest_backtest_audit.analysis.domains.merging import derived, with_marks, without_marks
from pytest_backtest_audit.analysis.domains.quotes import Field, Interval, Quote
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Rows
from pytest_backtest_audit.analysis.domains.time import Cause, Reach, latest
from pytest_backtest_audit.analysis.domains.trails import Step, Trail
from pytest_backtest_audit.analysis.ledger import Act, Decision
from pytest_backtest_audit.analysis.operations import vocabulary
from pytest_backtest_audit.analysis.operations.coarse_bars import read_through
from pytest_backtest_audit.analysis.operations.inputs import note_time_axis, use
from pytest_backtest_audit.analysis.run import Loop, Run

LONGEST_TRAIL = 5
_SPANNING = (Taint.STATISTIC, Taint.SMOOTHED, Taint.BACKFILL)
_LAGGING = vocabulary.words(
    "lag lags lagged shift shifted delay delayed displace displaced offset previous prev"
    " ichimoku senkou alligator"
)
_DOWNLOADERS = frozenset({"yfinance", "requests", "httpx", "ccxt", "akshare", "tushare", "urllib"})


def extended(run: Run, trail: Trail, label: str) -> Trail:
    if trail and trail[-1].node is run.node:
        return trail
    kept = trail if len(trail) < LONGEST_TRAIL else (*trail[:2], *trail[3:])
    return (*kept, run.step(label))


def retimed(facts: Facts, move: Callable[[Linear], Linear]) -> Facts:
    """The same value with every time in it moved."""

    def quote(q: Quote) -> Quote:
        signal = q.signal and retimed(q.signal, move)
        return q._replace(time=move(q.time), signal=signal)

    number = facts.number
    return facts._replace(
        reach=tuple([r._replace(time=move(r.time)) for r in facts.reach]),
        quotes=tuple([quote(q) for q in facts.quotes]),
        earns=tuple([Interval(quote(i.start), quote(i.end), i.long) for i in facts.earns]),
        number=move(number) if number and facts.kind in (Kind.DATE, Kind.INDEX) else None,
        raw=None,
    )


def lead(facts: Facts) -> Reach | None:
    """The reach past the value's own row, if it has one."""
    for reach in facts.reach:
        if reach.cause and reach.time.weight(ROW) and (reach.time - THIS_ROW).sign == 1:
            return reach
    return None


def shift(
    run: Run, facts: Facts, bars: Linear, cause: Cause = Cause.SHIFT, *, stated: bool = False
) -> Facts:
    """Row t gets the value of row t - bars.

    A move is `stated` if the code asks for it, rather than our count of positions implying it.
    """
    if facts.rows is None:
        return facts
    note_time_axis(facts)
    if facts.backwards:
        bars = bars * -1
        cause = Cause.REVERSAL if bars.sign == -1 else cause
    for event in facts.events if facts.kind is Kind.PNL else ():
        # Weights are lagged. A product that only looked like a profit is one of them.
        if isinstance(event, Decision) and event.assumed and not event.reports:
            event.recycled = True
    earlier = THIS_ROW - bars
    moved = retimed(facts, lambda time: time.substitute(ROW, earlier))
    forward = bars.sign == -1
    limit = None if facts.rows.stop == END else facts.rows.stop

    def explained(before: Reach, after: Reach) -> Reach:
        if not after.time.weight(ROW):
            return after
        if forward and (after.time - THIS_ROW).sign == 1 and lead(Facts(reach=(before,))) is None:
            origin = run.step(f"origin: row t reads data through {after.time}")
            turned = (facts.backwards,) if facts.backwards else ()
            trail = (*turned, origin._replace(label=origin.label.replace("origin", "path")))
            trail = trail if turned else (origin, *run.consulted)
            via = after.via | _arises(run, trail[0], cause)
            after = after._replace(trail=trail, cause=cause, limit=limit, via=via)
            return _beyond_doubt(after) if stated else after
        if after.earlier_doubt and (after.time - THIS_ROW).sign != 1:
            after = after._replace(doubt=after.doubt or after.earlier_doubt, earlier_doubt=None)
        if after.trail:
            if after.cause and (known := run.ledger.origins.get(after.trail[0].node)):
                known.lagged = (after.time - THIS_ROW).sign in (0, -1)
            label = f"path: {'moved earlier' if forward else 'lagged'}, reads through {after.time}"
            return after._replace(trail=extended(run, after.trail, label))
        return after

    moved = moved._replace(reach=tuple(map(explained, facts.reach, moved.reach)), selects=None)
    if moved.marks and facts.rows.moving:
        moved = read_through(moved, facts.rows.stop - 1 - bars)
    if moved.marks and (bars - 2).sign == 1:
        # A lag of many rows may well span the coarse bar.
        return without_marks(moved, Taint.UNCLOSED)
    return moved


def _beyond_doubt(ahead: Reach) -> Reach:
    """What unknown code returned is read ahead like any table, unless that may undo its lag."""
    if ahead.doubt is None or vocabulary.words(ahead.doubt.label) & _LAGGING:
        return ahead
    return ahead._replace(doubt=None, earlier_doubt=ahead.doubt)


def _arises(run: Run, step: Step, cause: Cause) -> int:
    origin = run.ledger.origin(step)
    # A plain step ahead is harmless as a price or a return; a window over both sides never is.
    origin.exposed |= cause is Cause.WINDOW
    return origin.bit


def least(run: Run, bars: Linear) -> Linear:
    """The smallest lag, or the longest lead, of those that a loop counts through."""
    for loop in run.loops:
        weight = bars.weight(loop.clock)
        if weight and loop.first is not None and loop.stop and loop.clock not in run.ledger.walks:
            bars = bars.substitute(loop.clock, loop.first if weight > 0 else loop.stop - 1)
    return bars


def as_size(run: Run, bars: Linear) -> Linear:
    """A length that a loop counts through is some positive number, not a row."""
    for symbol, _ in bars.terms:
        if symbol.role is Role.CLOCK and symbol not in run.ledger.walks:
            size = run.sizes.setdefault(symbol, Linear.fresh("k"))
            bars = bars.substitute(symbol, size)
    return bars


def windowed(run: Run, facts: Facts, size: Linear, *, centred: bool = False) -> Facts:
    """Row t gets the rows of a window that ends at t, or is centred there."""
    note_time_axis(facts)
    for event in facts.events:
        if isinstance(event, Decision):
            event.smoothed = True
            # What is smoothed before anything shows it to be a profit is an indicator.
            event.recycled |= event.assumed and not event.compounded
    if centred:
        size = as_size(run, size)
        half = (size - 1) * 0.5 if size.terms else Linear((size.constant - 1) // 2)
        return read_ahead(run, facts, half, Cause.WINDOW)
    if facts.backwards:
        return read_ahead(run, facts, size - 1, Cause.REVERSAL)
    ahead = lead(facts)
    if ahead and ahead.cause is Cause.SHIFT and (size - 1 - (ahead.time - THIS_ROW)).nominal > 1:
        return two_sided(facts)
    return facts


def two_sided(facts: Facts) -> Facts:
    reach = [r._replace(cause=Cause.WINDOW) if r.cause is Cause.SHIFT else r for r in facts.reach]
    return facts._replace(reach=tuple(reach))


def read_ahead(run: Run, facts: Facts, bars: Linear, cause: Cause) -> Facts:
    """Row t also gets the rows up to t + bars."""
    towards_future = bars if facts.backwards else bars * -1
    return derived(shift(run, facts, towards_future, cause, stated=True), _window_kind(facts))


def _window_kind(facts: Facts) -> Kind:
    return facts.kind if facts.kind in (Kind.POSITION, Kind.PRESENCE) else Kind.PLAIN


def turned(run: Run, facts: Facts) -> Facts:
    order = None if facts.backwards else run.step("origin: the rows are put newest first")
    return facts._replace(backwards=order, raw=None) if facts.rows is not None else facts


def hindsight(run: Run, facts: Facts, taint: Taint, label: str) -> Facts:
    """Every row gets data from any later row."""
    if facts.rows is None or not facts.reach:
        return facts
    note_time_axis(facts)
    return with_marks(facts._replace(raw=None), run.mark(taint, label, facts))


def is_fixed(position: Linear) -> bool:
    """A row that no clock moves: the first, the last, or a literal date."""
    if position.has(Role.CLOCK):
        return False
    return position.anchor is None or bool(position.weight(LENGTH) or position.weight(EPOCH))


def walk(run: Run, facts: Facts, position: Linear) -> Linear | None:
    """Note that a clock steps through these rows; return how far the position is ahead of it."""
    anchor = position.anchor
    if anchor is None or anchor is ROW or facts.rows is None or is_fixed(position):
        return None
    loop = run.loop_of(anchor)
    walked = run.ledger.walks.setdefault(anchor, {})
    if loop is not None and loop.base is None:
        loop.base = facts.rows.first if not facts.rows.moving else ZERO
    if not facts.rows.stop.weight(anchor):
        for root in facts.roots:
            if root not in walked:
                walked[root] = _walked_rows(loop, facts.rows)
    if loop is None:
        return position - Linear.of(anchor) - (facts.rows.first if not facts.rows.moving else ZERO)
    return position - loop.now - (loop.base or ZERO)


def _walked_rows(loop: Loop | None, rows: Rows) -> Rows:
    if loop is None:
        return rows
    if loop.rows is not None:
        return loop.rows if loop.rows.known and not loop.rows.same_as(ALL_ROWS) else rows
    first, stop = loop.first, loop.stop
    if first is None or stop is None or not rows.known:
        return rows
    if not stop.terms or (stop.weight(LENGTH) == 1 and not stop.has(Role.CLOCK)):
        return rows._replace(first=rows.first + first)
    return rows._replace(first=rows.first + first, stop=rows.first + stop)


def at_position(facts: Facts, position: Linear) -> Facts:
    picked = retimed(facts, lambda time: time.substitute(ROW, position))
    reach: tuple[Reach, ...] = ()
    for r in picked.reach:
        if r.limit is not None and (r.time - r.limit + 1).sign == 1:
            r = r._replace(time=r.limit - 1)
        if not is_fixed(r.time):
            reach = latest(reach, (r,))
    return picked._replace(
        reach=reach, rows=None, roots=frozenset(), selects=None, grouping=None, backwards=None
    )


def pick(run: Run, facts: Facts, position: Linear) -> Facts:
    """The value of one row."""
    rows = facts.rows
    if rows is None:
        return facts
    use(facts)
    if facts.kind is Kind.INDEX and run.repeating and position.weight(LENGTH):
        # Positions that a loop has narrowed down: the last of them may be any.
        return Facts(Kind.INDEX, number=Linear.fresh("k", Role.UNKNOWN))
    ahead = walk(run, facts, position)
    picked = at_position(facts, position)
    if picked.marks:
        picked = read_through(picked, position)
    if run.guard.marks and facts.quotes and facts.quotes[0].field is not Field.OTHER:
        _follow_up(run, position)
    if run.uncalled and facts.quotes and facts.quotes[0].field in (Field.OPEN, Field.CLOSE):
        run.price_reads.append(position)
    if ahead is not None and ahead.sign == 1 and not ahead.weight(STRIDE):
        picked = _blamed(run, picked, facts, f"origin: reads the row at t+{ahead}")
    if facts.raw is not None and facts.number is not None and ahead is not None:
        # An element of an unknown list may be a date, which says where it came from.
        picked = picked._replace(number=position)
    if position == rows.first and position.has(Role.UNKNOWN):
        return picked._replace(trait=Trait.FIRST_VALUE)
    if (
        ahead is None
        and (run.timeline is None or not facts.sparse)
        and (facts.reach or _ends_a_history(run, facts))
        and (rows.stop - position).nominal < 1e4 < position.nominal
        and (position != rows.first or (rows.stop - position - 2).sign == -1)
    ):
        label = "origin: read from the last rows of the sample"
        return with_marks(picked, run.mark(Taint.LAST_ROW, label, facts))
    return picked


def _ends_a_history(run: Run, stamps: Facts) -> bool:
    """In a loop over stored instruments. With a downloader about, it is only a cache's age."""
    stored = not run.ledger.libraries & _DOWNLOADERS
    return stamps.kind is Kind.DATE and stored and _near_a_loop(run) and run.timeline is None


def _near_a_loop(run: Run) -> bool:
    """In a loop's own body, or in the test that it calls."""
    return bool(run.loops) and len(run.calls) - run.loops[-1].calls_before <= 1


def _follow_up(run: Run, position: Linear) -> None:
    """Code that reads later prices once a signal has fired is working out a trade's result."""
    loop = next((outer for outer in run.loops if outer.clock in run.ledger.walks), None)
    if loop is None or not any(reach.tested for reach in run.guard.reach):
        return
    now, inner = loop.now + (loop.base or ZERO), run.loop_of(position.anchor)
    if inner is not None and inner is not loop and inner.first is not None:
        position = position - inner.now + inner.first
    if (position - now).sign == 1:
        step = run.step("decision: the trade's outcome is worked out")
        run.decide(Decision(Act.FOLLOW, step, Facts(marks=run.guard.marks), now))


def _blamed(
    run: Run, result: Facts, source: Facts, label: str, cause: Cause = Cause.INDEX
) -> Facts:
    if lead(source) is not None:
        return result
    trail = (run.step(label), *run.callers[:1])
    bit = _arises(run, trail[0], cause) if result.reach else 0
    reach = [r._replace(cause=cause, trail=trail, via=r.via | bit) for r in result.reach]
    return result._replace(reach=tuple(reach))


def take(run: Run, facts: Facts, rows: Rows) -> Facts:
    """The same value on other rows."""
    if facts.rows is None:
        return facts
    use(facts)
    if rows.stop != facts.rows.stop and rows.cut is None:
        rows = rows._replace(cut=run.step("path: the training rows end here"))
    taken = facts._replace(rows=rows, raw=None, number=facts.number if not facts.raw else None)
    if not rows.moving:
        for root in facts.roots if rows.reach_the_end else ():
            root.tails.add(rows.first)
        if (facts.marked(*_SPANNING) or lead(facts)) and not _is_result(facts):
            run.ledger.cuts.append((taken, run.step("decision: and only then is it split")))
        return taken
    taken = read_through(taken, rows.stop - 1)
    ahead = walk(run, facts, rows.stop - 1)
    if ahead is not None and ahead.sign == 1 and not ahead.weight(STRIDE):
        starts_earlier = (ahead - (rows.stop - 1 - rows.first)).sign == -1
        centred = starts_earlier and (ahead * 2 - (rows.stop - 1 - rows.first)).sign == 0
        cause = Cause.WINDOW if centred else Cause.INDEX
        return _blamed(run, taken, facts, f"origin: these rows run through t+{ahead}", cause)
    if ahead is not None and ahead.sign == 0:
        trail = (run.step("origin: these rows include bar t itself"),)
        return taken._replace(
            reach=tuple([r if r.trail else r._replace(trail=trail) for r in taken.reach])
        )
    return taken


def _is_result(facts: Facts) -> bool:
    reported = (event.reports for event in facts.events if isinstance(event, Decision))
    return facts.kind is Kind.PNL or any(reported)


def as_row(run: Run, facts: Facts, position: Linear, rows: Rows) -> Facts:
    """A value computed at a clock's present, as the row of a series that it is stored in."""
    anchor = position.anchor
    if anchor is None or position.weight(anchor) != 1:
        return facts._replace(reach=(), quotes=(), earns=(), rows=rows, number=None)
    loop = run.loop_of(anchor)

    def move(time: Linear) -> Linear:
        here = position
        if loop and loop.first and not time.weight(anchor):
            here = here.substitute(anchor, loop.first)
        time = _bounded(run, time, here)
        distance = time - here
        return THIS_ROW + distance if not distance.has(Role.CLOCK) else time

    stored = retimed(next_bar(facts), move)
    reach: tuple[Reach, ...] = ()
    for r in stored.reach:
        if r.time.weight(ROW):
            reach = latest(reach, (r._replace(limit=None),))
    walked = run.ledger.walks.get(anchor, {})
    marks = [m for m in stored.marks if not m.rows.moving or m.taint is not Taint.STATISTIC]
    return stored._replace(reach=reach, rows=rows, roots=frozenset(walked), marks=tuple(marks))


def _bounded(run: Run, time: Linear, position: Linear) -> Linear:
    """Replace the clocks of inner loops by the latest row that they reach."""
    for loop in reversed(run.loops):
        if time.weight(loop.clock) and not position.weight(loop.clock):
            time = leave(loop, time)
    return time


def leave(loop: Loop, time: Linear) -> Linear:
    """A time on an inner loop's clock, seen from the loop around it."""
    if not time.weight(loop.clock):
        return time
    first, stop = loop.first, loop.stop
    if loop.rows is not None and loop.rows.moving:
        first, stop = ZERO, loop.rows.stop - loop.rows.first
    if stop is None or first is None:
        return time
    outer = time.substitute(loop.clock, ZERO).has(Role.CLOCK)
    if stop.has(Role.CLOCK) or (outer and not stop.weight(LENGTH)):
        last = stop - 1
    elif first.has(Role.CLOCK) or outer:
        last = first + _SOME_BARS
    else:
        return time
    if time.weight(loop.clock) < 0:
        last = first
    if loop.now.weight(STRIDE) and time.weight(STRIDE):
        time = time - Linear.of(STRIDE) * time.weight(loop.clock)
    return time.substitute(loop.clock, last)


_SOME_BARS = Linear.of(Symbol("several"))


def next_bar(facts: Facts, deadline: Linear = ZERO) -> Facts:
    """A signal that read ahead on an earlier pass may have done so on the very last one."""
    if not (deadline.weight(STRIDE) or any(r.time.weight(STRIDE) for r in facts.reach)):
        return facts
    reach = [
        r._replace(time=r.time + Linear.of(STRIDE) - 1)
        if (r.cause is Cause.WINDOW or (r.cause is Cause.SHIFT and r.tested))
        and not r.time.weight(STRIDE)
        else r
        for r in facts.reach
    ]
    return facts._replace(reach=tuple(reach))
