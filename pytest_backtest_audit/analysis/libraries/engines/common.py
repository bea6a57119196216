"""What engines have in common: orders, runs and costs."""

from __future__ import annotations

from pytest_backtest_audit.analysis.facts import Facts, Field, Kind, unknown_rows
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method
from pytest_backtest_audit.analysis.libraries.unknown_code import fetched
from pytest_backtest_audit.analysis.merging import blend, blend_all, only_marks
from pytest_backtest_audit.analysis.operations import costs, fates, selection, trades
from pytest_backtest_audit.analysis.operations.inputs import new_input, note_time_axis
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    Data,
    Function,
    Instance,
    Value,
    constant,
    facts_of,
    parts_of,
)

ENGINES = frozenset(
    [
        "backtrader",
        "backtesting",
        "vectorbt",
        "vectorbtpro",
        "freqtrade",
        "zipline",
        "bt",
        "pybroker",
        "AlgorithmImports",
        "QuantConnect",
        "pyalgotrade",
        "qstrader",
        "moonshot",
        "quantopian",
    ]
)
_ORDERS = (
    "buy sell order order_target order_target_percent order_target_size order_target_value"
    " order_value order_percent buy_bracket sell_bracket set_holdings SetHoldings market_order"
    " MarketOrder limit_order LimitOrder liquidate Liquidate submit_order place_order"
    " create_order enterLong enterShort order_optimal_portfolio open_position close_position"
    " go_long go_short place_buy_order place_sell_order execute_order execute_trade"
)


@method(_ORDERS, of=ANY)
@function(ANY, _ORDERS)
@method("close", of="backtrader backtesting")
def place_order(call: Call) -> Value:
    run = call.run
    flat = call.name in ("close", "liquidate", "Liquidate", "close_position")
    run.closings += flat or ("target" in call.name and 0 in map(constant, call.values))
    given = [facts_of(value) for value in call.values[0 if call.path else 1 :]]
    known = [facts for facts in given if not facts.is_setting and facts.raw is None]
    prices = [q for f in known if f.rows is None and f.kind is Kind.PLAIN for q in f.quotes]
    quoted = [q._replace(sign=-1) for q in prices if q.field not in (Field.OTHER, Field.VOLUME)]
    if quoted and not run.ledger.libraries & ENGINES and run.timeline is not None:
        trades.pay(run, Facts(), tuple(quoted[:1]))
    else:
        what = blend_all(known)
        # One call places one order, whatever series its arguments were read from.
        trades.order(run, what if run.timeline else what._replace(rows=None))
    return new_input(rows=unknown_rows())


def own_order(run: Run, arguments: list[Value]) -> None:
    """A call of a function that the settings name. Prices are what it fills at, not signals."""
    parts = [
        facts
        for value in arguments
        if not isinstance(value, Instance) or value.cls.fields
        for facts in parts_of(value)
        if facts.raw is None and not fates.is_outcome(run, facts)
    ]
    trades.order(run, blend_all(parts))


@method("history History get_analyzed_dataframe get_history", of=ANY)
@function(ANY, "history attribute_history")
def _trailing(call: Call) -> Value:
    """An engine's history ends at the present."""
    table = fetched(call.run, call.values[1:])
    return Data(table.facts._replace(rows=unknown_rows()))


def simulate(run: Run, prices: Facts, settings: Facts) -> Facts:
    """The profit of an engine's run over these prices."""
    note_time_axis(prices)
    picked = only_marks(blend(prices, selection.as_parameter(settings)), *selection.INHERITED)
    return trades.simulate(run, prices, picked, "decision: the backtest is run on these rows")


def result_of(run: Run, profit: Facts) -> Data:
    trades.report(run, profit, compounding=True)
    return Data(selection.score(run, profit))


def charge(call: Call, *names: str) -> None:
    for name in names:
        costs.engine_setting(call.run, call.kwargs.get(name))


def callback(run: Run, strategy: Instance, name: str, *args: Value) -> Value | None:
    defined = strategy.cls.find(name)
    if not isinstance(defined, Function):
        return None
    run.node = defined.node  # no line of the user's calls it
    return run.call(defined, [strategy, *args])


def feed(run: Run) -> Data:
    """The table that was last handed to the engine, or an unknown one."""
    given = [each for each in run.feeds if isinstance(each, Data) and each.facts.rows is not None]
    table = given[-1].map(lambda facts: facts) if given else new_input(loaded=True)
    note_time_axis(table.facts)
    return table
