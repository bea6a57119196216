"""vectorbt, bt and Moonshot, which take whole tables of signals."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import THIS_ROW, Linear
from pytest_backtest_audit.analysis.domains.merging import blend_all, derived, with_marks
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import unknown_rows
from pytest_backtest_audit.analysis.domains.time import Cause, Phase
from pytest_backtest_audit.analysis.ledger import Sighting
from pytest_backtest_audit.analysis.libraries import indicators
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.libraries.table import (
    ANY,
    Call,
    driver,
    function,
    item_setter,
    method,
)
from pytest_backtest_audit.analysis.libraries.unknown_code import fetched, handed_over, note_dates
from pytest_backtest_audit.analysis.operations import comparison, timing
from pytest_backtest_audit.analysis.operations.inputs import new_input, note_time_axis
from pytest_backtest_audit.analysis.recognise import costs, trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    REST,
    Class,
    Const,
    Data,
    Function,
    Items,
    Mapping,
    Value,
    facts_of,
    unknown,
)

_VECTORBT = "vectorbt vectorbtpro"
_COSTS = ("fees", "fixed_fees", "slippage")
_LABEL_MAKERS = ("FMEAN", "FSTD", "FMIN", "FMAX", "FIXLB", "MEANLB", "LEXLB", "TRENDLB", "BOLB")
_SIGNALS = ("entries", "exits", "short_entries", "short_exits", "size")


def _trade(run: Run, signal: Facts, price: Facts) -> None:
    if signal.rows is None or signal.is_setting:
        return
    decision = trades.order(run, signal, "decision: the engine trades this signal")
    quote = price.quotes[0] if price.quotes else None
    if quote is not None and quote.field is not Field.OTHER:
        decision.time, decision.phase = quote.time, quote.phase
    on_close = decision.time == THIS_ROW and decision.phase is Phase.CLOSE
    closes = (Phase.CLOSE, Phase.UNSURE) if price is NOTHING else (Phase.CLOSE,)
    if on_close and any(r.time == THIS_ROW and r.phase in closes for r in signal.reach):
        run.sight(Sighting.ENGINE_CLOSE_FILL, (run.step("origin: fills on the signal's own bar"),))


@function(_VECTORBT, "from_signals from_orders from_holding")
def _portfolio(call: Call) -> Value:
    run, close = call.run, facts_of(call.arg(0, "close"))
    price = facts_of(call.kwargs["price"]) if "price" in call.kwargs else close
    by_place = call.args[1:5] if call.name == "from_signals" else call.args[1:2]
    signals = [facts_of(v) for v in (*by_place, *map(call.kwargs.get, _SIGNALS)) if v]
    for signal in signals:
        _trade(run, signal, price)
    common.charge(call, *_COSTS)
    profit = common.simulate(run, close, blend_all([*signals, call.inputs(1)._replace(rows=None)]))
    swept = [mark for signal in signals for mark in signal.marked(Taint.VARIANT)]
    portfolio = Data(with_marks(profit, *swept))
    portfolio.maker = "vectorbt.Portfolio"
    return portfolio


@function(_VECTORBT, "from_order_func")
def _order_function(call: Call) -> Value:
    """The function gets whole arrays, and the present row as `c.i`."""
    run, close = call.run, facts_of(call.arg(0, "close"))

    def bar(now: Linear) -> None:
        context = new_input("c")
        context.members |= {"i": Data(Facts(Kind.INDEX, number=now)), "close": Data(close)}
        run.call(call.arg(1, "order_func_nb") or NONE, [context, *call.args[2:]])

    run.each_bar(close, bar)
    portfolio = Data(common.simulate(run, close, NOTHING))
    portfolio.maker = "vectorbt.Portfolio"
    return portfolio


@method(ANY, of=_VECTORBT)
def _method(call: Call) -> Value:
    facts = call.data.facts
    if facts.kind is not Kind.PNL:
        return Data(comparison.as_signal(call.run, derived(call.inputs())))
    if call.name in ("returns", "value", "cumulative_returns", "daily_returns"):
        return Data(facts)
    return common.result_of(call.run, facts)


@function(_VECTORBT, "run run_combs")
def _indicator(call: Call) -> Value:
    run = call.run
    facts = facts_of(indicators.indicator(call))
    if any(f".{name}." in call.path for name in _LABEL_MAKERS):
        facts = timing.read_ahead(run, facts, Linear.fresh("its window"), Cause.WINDOW)
    if any(isinstance(value, Items) for value in call.values[1:]):
        facts = with_marks(facts, run.mark(Taint.VARIANT, "path: variants are tried", NOTHING))
    result = Data(facts)
    result.maker = call.path
    return result


@function(_VECTORBT, "download fetch pull")
@function("bt", "get")
def _download(call: Call) -> Value:
    note_dates(call.run, call.args, call.kwargs)
    prices = fetched(call.run, call.values)
    note_time_axis(prices.facts)
    return prices


@item_setter("vectorbt")
def _setting(run: Run, name: str, value: Value) -> None:
    if name in _COSTS:
        costs.engine_setting(run, value)


@function("bt", "WeighTarget SelectWhere SetStat")
def _algo(call: Call) -> Value:
    signal = facts_of(call.data)
    if call.name == "SetStat" and call.arg(1, "lag") is not None:
        signal = timing.shift(call.run, signal, Linear.fresh("its lag"))
    _trade(call.run, signal, NOTHING)
    return Data(Facts(marks=signal.marks))


@function("bt", "Rebalance RebalanceOverTime")
def _rebalance(call: Call) -> Value:
    trades.order(call.run, NOTHING, "decision: the engine trades what the algos chose")
    return Data(NOTHING)


@driver("bt")
def _own_algo(run: Run, cls: Class) -> None:
    """An algo leaves its choice in `target.temp`, and sees `universe` only up to now."""
    if cls.find("__call__") is None:
        return
    chosen, target = Mapping({REST: unknown()}), common.context(run, "target")
    target.members |= {"temp": chosen, "universe": new_input(rows=unknown_rows())}
    calls_back, run.calls_back = run.calls_back, True
    common.callback(run, run.instance_of(cls), "__call__", target)
    for name in ("selected", "weights", "stat"):
        if name in chosen.slots:
            common.trade_result(run, facts_of(chosen.slots[name])._replace(rows=None))
    run.calls_back = calls_back


@driver("moonshot")
def _stages(run: Run, cls: Class) -> None:
    """Each stage gets the last one's result, and any of them may hold the lag."""
    strategy, prices = run.instance_of(cls), common.feed(run)
    if (held := common.callback(run, strategy, "prices_to_signals", prices)) is None:
        return
    held = common.callback(run, strategy, "signals_to_target_weights", held, prices) or held
    lagged = Data(timing.shift(run, facts_of(held), Linear(1)))
    held = common.callback(run, strategy, "target_weights_to_positions", held, prices) or lagged
    common.trade_result(run, facts_of(held))
    if earned := common.callback(run, strategy, "positions_to_gross_returns", held, prices):
        trades.report(run, facts_of(earned), compounding=True)


@function("bt", "Backtest")
def _backtest(call: Call) -> Value:
    if isinstance(formula := call.kwargs.get("commissions"), Function):
        amount = call.run.call(formula, [unknown(), unknown()])
        costs.engine_setting(call.run, amount if isinstance(amount, Const) else Const(1))
    profit = common.simulate(
        call.run, facts_of(call.arg(1, "data")), Facts(marks=call.data.facts.marks)
    )
    return common.result_of(call.run, profit)


@function("bt")
def _other(call: Call) -> Value:
    handed_over(call.run, call.name, call.values)
    inputs = call.inputs()
    return Data(Facts(inputs.kind if inputs.kind is Kind.SCORE else Kind.PLAIN, marks=inputs.marks))
