"""Data as it enters a program, and its columns."""

from __future__ import annotations

from collections.abc import Hashable

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import THIS_ROW, Linear, Role, Symbol
from pytest_backtest_audit.analysis.domains.merging import with_marks, without_marks
from pytest_backtest_audit.analysis.domains.quotes import Field, Interval, Quote
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Root, Rows, Series, oldest
from pytest_backtest_audit.analysis.domains.time import Phase, Reach
from pytest_backtest_audit.analysis.ledger import Act, Decision, trials_in
from pytest_backtest_audit.analysis.operations import vocabulary
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import HOLE, REST, Data

_CANDLE = ("timestamp", "open", "high", "low", "close", "volume")
_PHASES = {
    Field.OPEN: Phase.OPEN,
    Field.HIGH: Phase.DURING,
    Field.LOW: Phase.DURING,
    Field.VOLUME: Phase.DURING,
    Field.CLOSE: Phase.CLOSE,
}


def new_input(name: str = "k", *, loaded: bool = False, rows: Rows = ALL_ROWS) -> Data:
    """Something unknown: a table, a series or a setting, as its use will show."""
    series = Series(Root(loaded), Symbol(name))
    return Data(
        Facts(
            reach=(Reach(THIS_ROW, Phase.UNSURE, frozenset([series])),),
            rows=rows,
            roots=frozenset([series.root]),
            quotes=(Quote(THIS_ROW, Phase.UNSURE, Field.OTHER, series),),
            number=Linear.of(series.symbol),
            raw=series,
        )
    )


def use(facts: Facts) -> None:
    if facts.raw is not None:
        facts.raw.used = True


def note_time_axis(facts: Facts) -> None:
    use(facts)
    for root in facts.roots:
        root.timed = True


def note_order(facts: Facts) -> None:
    for root in facts.roots:
        root.ordered = True


def in_unknown_order(facts: Facts) -> bool:
    """A whole table as it was loaded. Many vendors list the newest row first."""
    table = facts.quotes[0].series if facts.quotes else None
    if table is None or table.parent is not None:
        return False
    return (table.root.loaded or table.root.returned) and not table.root.ordered


def dates_of(facts: Facts) -> Facts:
    """The time stamps of a value's rows."""
    if facts.rows is None:
        return Facts(Kind.NAME, facts.reach, without_marks(facts, Taint.STATISTIC).marks)
    kept = (Taint.EXCLUDED_DATES, Taint.UNPUBLISHED)
    return Facts(
        Kind.DATE,
        facts.gate.reach if facts.gate else (),
        (*facts.marked(*kept), *(facts.gate.marks if facts.gate else ())),
        rows=facts.rows,
        roots=facts.roots,
        number=THIS_ROW,
        bar=facts.bar,
        sparse=facts.sparse or facts.bar is not None,
    )


def column(run: Run, data: Data, name: Hashable) -> Facts:
    held = data.slots.get(name)
    if held is not None:
        if held.kind is Kind.NAME and (today := held.marked(Taint.SNAPSHOT)):
            trail = (today[0].trail[0], run.step("path: that column is read here"))
            return with_marks(without_marks(held, Taint.SNAPSHOT), today[0]._replace(trail=trail))
        held = _one_field(held, name) if len(held.quotes) > 1 and isinstance(name, str) else held
        placed = held.quotes and (held.rows or held.quotes[0].field is not Field.OTHER)
        return held if placed or not isinstance(name, str) else _as_price(held, name)
    base = data.slots[REST]
    text = name if isinstance(name, str) else ""
    if base.kind is Kind.SCORE or not (base.reach or base.quotes or base.rows):
        return _of_result(run, base, text)
    field = vocabulary.price_field(text)
    untouched = bool(base.quotes) and base.kind is Kind.PLAIN
    if text and field is Field.OTHER and (special := _not_a_price(run, base, text)) is not None:
        return special
    if field is not Field.OTHER and len(text) > 1:
        for root in base.roots:
            root.timed = True
        if base.rows is None and base.quotes and (series := base.quotes[0].series):
            series.root.of_bars = True
    facts = _narrowed(base, name, field)
    if text and field is Field.OTHER and HOLE not in text and facts.marks:
        # Which other columns were complete says nothing of one that is asked for by name.
        wide = not any(root.stacked for root in base.roots)
        facts = without_marks(facts, Taint.COMPLETE) if wide else facts
    if text and untouched and field is Field.OTHER:
        return _named_return(facts, text) or _of_result(run, facts, text)
    return facts


def as_named(entry: Data, name: str) -> Data:
    """An entry that may be any of a bar's fields is the one that it is asked for by."""
    facts = _one_field(entry.facts, name)
    return entry if facts is entry.facts else Data(facts)


def _one_field(facts: Facts, name: str) -> Facts:
    fields = {quote.field for quote in facts.quotes}
    if len(fields) < 2 or facts.rows is None or any(r.cause or r.tested for r in facts.reach):
        return facts
    field = vocabulary.price_field(name)
    quotes = tuple([quote for quote in facts.quotes if quote.field is field])
    if field is Field.OTHER or not quotes:
        return facts
    series = frozenset(quote.series for quote in quotes if quote.series)
    reach = [r._replace(phase=_PHASES[field], series=series or r.series) for r in facts.reach]
    return facts._replace(quotes=quotes, reach=tuple(reach))


def candle_field(row: Facts, place: object) -> str:
    """The name of a place in one of the lists that exchanges give as candles."""
    series = row.quotes[0].series if row.quotes and row.rows is None else None
    if series is None or series.parent is not None or not series.root.candles:
        return ""
    return _CANDLE[place] if type(place) is int and 0 <= place < len(_CANDLE) else ""


def filed_under(cell: Data, name: str) -> Data:
    """One cell of a row, whose column we could not tell, is what it is then named."""
    facts = cell.facts
    quote = facts.quotes[0] if len(facts.quotes) == 1 and facts.rows is None else None
    if quote is None or quote.field is not Field.OTHER or not quote.exact or quote.signal:
        return cell
    field = vocabulary.price_field(name)
    if field is Field.OTHER or quote.series is None or facts.kind is not Kind.PLAIN:
        return cell
    quote.series.root.of_bars = True
    return Data(_narrowed(facts, name, field))


def _of_result(run: Run, facts: Facts, name: str) -> Facts:
    """A key of what unknown code returned: `stats["sharpe"]` is a score, whatever made it."""
    is_profit = bool(vocabulary.words(name) & {"pnl", "profit", "equity"})
    if facts.kind is not Kind.PLAIN or not (is_profit or vocabulary.is_score(name)):
        return facts
    from_unknown_code = any(root.returned for root in facts.roots) or any(
        reach.doubt for reach in facts.reach
    )
    if not from_unknown_code:
        return facts
    if not vocabulary.is_score(name):
        return facts._replace(kind=Kind.PNL, quotes=(), raw=None)
    mark = run.mark(Taint.SCORE, "path: scored here", facts._replace(kind=Kind.PNL), name)
    tries = [trial.step for trial in trials_in(facts)]
    mark = mark._replace(trail=(*mark.trail, *tries[-1:]))
    picked = Facts(marks=facts.marks, rows=facts.rows, roots=facts.roots)
    if facts.marked(Taint.ROSTER, Taint.COMPLETE, Taint.FINAL_RANK):
        step = run.step("decision: the result of trading them")
        run.decide(Decision(Act.ORDER, step, picked, None, rows=facts.rows))
    return run.scored(mark, Facts(Kind.SCORE, marks=facts.marks))


def _not_a_price(run: Run, base: Facts, name: str) -> Facts | None:
    time = base.quotes[0].time if base.quotes else THIS_ROW if base.rows else None
    if vocabulary.is_instrument(name):
        for root in base.roots:
            root.stacked = True
        return Facts(Kind.NAME, () if base.rows else base.reach, base.marks, base.rows, base.roots)
    if vocabulary.is_listing_status(name):
        trait = Trait.DELISTED if vocabulary.is_departure(name) else Trait.LISTED
        return Facts(Kind.NAME, marks=base.marks, rows=base.rows, roots=base.roots, trait=trait)
    if vocabulary.is_period_end(name):
        stamp = dates_of(base)._replace(kind=Kind.DATE, number=time)
        label = "origin: the end of the fiscal period, weeks before its figures are published"
        return with_marks(stamp, run.mark(Taint.UNPUBLISHED, label, stamp))
    if vocabulary.is_date(name):
        if base.raw is not None and not base.raw.root.loaded and name.lower() == "period":
            return None
        stamp = dates_of(base) if base.rows else NOTHING
        period = vocabulary.period_of(name)
        stamp = stamp._replace(kind=Kind.DATE, number=time, period=period)
        opening = Trait.OPENING_TIME if "open" in vocabulary.words(name) else stamp.trait
        return stamp._replace(trait=Trait.AS_LOADED if period else opening)
    if vocabulary.is_other_date(name) and base.rows and not base.is_setting:
        return dates_of(base)._replace(number=THIS_ROW + Linear.fresh(name, Role.UNKNOWN))
    return None


def _child(series: Series, name: Hashable) -> Series:
    child = series.columns.get(name)
    if child is None:
        symbol = Symbol(name if isinstance(name, str) and name.isprintable() else "k")
        child = series.columns[name] = Series(series.root, symbol, series)
    return child


def _narrowed(base: Facts, name: Hashable, field: Field) -> Facts:
    phase = _PHASES.get(field)

    def narrow(quote: Quote) -> Quote:
        series = quote.series and _child(quote.series, name)
        if phase is None or quote.field is not Field.OTHER:
            return quote._replace(series=series)
        return quote._replace(series=series, field=field, phase=phase)

    reach = tuple(
        [
            r._replace(
                series=frozenset([_child(series, name) for series in r.series]),
                phase=phase or r.phase,
                # Whatever unknown code did to a table, its close is still the close.
                doubt=None if phase else r.doubt,
            )
            if r.phase is Phase.UNSURE and len(r.series) == 1
            else r
            for r in base.reach
        ]
    )
    raw = base.raw and _child(base.raw, name)
    return base._replace(
        reach=reach,
        quotes=tuple([narrow(quote) for quote in base.quotes]),
        earns=tuple([Interval(narrow(i.start), narrow(i.end), i.long) for i in base.earns]),
        raw=raw,
        number=Linear.of(raw.symbol) if raw and phase is None else None,
    )


def _named_return(facts: Facts, name: str) -> Facts | None:
    horizon = vocabulary.forward_horizon(name)
    if horizon is None and not vocabulary.is_return(name):
        return None
    for root in facts.roots:
        root.timed = True
    quote = facts.quotes[0]._replace(exact=False)
    if horizon is None:
        interval = Interval(quote._replace(time=quote.time - 1), quote)
    else:
        interval = Interval(quote, quote._replace(time=quote.time + horizon))
    return facts._replace(kind=Kind.RETURN, earns=(interval,), quotes=(), number=None, raw=None)


def _as_price(facts: Facts, name: str) -> Facts:
    """A column that is named as a price is one, however it was computed or simulated."""
    field = vocabulary.price_field(name)
    if field is Field.OTHER or len(name) == 1 or len(facts.reach) != 1 or facts.events:
        return facts
    reach = facts.reach[0]
    if reach.cause or reach.tested or facts.kind not in (Kind.PLAIN, Kind.CASH, Kind.RATIO):
        return facts
    series = _child(oldest(reach.series), name)
    phase = _PHASES[field]
    return facts._replace(
        kind=Kind.PLAIN,
        reach=(Reach(reach.time, phase, frozenset([series])),),
        quotes=(Quote(reach.time, phase, field, series),),
        earns=(),
    )
