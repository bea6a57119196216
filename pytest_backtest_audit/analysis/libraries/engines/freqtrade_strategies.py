"""freqtrade: `populate_*` gets the whole history, and the engine lags the signals itself."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import Bar, unknown_rows
from pytest_backtest_audit.analysis.ledger import Sighting
from pytest_backtest_audit.analysis.libraries import indicators
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, driver, function, method
from pytest_backtest_audit.analysis.operations import fates, tables
from pytest_backtest_audit.analysis.operations.inputs import new_input, note_time_axis
from pytest_backtest_audit.analysis.recognise import trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    Const,
    Data,
    Function,
    Instance,
    Items,
    Value,
    constant,
    facts_of,
    text_of,
    unknown,
)

_STAGES = ("indicators", "entry_trend", "buy_trend", "exit_trend", "sell_trend")
_FREQAI_STAGES = (
    "feature_engineering_expand_all",
    "feature_engineering_expand_basic",
    "feature_engineering_standard",
    "set_freqai_targets",
)
_SIGNALS = ("enter_long", "enter_short", "exit_long", "exit_short", "buy", "sell")
_DECIDING = ("custom_exit", "custom_stoploss", "confirm_trade_entry", "confirm_trade_exit")
_BEST_PRICES = {"custom_entry_price": Field.LOW, "custom_exit_price": Field.HIGH}
_CANDLE = "origin: each coarse candle carries its opening time but is known only at its close"


@driver("freqtrade")
def _drive(run: Run, cls: Class) -> None:
    if not any(cls.find(f"populate_{stage}") for stage in _STAGES):
        return
    strategy = run.instance_of(cls)
    candles = _candles()
    run.engine = "freqtrade"
    run.engine_settings["timeframe"] = cls.find("timeframe") or NONE
    candles.slots.update(_informative_columns(run, strategy))
    _freqai_features(run, strategy)
    for stage in _STAGES:
        result = common.callback(run, strategy, f"populate_{stage}", candles, new_input("metadata"))
        candles = result if isinstance(result, Data) else candles
    for name in _SIGNALS:
        if name in candles.slots:
            _trade_column(run, candles, name, f"decision: the engine trades `{name}`")
    run.each_bar(candles.facts, partial(_callbacks, run, strategy))
    run.engine = ""


def _candles() -> Data:
    candles = new_input("candles", loaded=True)
    note_time_axis(candles.facts)
    return candles


def _trade_column(run: Run, candles: Data, name: str, label: str) -> None:
    run.scope, run.node = run.stored_at.get(name, (run.scope, run.node))
    trades.order(run, candles.slots[name], label)


def _informative_columns(run: Run, strategy: Instance) -> dict[Hashable, Facts]:
    """What `@informative` methods add, once each of their candles has closed."""
    columns: dict[Hashable, Facts] = {}
    for name, member in [item for cls in strategy.cls.lineage for item in cls.slots.items()]:
        if not isinstance(member, Function) or "informative" not in member.decorators:
            continue
        made = common.callback(run, strategy, str(name), _candles(), new_input("metadata"))
        for marker in member.markers:
            if isinstance(marker, Data) and marker.maker.endswith("informative"):
                for column, facts in tables.as_data(made).columns.items():
                    columns[_informative_name(marker, str(column))] = facts
    return columns


def _informative_name(marker: Data, column: str) -> str:
    timeframe, asset, pattern = (
        text_of(marker.members.get(place) or marker.members.get(name))
        for place, name in enumerate(("timeframe", "asset", "fmt"))
    )
    base, _, quote = asset.partition(":")[0].lower().partition("/")
    name = pattern or ("{base}_{quote}_{column}_{timeframe}" if asset else "{column}_{timeframe}")
    parts = {"base": base, "quote": quote, "BASE": base.upper(), "QUOTE": quote.upper()}
    for field, text in (parts | {"asset": asset, "column": column, "timeframe": timeframe}).items():
        name = name.replace(f"{{{field}}}", text)
    return name


@function("freqtrade", "informative")
def _informative(call: Call) -> Value:
    return call.made(Facts())


def _freqai_features(run: Run, strategy: Instance) -> None:
    """FreqAI's model reads every column that starts with `%`, and learns those with `&`."""
    for name in _FREQAI_STAGES:
        if isinstance(stage := strategy.cls.find(name), Function):
            run.node = stage.written.node
            table = tables.as_data(run.call(stage, [strategy, _candles()]))
            for column, facts in table.columns.items():
                if str(column).startswith("%"):
                    _trade_column(run, table, str(column), "decision: the model reads this feature")
                elif str(column).startswith("&"):
                    fates.learnt(run, facts)


def _callbacks(run: Run, strategy: Instance, now: Linear) -> None:
    """The analysed frame ends at the present in these, but one that the strategy kept does not."""
    for name in (*_DECIDING, *_BEST_PRICES):
        if not isinstance(defined := strategy.cls.find(name), Function):
            continue
        run.node = defined.written.node
        clock = Data(Facts(Kind.DATE, number=now))
        result = facts_of(run.call(defined, [strategy], {"current_time": clock}))
        best = _BEST_PRICES.get(name)
        if best is None:
            common.trade_result(run, result._replace(rows=None))
        # A custom price fills if the candle reaches it, as its own extreme always does.
        elif any(q.field is best and q.exact and q.time == now for q in result.quotes):
            run.scope, run.node = run.returned_at or (run.scope, run.node)
            step = run.step(f"origin: fills at the candle's own {best.value}")
            run.sight(Sighting.EXTREME_FILL, (step,))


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
    if call.run.timeline is not None and call.name == "get_pair_dataframe":
        return new_input(rows=unknown_rows())  # in a callback it ends at the present
    candles = _candles()
    timeframe = call.arg(2, "timeframe")
    if not text_of(timeframe) or text_of(timeframe) == text_of(
        call.run.engine_settings.get("timeframe")
    ):
        return candles
    return Data(candles.facts._replace(bar=Bar(call.run.step(_CANDLE), True)))


@function("technical", "resample_to_interval")
def _resample(call: Call) -> Value:
    minutes = call.option(1, "interval")
    bar = Bar(call.run.step(_CANDLE), True, minutes if isinstance(minutes, int) else 0)
    return Data(call.data.facts._replace(bar=bar, raw=None))


@function("freqtrade technical", "merge_informative_pair resampled_merge")
def _delayed_merge(call: Call) -> Value:
    coarse = tables.as_data(call.arg(1, "informative", "resampled"))
    if call.name == "resampled_merge":
        pattern = f"resample_{coarse.facts.bar.minutes if coarse.facts.bar else 0}_", ""
    elif call.option(5, "append_timeframe", default=True) is False:
        suffix = text_of(call.arg(7, "suffix"))
        pattern = "", f"_{suffix}" if suffix else ""
    else:
        pattern = "", f"_{text_of(call.arg(3, 'timeframe_inf'))}"
    result = call.data.map(lambda facts: facts)
    for name, facts in coarse.columns.items():
        result.slots[str(name).join(pattern)] = facts._replace(bar=None)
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
