"""numpy: statistics, orderings and bins, and the methods of the same names."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import derived, only_marks
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import unknown_rows
from pytest_backtest_audit.analysis.libraries.table import (
    Call,
    crosswise,
    function,
    is_kind,
    method,
    operation,
)
from pytest_backtest_audit.analysis.operations import arithmetic, learning, reducing, tables, timing
from pytest_backtest_audit.analysis.operations.inputs import use
from pytest_backtest_audit.analysis.recognise import selection
from pytest_backtest_audit.analysis.values import Data, Items, Value, constant, facts_of, members_of


@operation("mean nanmean average std nanstd var nanvar median nanmedian sum nansum prod nanprod")
@operation("min max nanmin nanmax amin amax ptp any all")
@method("product skew kurt kurtosis sem mad count nunique n_unique mode describe value_counts")
def _statistic(call: Call) -> Value:
    return reduced(call, crosswise(call, 1))


@operation("quantile nanquantile percentile nanpercentile")
def _quantile(call: Call) -> Value:
    return reduced(call, crosswise(call, 2))


def reduced(call: Call, across: bool) -> Value:
    run, data = call.run, call.data
    if data.maker == tables.TRANSPOSED and call.option(None, "axis", default=0) in (0, 1):
        across = not across
    listed = (
        call.args
        and isinstance(call.args[0], Items)
        and call.args[0].contents.presence.rows is None
    )
    if listed and call.name in reducing.EXTREMES and not facts_of(data).marked(Taint.SCORE):
        return arithmetic.extreme(run, call.name[-3:], list(members_of(call.args[0])))
    if across or listed or (data.maker == tables.LAYERS and _down_the_layers(call)):
        if call.name in reducing.EXTREMES and len(data.slots) > 1 and not data.facts.reach:
            return arithmetic.extreme(run, call.name[-3:], [Data(f) for f in data.columns.values()])
        return Data(reducing.across(run, facts_of(data), call.name))
    return call.each(lambda facts: reducing.statistic(run, facts, call.name))


def _down_the_layers(call: Call) -> bool:
    """With no axis, a table's method reduces along the first; numpy's reduce along all."""
    return bool(call.option(1, "axis", default=None if call.path else 0) == 0)


@operation("cov corr corrcoef corrwith autocorr histogram")
@function("numpy", "norm svd eig eigh")
def _joint_statistic(call: Call) -> Value:
    inputs = call.inputs()
    use(call.data.facts)
    if crosswise(call):
        return Data(reducing.across(call.run, derived(inputs), call.name))
    if "corr" in call.name and any(is_kind(value, Kind.FORECAST) for value in call.values):
        learning.evaluate(call.run, derived(inputs, Kind.FORECAST))
    kind = Kind.RETURN if timing.lead(inputs) or call.name != "cov" else Kind.PLAIN
    return Data(reducing.statistic(call.run, derived(inputs, kind), call.name))


@function("numpy", "polyfit lstsq")
@function("scipy", "linregress lstsq theilslopes")
def _regression(call: Call) -> Value:
    x, y = facts_of(call.arg(0, "x")), facts_of(call.arg(1, "y"))
    return Data(learning.regression(call.run, x, y))


@operation("argmax argmin nanargmax nanargmin")
@method("idxmax idxmin arg_max arg_min")
def _best(call: Call) -> Value:
    facts = facts_of(call.data)
    if facts.rows is None:
        return Data(selection.winner(call.run, facts))
    if crosswise(call, 1) or facts.grouping is not None:
        return Data(derived(facts, Kind.POSITION)._replace(grouping=None))
    found = reducing.over_time(call.run, derived(facts), call.name if facts.quotes else "argmax")
    kind = Kind.DATE if call.name.startswith("idx") else Kind.INDEX
    offset = Linear.fresh("several") + (facts.rows.first if kind is Kind.DATE else 0)
    # Of a mask, it is the first row that passes, which needs no later one.
    marks = facts.marks if facts.kind is Kind.POSITION else found.marks
    return Data(Facts(kind, marks=marks, number=offset))


@operation("argsort")
@function("numpy", "sort")
@function("scipy", "rankdata")
def _order(call: Call) -> Value:
    facts = facts_of(call.data)
    if facts.rows is None:
        return Data(derived(selection.rank(call.run, facts), Kind.NAME))
    if facts.kind is Kind.DATE:
        return call.data
    if crosswise(call, 1) or call.option(None, "axis") == -1:
        return Data(derived(facts))
    ranks = reducing.ranked(call.run, facts, call.name)
    return Data(
        ranks
        if call.name == "rankdata" or not facts.rows.moving
        else derived(ranks)._replace(rows=unknown_rows())
    )


@operation("unique")
def _unique(call: Call) -> Value:
    facts = call.data.facts
    if facts.kind in (Kind.DATE, Kind.NAME):
        return call.data
    return Data(Facts(Kind.NAME, marks=only_marks(facts, *selection.INHERITED).marks))


@function("pandas", "get_dummies")
def _indicators(call: Call) -> Value:
    is_table = len(call.data.slots) > 1 or "columns" in call.kwargs
    return call.data.map(lambda facts: facts if is_table else derived(facts, Kind.POSITION))


@function("numpy", "digitize")
@function("pandas", "cut")
def _bins(call: Call) -> Value:
    edges = call.arg(1, "bins")
    if isinstance(constant(edges), int):
        return call.each(lambda facts: reducing.ranked(call.run, facts, "cut", Kind.POSITION))
    return Data(derived(call.inputs(), Kind.POSITION))
