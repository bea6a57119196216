"""What engines have in common: orders, runs and costs."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.merging import blend, blend_all, only_marks
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import unknown_rows
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method, package_of
from pytest_backtest_audit.analysis.libraries.unknown_code import fetched
from pytest_backtest_audit.analysis.operations import fates, timing
from pytest_backtest_audit.analysis.operations.inputs import new_input, note_time_axis
from pytest_backtest_audit.analysis.recognise import costs, selection, trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    Data,
    Function,
    Instance,
    Value,
    constant,
    facts_of,
    members_of,
    options_of,
    parts_of,
)

# A hosted strategy gets these names without importing them, which makes their package unknown.
JOINQUANT = "unknown jqdata jqfactor jqlib kuanke"
VNPY = "vnpy vnpy_ctastrategy vnpy_portfoliostrategy vnpy_ctabacktester"
# These call a strategy back as each bar or tick arrives.
_CALLING_BACK = f"zipline quantopian AlgorithmImports QuantConnect rqalpha jqdata {VNPY}"
_CALLING_BACK += " nautilus_trader pyalgotrade qstrader"
_OTHERS = "backtrader backtesting vectorbt vectorbtpro freqtrade bt pybroker"
ENGINES = frozenset(f"{_CALLING_BACK} {_OTHERS} moonshot qlib".split())
_CLOSINGS = "liquidate Liquidate close_position close_all_positions"
_ORDERS = (
    "buy sell order order_target order_target_percent order_target_size order_target_value"
    " order_value order_percent buy_bracket sell_bracket set_holdings SetHoldings market_order"
    f" MarketOrder limit_order LimitOrder {_CLOSINGS} submit_order place_order"
    " create_order enterLong enterShort order_optimal_portfolio open_position"
    " go_long go_short place_buy_order place_sell_order execute_order execute_trade"
)


@method(_ORDERS, of=ANY)
@function(ANY, _ORDERS)
@method("close", of="backtrader backtesting")
@method("short cover send_order set_target set_target_pos", of=VNPY)
@method("marketOrder limitOrder stopOrder enterLongLimit enterShortLimit", of="pyalgotrade")
@function("AlgorithmImports QuantConnect", "Insight price Price PortfolioTarget")
@function("qstrader", "FixedSignalsAlphaModel SingleSignalAlphaModel")
@function("vectorbt vectorbtpro", "order_nb close_position_nb")
@method("submit_order_list", of="nautilus_trader")
@function("rqalpha unknown", "order_shares order_lots order_to order_target_portfolio")
@function("rqalpha unknown", "buy_open buy_close sell_open sell_close")
@function(JOINQUANT, "margincash_open margincash_close marginsec_open marginsec_close")
def place_order(call: Call) -> Value:
    run = call.run
    flat = call.name in ("close", *_CLOSINGS.split())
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


@method("signal_add set_signal", of="backtrader backtesting")
def _signal(call: Call) -> Value:
    trades.order(call.run, call.inputs(1), "decision: the engine trades this signal")
    return NONE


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
@function(ANY, "history attribute_history history_bars history_ticks")
@function(VNPY, "ArrayManager")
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
    node, run.node = run.node, defined.node  # no line of the user's calls it
    result = run.call(defined, [strategy, *args])
    run.node = node
    return result


def trade_result(run: Run, result: Facts) -> None:
    """The engine trades what the last callback returned."""
    run.scope, run.node = run.returned_at or (run.scope, run.node)
    trades.order(run, result, "decision: the engine trades this")


def feed(run: Run) -> Data:
    """The table that was last handed to the engine, or an unknown one."""
    given = [each for each in run.feeds if isinstance(each, Data) and each.facts.rows is not None]
    table = given[-1].map(lambda facts: facts) if given else new_input(loaded=True)
    note_time_axis(table.facts)
    return table


def calls_back(run: Run) -> bool:
    return not run.ledger.libraries.isdisjoint(_CALLING_BACK.split())


def is_strategy(cls: Class) -> bool:
    return any(package_of(base) in ENGINES for base in cls.library_bases)


def gets_events(cls: Class, method: Function) -> bool:
    name = method.name
    return name.startswith("on_") and name.endswith(("bar", "tick")) and is_strategy(cls)


def now(run: Run, bars_ago: int = 0) -> Data:
    return Data(Facts(Kind.DATE, number=run.engine_clock - bars_ago))


def context(run: Run, name: str) -> Data:
    """What an engine hands to each of a strategy's functions, with its clocks."""
    shared = new_input(name)
    shared.members |= {"current_dt": now(run), "now": now(run), "previous_date": now(run, 1)}
    return shared


def event(run: Run) -> Data:
    """The bar or tick that has just arrived."""
    arrived = Data(timing.at_position(new_input().facts, run.engine_clock))
    arrived.members.update(dict.fromkeys(("datetime", "ts_event", "ts_init"), now(run)))
    return arrived


@function("backtesting", "Backtest FractionalBacktest", first=True)
@function("zipline rqalpha", "run_algorithm run_func")
@method("addstrategy optstrategy", of="backtrader", first=True)
@method("add_strategy add_strategies add_execution", of=ANY)
def _hand_over(call: Call) -> None:
    """The engine will call this strategy, whichever module defines it."""
    for value in call.values:
        for given in [each for one in members_of(value) for each in options_of(one)]:
            if isinstance(given, (Function, Class)):
                call.run.handed_over.append(given)
