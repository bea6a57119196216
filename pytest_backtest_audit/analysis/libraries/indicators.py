"""Libraries of technical indicators. All but a few read the past alone."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import derived
from pytest_backtest_audit.analysis.domains.time import Cause
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method, prop
from pytest_backtest_audit.analysis.operations import comparison, timing
from pytest_backtest_audit.analysis.operations.inputs import column, note_time_axis
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Value, facts_of

_PACKAGES = "talib ta pandas_ta finta technical tulipy stockstats qtpylib"
# Ichimoku's lagging span is each close, drawn this many bars earlier.
_CHIKOU_BARS = Linear(26)
_CHIKOU_NAMES = ("chikou_span", "CHIKOU", "ICS_26")


def _price_input(run: Run, value: Value) -> Facts:
    """An indicator that is given a whole table reads its prices, not its other columns."""
    if not isinstance(value, Data):
        return facts_of(value)
    facts = value.facts
    is_table = len(value.slots) > 1 or (facts.raw is not None and facts.raw.parent is None)
    return column(run, value, "close") if is_table and not facts.is_setting else facts


@function(_PACKAGES)
@method(ANY, of=_PACKAGES)
def indicator(call: Call) -> Value:
    run = call.run
    note_time_axis(call.data.facts)
    prices = Call(run, call.name, [Data(_price_input(run, v)) for v in call.values], {}).inputs()
    result = derived(timing.windowed(run, prices, Linear.fresh("k")))
    name = call.name.lower()
    if name == "zigzag":
        result = timing.hindsight(
            run, result, Taint.SMOOTHED, "origin: a zigzag is drawn afterwards"
        )
    elif name == "dpo" and call.option(None, "centered", "lookahead", default=True) is True:
        if "pandas_ta" in (call.path or call.data.maker):
            result = timing.read_ahead(run, result, Linear.fresh("half its length"), Cause.WINDOW)
    elif "cross" in name:
        result = comparison.as_signal(run, result)
    if name.startswith("add_"):
        return call.data
    made = Data(result)
    if name == "ichimoku" and call.option(None, "lookahead", "include_chikou") is not False:
        lagging = timing.read_ahead(run, result, _CHIKOU_BARS, Cause.SHIFT)
        made.slots.update(dict.fromkeys(_CHIKOU_NAMES, lagging))
    made.maker = call.path if call.name[0].isupper() and call.path.startswith("ta.") else ""
    return made


@prop("ta")
def _accessor(run: Run, data: Data, name: str) -> Value:
    accessor = data.map(lambda facts: facts)
    accessor.maker = "pandas_ta"
    return accessor


@method("crossed_above crossed_below")
def _crossing(call: Call) -> Value:
    return Data(comparison.as_signal(call.run, derived(call.inputs())))
