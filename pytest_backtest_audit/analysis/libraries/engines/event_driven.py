"""zipline, pybroker, QuantConnect, vnpy and qstrader, whose callbacks see only the past."""

from __future__ import annotations

from functools import partial

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Linear, Role
from pytest_backtest_audit.analysis.domains.merging import derived
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import Rows, unknown_rows
from pytest_backtest_audit.analysis.ledger import Sighting
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.libraries.table import (
    ANY,
    Call,
    Setter,
    driver,
    function,
    method,
    package_of,
    setter,
)
from pytest_backtest_audit.analysis.operations import timing
from pytest_backtest_audit.analysis.operations.inputs import column, new_input, note_time_axis
from pytest_backtest_audit.analysis.recognise import costs, trades
from pytest_backtest_audit.analysis.recognise.validation import validate
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    Const,
    Data,
    External,
    Function,
    Value,
    constant,
    facts_of,
)

_ZIPLINE = "zipline quantopian"


@function(_ZIPLINE, "get_datetime")
def _now(call: Call) -> Value:
    return common.now(call.run)


@method("getDateTime getCurrentDateTime", of=ANY)
def _time_of_bar(call: Call) -> Value | None:
    """pyalgotrade's bars reach a callback as an unknown argument, so only the name tells."""
    return common.now(call.run) if "pyalgotrade" in call.run.ledger.libraries else None


@function(_ZIPLINE, "PerShare PerTrade PerDollar FixedSlippage FixedBasisPointsSlippage")
@function(common.JOINQUANT, "PerTrade OrderCost FixedSlippage PriceRelatedSlippage")
@function(_ZIPLINE, "NoCommission NoSlippage VolumeShareSlippage")
def _cost_model(call: Call) -> Value:
    amounts = [value for name, value in call.kwargs.items() if name != "volume_limit"] + call.args
    if call.name in ("FixedSlippage", "NoSlippage") and package_of(call.path) in _ZIPLINE:
        step = call.run.step("origin: this model fills any quantity at once")
        call.run.sight(Sighting.UNCAPPED_SIZE, (step,))
    free_by_default = call.name in ("NoCommission", "NoSlippage", "FixedSlippage")
    free = all(constant(value, 1) == 0 for value in amounts) and (free_by_default or amounts)
    return Const(0, call.run.step("")) if free else Const(1)


@function(_ZIPLINE, "AverageDollarVolume")
def _dollar_volume(call: Call) -> Value:
    volume = column(call.run, new_input(rows=unknown_rows()), "volume")
    return Data(volume._replace(trait=Trait.LIQUIDITY))


@function(_ZIPLINE, "set_commission set_slippage")
@function(common.JOINQUANT, "set_commission set_order_cost set_slippage")
def _set_costs(call: Call) -> Value:
    """Each of the two has a default that is not zero, so both must be switched off."""
    settings = call.run.engine_settings
    settings["slippage" if "slippage" in call.name else "fee"] = next(iter(call.values), NONE)
    if "slippage" in settings and "fee" in settings:
        for name in ("slippage", "fee"):
            costs.engine_setting(call.run, settings[name])
    return NONE


@function(common.VNPY, "BacktestingEngine")
@function("pybroker", "Strategy")
def _engine(call: Call) -> Value:
    return call.made(NOTHING)


@method("set_parameters", of=common.VNPY)
def _parameters(call: Call) -> Value:
    common.charge(call, "rate", "slippage")
    return NONE


@function("AlgorithmImports QuantConnect", "RollingWindow")
def _rolling_window(call: Call) -> Value:
    """Every index of it counts back from the present."""
    return Data(derived(timing.at_position(new_input().facts, call.run.engine_clock)))


@function("AlgorithmImports QuantConnect", "ConstantFeeModel")
def _fee_model(call: Call) -> Value:
    costs.engine_setting(call.run, call.arg(0))
    return NONE


@function("AlgorithmImports QuantConnect", "ConstantSlippageModel VolumeShareSlippageModel")
def _slippage_model(call: Call) -> Value:
    costs.engine_setting(call.run, call.arg(0) or Const(1))
    return NONE


@driver("qstrader")
def _alpha_model(run: Run, cls: Class) -> None:
    if any(base.endswith("AlphaModel") for base in cls.library_bases):
        weights = common.callback(run, run.instance_of(cls), "__call__", common.now(run))
        common.trade_result(run, facts_of(weights)._replace(rows=None))


@function("pybroker", "StrategyConfig")
def _configuration(call: Call) -> Value:
    common.charge(call, "fee_amount")
    return call.made(NOTHING)


@function("pybroker", "indicator")
def _indicator(call: Call) -> Value:
    """Indicator functions get whole arrays, and every bar of the result may be traded on."""
    bars = new_input("bars", loaded=True)
    note_time_axis(bars.facts)
    result = call.run.call(call.arg(1, "fn") or NONE, [bars, *call.args[2:]], call.kwargs)
    trades.order(call.run, facts_of(result), "decision: the strategy reads this indicator")
    return call.made(NOTHING)


@function("pybroker", "model")
def _model(call: Call) -> Value:
    call.run.engine_settings["trainer"] = call.arg(1, "fn") or NONE
    return call.made(NOTHING)


@method("walkforward", of="pybroker")
def _walk_forward(call: Call) -> Value:
    """The engine trains on one window and trades the next, `lookahead` bars later."""
    run, table = call.run, call.data.members.get(0)
    trainer = run.engine_settings.get("trainer")
    if isinstance(table, Data) and table.facts.rows and isinstance(trainer, Function):
        cut = Linear.fresh("t", Role.CLOCK)
        start = cut + call.size(None, "lookahead") - 1
        windows = Rows(table.facts.rows.first, cut), Rows(start, start + Linear.fresh("window"))
        train, test = (table.map(partial(timing.take, run, rows=rows)) for rows in windows)
        model = run.call(trainer, [Data(Facts(Kind.NAME)), train, test])
        for fitted in facts_of(model).marked(Taint.FITTED):
            validate(run, fitted, test.facts)
    return new_input()


@setter("buy_shares sell_shares")
def _order(run: Run, context: Value, size: Value) -> None:
    trades.order(run, facts_of(size)._replace(rows=None))


def _fill_price(best: str) -> Setter:
    def set_price(run: Run, context: Value, price: Value) -> None:
        if isinstance(price, External) and price.path.endswith(f"PriceType.{best}"):
            step = run.step(f"origin: fills at the bar's {best.lower()}")
            run.sight(Sighting.EXTREME_FILL, (step,))

    return set_price


setter("buy_fill_price")(_fill_price("LOW"))
setter("sell_fill_price")(_fill_price("HIGH"))
