"""Calls that we cannot see into pass on what their arguments know, with a doubt attached."""

from __future__ import annotations

from collections.abc import Iterable

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Role
from pytest_backtest_audit.analysis.domains.merging import (
    blend,
    blend_all,
    derived,
    informed,
    with_marks,
)
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, Rows, unknown_rows
from pytest_backtest_audit.analysis.operations import dates, fates, timing, vocabulary
from pytest_backtest_audit.analysis.operations.inputs import new_input
from pytest_backtest_audit.analysis.recognise import outputs, selection, trials
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Value, facts_of, own_facts, text_of

_ONLY_COMPUTE = frozenset({"numpy", "pandas", "polars", "scipy", "statsmodels", "math", "builtins"})
_DRAWING = vocabulary.words(
    "plot scatter bar hist heatmap imshow chart trace axhline axvline axvspan annotate tear"
)
_CANDLE_LISTS = ("fetch_ohlcv", "fetchOHLCV", "klines")
_STARTS = ("start", "start_date", "begin", "from_date", "fromdate", "from_", "since")
_ENDS = ("end", "end_date", "to_date", "todate", "to", "until")


def note_dates(run: Run, args: list[Value], kwargs: dict[str, Value]) -> None:
    typed = [value for value in args if dates.literal(value)]
    if kwargs:
        dates.note_bound(run, next((kwargs[k] for k in _STARTS if k in kwargs), None), start=True)
        dates.note_bound(run, next((kwargs[k] for k in _ENDS if k in kwargs), None), start=False)
    if len(typed) == 2:
        dates.note_bound(run, typed[0], start=True)
        dates.note_bound(run, typed[1], start=False)


def fetched(run: Run, values: list[Value], *, returned: bool = False) -> Data:
    """New data, which inherits how its instruments were picked."""
    known = [facts_of(value) for value in values]
    days = [f.number for f in known if f.kind is Kind.DATE and (f.rows is None or f.rows.moving)]
    dated = any(day is not None and day.has(Role.CLOCK) for day in days)
    dated |= run.timeline is not None and any(f.trait is Trait.DATED for f in known)
    live = dated or (bool(run.engine) and returned) or (returned and run.timeline is not None)
    result = new_input(
        loaded=not (returned and run.uncalled), rows=unknown_rows() if live else ALL_ROWS
    )
    for root in result.facts.roots:
        root.returned = returned
        root.candles = any("/klines" in text_of(value) for value in values)
        root.minutes = min(
            filter(None, map(vocabulary.bar_minutes, map(text_of, values))), default=0
        )
        root.requested = run.step("origin: these bars carry the time at which they open")
    inherited = [m for f in known for m in f.marked(*selection.INHERITED, Taint.MODEL_MEMORY)]
    return Data(with_marks(result.facts, *[m for m in inherited if m.taint is not Taint.VARIANT]))


def result_of(
    run: Run, name: str, args: list[Value], kwargs: dict[str, Value], maker: str = ""
) -> Value:
    values = [*args, *kwargs.values()]
    note_dates(run, args, kwargs)
    return trials.after_call(run, name, values, _passed_on(run, name, values, maker), seen=False)


def handed_over(run: Run, name: str, values: Iterable[Value], package: str = "") -> None:
    """Code that we cannot see may trade what it is given, unless it only computes or draws."""
    for value in values:
        if vocabulary.words(name) & _DRAWING or name.endswith("print"):
            fates.shown(run, value)
        elif package not in _ONLY_COMPUTE:
            fates.escapes(run, value, f"handed to `{name}`, whose code could not be read")


def _passed_on(run: Run, name: str, values: list[Value], maker: str) -> Value:
    for value in values:
        outputs.hand_on(run, value)
    tables = [v for v in values if isinstance(v, Data) and len(v.slots) > 1]
    parts = [selection.as_parameter(_given(run, value)) for value in values]
    market = [f for f in parts if f.reach and not f.is_setting and not _is_handle(f)]
    at_a_moment = any(f.rows is None and f.number and f.number.has(Role.CLOCK) for f in parts)
    if not market and parts and parts[0].kind is Kind.SCORE:
        return Data(parts[0])
    if not market or (at_a_moment and all(f.rows is not None for f in market)):
        result = fetched(run, values, returned=True)
        result.maker = maker
        for root in result.facts.roots:
            root.candles |= name.endswith(_CANDLE_LISTS)
        return result
    if market[0].kind is Kind.PNL and vocabulary.measures_performance(name):
        return Data(selection.score(run, market[0]))
    doubt = run.step(f"path: passes through `{name}`, which is not modelled")

    def doubted(facts: Facts) -> Facts:
        return facts._replace(
            # Only a whole series can be lagged; one bar's data is as late as it was.
            reach=tuple(
                [
                    r._replace(doubt=r.doubt or doubt) if facts.rows or r.cause else r
                    for r in facts.reach
                ]
            ),
            marks=tuple([m._replace(doubt=m.doubt or doubt) for m in facts.marks]),
        )

    whole = blend_all([*market, *[Facts(marks=f.marks) for f in parts if f not in market]])
    first = market[0]
    is_table = (
        bool(first.quotes) and first.quotes[0].field is Field.OTHER and first.rows is not None
    )
    base = informed(first, whole)._replace(raw=None, number=None) if is_table else derived(whole)
    if len(market) > 1 and any(
        f.rows and first.rows and not f.rows.same_as(first.rows) for f in market
    ):
        base = blend(base, Facts(rows=unknown_rows())) if base.rows else base
    clock = run.timeline and run.timeline.clock
    if clock and (present := tuple([r for r in whole.reach if r.time.anchor is clock])):
        base = Facts(reach=present, marks=whole.marks, trait=Trait.ANSWER)
    columns = tables[0].columns if tables else {}
    result = Data(doubted(base), {n: doubted(f) for n, f in columns.items()})
    days = [span for value in values if dates.literal(value) and (span := dates.span(value))]
    if len(days) == 2 and len(market) == 1 and (days[1][0] - days[0][1]).sign == 1:
        # Given a table and two dates, it works on the rows between them.
        result = result.map(lambda facts: timing.take(run, facts, Rows(days[0][0], days[1][0])))
    elif len(days) == 1 and run.loops and base.rows:
        result = result.map(lambda facts: facts._replace(rows=unknown_rows()))
    result.maker = maker
    return result


def _given(run: Run, value: Value) -> Facts:
    """Outside a loop through time, a name or a query says what to load, and is no data."""
    facts = own_facts(value)
    is_name = bool(text_of(value)) or (facts.kind is Kind.NAME and facts.rows is None)
    return facts._replace(reach=()) if is_name and run.timeline is None else facts


def _is_handle(facts: Facts) -> bool:
    """An object that unknown code made, such as a client: calling it gives new data."""
    raw = facts.raw
    return raw is not None and not raw.root.timed and (raw.root.returned or not raw.root.loaded)
