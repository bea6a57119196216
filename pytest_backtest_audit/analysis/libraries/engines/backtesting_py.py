"""backtesting.py: `init` sees every bar, and `next` sees the data and indicators up to now."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import derived, with_marks
from pytest_backtest_audit.analysis.ledger import Sighting
from pytest_backtest_audit.analysis.libraries import indicators
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.libraries.table import Call, driver, function, method, prop
from pytest_backtest_audit.analysis.operations import comparison, tables, timing
from pytest_backtest_audit.analysis.recognise import outputs, selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    Data,
    Instance,
    Items,
    Value,
)

_INDICATOR = "indicator"
_LAST_RUN = "_results"
_DRAWING = ("name", "plot", "overlay", "color", "scatter")


@driver("backtesting")
def _drive(run: Run, cls: Class) -> None:
    if cls.find("init") is None and cls.find("next") is None:
        return
    feed = common.feed(run)
    strategy = Instance(cls, {"data": feed})
    run.engine, run.constructing = "backtesting", True
    common.callback(run, strategy, "init")
    run.constructing = False
    revealed = {
        name: value
        for name, value in strategy.slots.items()
        if isinstance(value, Data) and (value is feed or _may_be_registered(value))
    }

    def bar(now: Linear) -> None:
        for name, value in revealed.items():
            strategy.slots[name] = value.map(
                lambda f: timing.take(run, f, f.rows._replace(stop=now + 1)) if f.rows else f
            )
        common.callback(run, strategy, "next")

    run.each_bar(feed.facts, bar)
    run.engine = ""


def _may_be_registered(value: Data) -> bool:
    return value.maker == _INDICATOR or any(reach.doubt for reach in value.facts.reach)


def _registered(value: Value) -> Value:
    if isinstance(value, Items) and not value.contents.more:
        return Items(map(_registered, value.contents.items))
    result = tables.as_data(value).map(lambda facts: facts)
    result.maker = _INDICATOR
    return result


@method("I", of="backtesting")
def _indicator(call: Call) -> Value:
    options = {name: value for name, value in call.kwargs.items() if name not in _DRAWING}
    return _registered(call.run.call(call.arg(1, "func") or NONE, call.args[2:], options))


@prop("df s")
def _as_pandas(run: Run, data: Data, name: str) -> Value | None:
    return data if run.engine == "backtesting" else None


@function("backtesting", "crossover cross")
def _crossover(call: Call) -> Value:
    facts = derived(call.inputs())
    latest = timing.pick(call.run, facts, facts.rows.stop - 1) if facts.rows else facts
    return Data(comparison.as_signal(call.run, latest))


@function("backtesting", "Backtest FractionalBacktest")
def _backtest(call: Call) -> Value:
    run = call.run
    if call.option(None, "trade_on_close") is True:
        step = run.step("origin: orders now fill at the close that made the signal")
        run.sight(Sighting.CLOSE_FILL_SWITCH, (step,))
    common.charge(call, "commission", "spread")
    run.feeds.append(call.data)
    return call.made(call.data.facts._replace(raw=None))


@function("backtesting")
def _helper(call: Call) -> Value:
    series: list[Value] = [value for value in call.values if isinstance(value, Data)]
    return _registered(indicators.indicator(Call(call.run, call.name, series, {})) or NONE)


@method("run optimize", of="backtesting")
def _run(call: Call) -> Value:
    run = call.run
    result = common.result_of(run, common.simulate(run, call.data.facts, call.inputs(1)))
    if call.name == "run":
        run.heap.write(call.data.members, _LAST_RUN, result)
        return result
    tried = run.mark(Taint.VARIANT, "path: variants are tried", NOTHING)
    best = Data(selection.choose(run, with_marks(result.facts, tried)))
    run.heap.write(call.data.members, _LAST_RUN, best)
    return best


@method("plot", of="backtesting")
def _plot(call: Call) -> Value:
    outputs.show(call.run, call.kwargs.get("results") or call.data.members.get(_LAST_RUN, NONE))
    return NONE
