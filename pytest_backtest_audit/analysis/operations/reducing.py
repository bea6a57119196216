"""Statistics: over time, across instruments, within groups, and running totals."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import derived, hedged, with_marks
from pytest_backtest_audit.analysis.domains.quotes import Field, Interval
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Bar, Grouping
from pytest_backtest_audit.analysis.domains.time import Phase
from pytest_backtest_audit.analysis.ledger import Decision
from pytest_backtest_audit.analysis.operations import coarse_bars, timing
from pytest_backtest_audit.analysis.operations.inputs import note_time_axis, use
from pytest_backtest_audit.analysis.operations.prices import as_level
from pytest_backtest_audit.analysis.recognise import costs, selection, trades
from pytest_backtest_audit.analysis.run import Run

ADDITIVE = frozenset({"sum", "nansum", "prod", "product", "nanprod", "fsum"})
_AVERAGES = ADDITIVE | {"mean", "nanmean", "average"}
EXTREMES = frozenset({"max", "min", "nanmax", "nanmin", "amax", "amin"})
_COUNTS = frozenset({"count", "size", "len", "nunique", "n_unique"})
STATISTICS = _AVERAGES | EXTREMES | _COUNTS | {"std", "var", "median", "quantile", "skew"}
_TRUTHS = frozenset({"any", "all"})
_DEVIATIONS = ("std", "nanstd", "stdev", "pstdev")
RISK = "what is tested measures risk, as in solving for a size"
_RESULTS = (Kind.PNL, Kind.CASH)


def statistic(run: Run, facts: Facts, how: str) -> Facts:
    """Reduce along time, within groups if the value is grouped."""
    use(facts)
    if facts.grouping is Grouping.UNKNOWN and facts.kind is not Kind.PNL:
        doubt = run.step("path: passes through groups whose rows are unknown")
        facts = facts._replace(
            reach=tuple([r._replace(doubt=r.doubt or doubt) for r in facts.reach])
        )
    if facts.rows is None or facts.grouping in (Grouping.CROSS_SECTION, Grouping.UNKNOWN):
        return across(run, facts, how)
    if facts.grouping is Grouping.PERIOD:
        return binned(run, facts, how, Bar(run.step(_STAMPED), True, grouped=True))
    return over_time(run, facts, how)


_STAMPED = "origin: each period's value is stamped at its start but known only at its end"


def over_time(run: Run, facts: Facts, how: str, taint: Taint = Taint.STATISTIC) -> Facts:
    rows = facts.rows
    if rows is None:
        return facts
    if facts.kind in (Kind.DATE, Kind.INDEX):
        edge = rows.first if how in ("min", "first") else rows.stop - 1
        return timing.pick(run, facts, edge) if how == "max" else timing.at_position(facts, edge)
    if facts.kind in _RESULTS:
        trades.report(run, facts, compounding=how in ("prod", "product", "nanprod"))
        for event in facts.events if how in _DEVIATIONS else ():
            if isinstance(event, Decision):
                event.scored = True
        if how not in _COUNTS | _TRUTHS and not (rows.moving and how in ADDITIVE):
            # A peak or a drawdown describes a result; nobody puts the largest forward as a merit.
            scored = selection.score(run, derived(facts) if how in EXTREMES else facts)
            if any(isinstance(e, Decision) and not e.stands for e in facts.events):
                # It may yet turn out to be a feature that only looks like a profit.
                return with_marks(
                    scored, *over_time(run, derived(facts)._replace(events=()), how).marks
                )
            return hedged(scored, RISK, Taint.SCORE) if how in _DEVIATIONS else scored
    if how in ("prod", "product", "nanprod"):
        trades.compound(run, facts)
    last = timing.at_position(facts, rows.stop - 1)
    if facts.kind is Kind.PRESENCE or how in _COUNTS:
        return _completeness(run, facts, how)
    if how in _TRUTHS and not rows.moving:
        return Facts(Kind.POSITION, last.reach)
    result = derived(last, _kind_after(facts, how))
    if facts.earns and how in ADDITIVE and rows.moving:
        first = timing.at_position(facts, rows.first).earns[0]
        result = result._replace(kind=facts.kind, earns=(Interval(first.start, last.earns[0].end),))
    elif facts.quotes and how in EXTREMES and rows.moving:
        extreme = last.quotes[0]._replace(exact=False)
        ahead = any(reach.cause for reach in last.reach)
        result = result._replace(quotes=(extreme if ahead else as_level(extreme),))
    if not facts.reach or not facts.roots or (facts.trait is Trait.SOME_HOURS and how in EXTREMES):
        return result
    span = "the whole sample" if rows.reach_the_end and rows.first.sign != 1 else "all these rows"
    mark = run.mark(taint, f"origin: computed from {span} at once", facts, how)
    if _may_be_one_date(run, facts, how):
        mark = mark._replace(hedge="these rows may be one date's instruments")
    if facts.kind is Kind.RETURN and how in _AVERAGES:
        for loop in run.loops:
            loop.scores.append(mark)
    return with_marks(result, mark)


def _may_be_one_date(run: Run, facts: Facts, how: str) -> bool:
    """Totals, and ranks that are taken anew on each bar, are nearly always of a portfolio."""
    priced = any(quote.field is not Field.OTHER for quote in facts.quotes)
    if priced or facts.earns:
        return False
    return how in ("sum", "nansum") or (how in ("rank", "qcut") and run.timeline is not None)


def _completeness(run: Run, facts: Facts, how: str) -> Facts:
    # "Is it all missing?" and "is there any data?" drop nobody who ever traded.
    strict = (facts.trait, how) in ((Trait.MISSING, "any"), (Trait.PRESENT, "all"))
    harmless = how in _TRUTHS and not strict
    if not facts.roots or how in ("size", "nunique", "n_unique") or harmless:
        return NOTHING
    how = "count" if (facts.trait, how) == (Trait.PRESENT, "sum") else how
    label = "origin: looks at how complete each history is over the whole sample"
    return Facts(Kind.PRESENCE, marks=(run.mark(Taint.COMPLETE, label, facts, how),))


def _kind_after(facts: Facts, how: str) -> Kind:
    if facts.kind in (Kind.SCORE, Kind.PVALUE, Kind.COST, Kind.PRESENCE, Kind.NAME):
        return facts.kind
    if how in _TRUTHS or (facts.kind is Kind.POSITION and how in EXTREMES):
        return Kind.POSITION
    if how in _AVERAGES and facts.kind in (*_RESULTS, Kind.TURNOVER):
        return facts.kind
    return Kind.TOTAL if how in ("sum", "nansum") else Kind.PLAIN


def across(run: Run, facts: Facts, how: str) -> Facts:
    """Reduce across instruments or columns, which keeps the time axis."""
    if facts.rows is None and facts.kind in (Kind.SCORE, Kind.PVALUE) and how in EXTREMES:
        return selection.extreme(run, facts, how)
    if facts.earns and how in _AVERAGES:
        return trades.hold(run, facts)._replace(grouping=None)
    result = derived(facts, _kind_after(facts, how))._replace(grouping=None)
    if facts.kind is Kind.SCORE and how in (*_DEVIATIONS, "var") and facts.marked(Taint.VARIANT):
        return selection.counting_trials(run, result)
    if facts.trait is Trait.TRADED and how in ADDITIVE:
        return result._replace(trait=Trait.NETTED)
    if facts.kind is Kind.CASH and how in ADDITIVE:
        return result._replace(quotes=facts.quotes)
    if facts.kind is Kind.DATE:
        return result._replace(kind=Kind.DATE, number=facts.number)
    return result


def binned(run: Run, facts: Facts, how: str, bar: Bar) -> Facts:
    """Aggregate into coarser bars."""
    note_time_axis(facts)
    facts = facts._replace(grouping=None, raw=None)
    if facts.kind in _RESULTS:
        trades.report(run, facts, compounding=how == "prod")
        return facts
    if facts.kind is Kind.DATE:
        return facts._replace(sparse=True)
    if facts.trait is Trait.SOME_HOURS:
        # An opening range is known long before its day ends.
        bar = bar._replace(stamped_at_start=False)
    if how == "first" and facts.quotes and facts.quotes[0].field is Field.OPEN:
        return facts._replace(bar=bar)
    if how in ("first", "ffill", "asfreq", "pad"):
        return facts._replace(bar=bar._replace(stamped_at_start=False))
    kept = how in ("last", "ohlc", "agg") or how in EXTREMES or (facts.earns and how in _AVERAGES)
    result = facts if kept else derived(facts, _kind_after(facts, how))
    opening = how == "agg" and all(r.phase is Phase.OPEN for r in facts.reach)
    if how in _COUNTS:
        result = result._replace(reach=())
    elif not opening and how != "agg":
        closing = [r._replace(phase=max(r.phase, Phase.DURING)) for r in result.reach]
        result = result._replace(reach=tuple(closing)) if facts.quotes else result
    return result._replace(bar=bar, number=None)


def broadcast(run: Run, facts: Facts, how: str) -> Facts:
    """A group's statistic, repeated on each of the group's rows."""
    if facts.rows is None:
        return across(run, facts, how)
    result = statistic(run, facts, how)
    if facts.grouping is Grouping.PERIOD:
        return coarse_bars.spread(run, result)
    kind = Kind.PLAIN if result.kind is Kind.PRESENCE and how in _COUNTS else result.kind
    return result._replace(kind=kind, rows=facts.rows, roots=facts.roots, grouping=facts.grouping)


def ranked(run: Run, facts: Facts, how: str = "rank", kind: Kind = Kind.PLAIN) -> Facts:
    """Each row set against all the others: a rank, a bucket or a scaled value."""
    if facts.kind in (Kind.SCORE, Kind.PVALUE) and facts.rows is None:
        return selection.rank(run, facts)
    whole = broadcast(run, facts._replace(kind=Kind.PLAIN, earns=(), quotes=()), how)
    return with_marks(derived(facts, kind), *whole.marks)


def accumulate(run: Run, facts: Facts, how: str) -> Facts:
    """A running sum, product or extreme."""
    note_time_axis(facts)
    costs.report(facts)
    if how == "prod":
        trades.compound(run, facts)
    if facts.backwards and facts.rows is not None:
        return timing.windowed(run, facts, Linear.fresh("many"))
    if facts.kind in _RESULTS:
        trades.report(run, facts, compounding=how == "prod" or facts.kind is Kind.CASH)
        return derived(facts, facts.kind)
    if facts.kind in (Kind.POSITION, Kind.COST, Kind.PRESENCE):
        return derived(facts, facts.kind)
    if facts.earns and how in ADDITIVE:
        return derived(facts)._replace(quotes=(facts.earns[0].end,))
    return derived(facts)
