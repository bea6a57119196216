"""freqtrade: `populate_*` gets the whole history, and the engine lags the signals itself."""

from __future__ import annotations

from pytest_backtest_audit.analysis.facts import Bar, Facts
from pytest_backtest_audit.analysis.libraries import indicators
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, driver, function, method
from pytest_backtest_audit.analysis.operations import tables, trades
from pytest_backtest_audit.analysis.operations.inputs import new_input, note_time_axis
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    Const,
    Data,
    Items,
    Value,
    constant,
    text_of,
    unknown,
)

_STAGES = ("indicators", "entry_trend", "buy_trend", "exit_trend", "sell_trend")
_SIGNALS = ("enter_long", "enter_short", "exit_long", "exit_short", "buy", "sell")
_CANDLE = "origin: each coarse candle carries its opening time but is known only at its close"


@driver("freqtrade")
def _drive(run: Run, cls: Class) -> None:
    if not any(cls.find(f"populate_{stage}") for stage in _STAGES):
        return
    strategy = run.instance_of(cls)
    candles: Value = new_input("candles", loaded=True)
    note_time_axis(tables.as_data(candles).facts)
    run.engine = "freqtrade"
    run.engine_settings["timeframe"] = cls.find("timeframe") or NONE
    for stage in _STAGES:
        result = common.callback(run, strategy, f"populate_{stage}", candles, new_input("metadata"))
        candles = result if isinstance(result, Data) else candles
    run.engine = ""
    for name in _SIGNALS:
        if isinstance(candles, Data) and name in candles.slots:
            run.scope, run.node = run.stored_at.get(name, (run.scope, run.node))
            trades.order(run, candles.slots[name], f"decision: the engine trades `{name}`")


@function("freqtrade", "IntParameter DecimalParameter RealParameter CategoricalParameter")
@function("freqtrade", "BooleanParameter")
def _parameter(call: Call) -> Value:
    """A range that reaches below zero can turn a lag into a lead."""
    low = call.arg(0, "low")
    parameter = Data(Facts())
    negative = call.name == "IntParameter" and isinstance(low, Const) and constant(low) < 0
    value = Const(constant(low), call.run.step("")) if negative else unknown()
    parameter.members.update({"value": value, "range": Items([value])})
    return parameter


@method("get_pair_dataframe historic_ohlcv", of=ANY)
def _other_candles(call: Call) -> Value | None:
    if call.run.engine != "freqtrade":
        return None
    candles = new_input("candles", loaded=True)
    note_time_axis(candles.facts)
    timeframe = call.arg(2, "timeframe")
    if not text_of(timeframe) or text_of(timeframe) == text_of(
        call.run.engine_settings.get("timeframe")
    ):
        return candles
    return Data(candles.facts._replace(bar=Bar(call.run.step(_CANDLE), True)))


@function("technical", "resample_to_interval")
def _resample(call: Call) -> Value:
    bar = Bar(call.run.step(_CANDLE), True)
    return Data(call.data.facts._replace(bar=bar, raw=None))


@function("freqtrade technical", "merge_informative_pair resampled_merge")
def _delayed_merge(call: Call) -> Value:
    coarse = tables.as_data(call.arg(1, "informative", "resampled"))
    suffix = text_of(call.arg(3, "timeframe_inf"))
    result = call.data.map(lambda facts: facts)
    for name, facts in coarse.columns.items():
        result.slots[f"{name}_{suffix}"] = facts._replace(bar=None)
    return result


@method("start", of=ANY)
def _freqai(call: Call) -> Value | None:
    """FreqAI returns predictions under the labels' names."""
    table = call.arg(1)
    if call.run.engine != "freqtrade" or not isinstance(table, Data):
        return None
    return tables.without_columns(table, None)


@function("freqtrade")
def _helper(call: Call) -> Value | None:
    return indicators.indicator(call) if "qtpylib" in call.path else None
