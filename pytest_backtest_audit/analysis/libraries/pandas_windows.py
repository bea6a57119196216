"""pandas: rolling windows and resampled bars."""

from __future__ import annotations

import re

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.merging import blend, derived
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import Bar, unknown_rows
from pytest_backtest_audit.analysis.libraries.pandas_time import filled
from pytest_backtest_audit.analysis.libraries.table import ANY, Call, function, method
from pytest_backtest_audit.analysis.operations import coarse_bars, reducing, timing
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Data, Value, Window, text_of

# pandas labels these bins by their last day, and all others by their start.
_LABELLED_AT_END = re.compile(r"\d*(W(-\w+)?|B?(M|ME|Q|QE|A|Y|YE)(-\w+)?|SME?)", re.IGNORECASE)


_MINUTES = {"min": 1, "T": 1, "h": 60, "H": 60, "d": 1440, "D": 1440, "W": 10_080, "M": 43_200}
_STAMPED = "origin: each coarse bar is stamped at its start but known only at its end"


@method("rolling expanding ewm")
def _window(call: Call) -> Value:
    size = call.size(1, "window", "span", default=20)
    centred = call.name == "rolling" and call.option(3, "center") is True
    bounds = call.arg(1, "window")
    forward = isinstance(bounds, Data) and bounds.maker.endswith("FixedForwardWindowIndexer")
    excluded = call.option(None, "closed") == "left"
    call.inputs(1)

    def window(facts: Facts) -> Facts:
        wide = timing.windowed(call.run, facts, size, centred=centred)
        wide = timing.shift(call.run, wide, size * -1 + 1) if forward else wide
        wide = wide._replace(grouping=None, raw=None, number=size)
        return timing.shift(call.run, wide, Linear(1)) if excluded else wide

    return Window(call.each(window))


@function("pandas", "FixedForwardWindowIndexer")
def _forward_window(call: Call) -> Value:
    return call.made(Facts(number=call.size(None, "window_size")))


@method(ANY, of=Window)
def _aggregate_window(call: Call) -> Value:
    window = call.args[0]
    assert isinstance(window, Window)
    if window.bar is not None:
        return _aggregate_bins(call, window.data)
    others: list[Value] = [value for value in call.values[1:] if isinstance(value, Data)]
    extra = Call(call.run, call.name, others, {}).inputs()

    def aggregate(facts: Facts) -> Facts:
        kept = facts.kind is Kind.POSITION and call.name in ("mean", "max", "min", "sum")
        result = blend(facts, extra, facts.kind if kept else Kind.PLAIN)
        if facts.earns and call.name == "sum" and facts.number is not None:
            span = facts.earns[0]
            start = span.start._replace(time=span.start.time - facts.number + 1)
            return result._replace(kind=facts.kind, earns=(span._replace(start=start),))
        return result._replace(filled=True)

    for applied in call.values[1:2] if call.name == "apply" else ():
        sample = window.data.map(lambda facts: derived(facts)._replace(rows=unknown_rows()))
        call.run.call(applied, [sample])
    return window.data.map(aggregate)


def coarse_bar(run: Run, rule: Value | None, label: object) -> Bar:
    frequency = text_of(rule)
    by_default = bool(frequency) and not (
        _LABELLED_AT_END.fullmatch(frequency) and not frequency.endswith(("m", "min"))
    )
    at_start = label == "left" or (label is None and by_default)
    return Bar(run.step(_STAMPED), at_start, _minutes(text_of(rule)))


def _minutes(rule: str) -> int:
    found = re.fullmatch(r"(\d{0,4}) ?(min|[A-Za-z]).*", rule)
    return int(found[1] or 1) * _MINUTES.get(found[2], 0) if found else 0


@method("resample")
def _resample(call: Call) -> Value:
    bar = coarse_bar(call.run, call.arg(1, "rule"), call.option(None, "label"))
    binned = call.data.map(lambda facts: facts._replace(grouping=None))
    return Window(binned, bar)


def _aggregate_bins(call: Call, data: Data) -> Value:
    run, window = call.run, call.args[0]
    assert isinstance(window, Window) and window.bar is not None
    bar = window.bar
    if call.name in ("ffill", "pad", "bfill", "interpolate", "fillna", "asfreq"):
        return data.map(lambda facts: filled(run, coarse_bars.spread(run, facts), call.name))
    if call.name == "transform":
        name, whole = text_of(call.arg(1)) or "apply", bar._replace(stamped_at_start=True)
        return data.map(lambda f: coarse_bars.spread(run, reducing.binned(run, f, name, whole)))
    how = call.arg(1, "func")
    if call.name in ("agg", "aggregate", "apply") and not text_of(how):
        kind = "prod" if data.facts.earns or data.facts.kind is Kind.PNL else "agg"
        return data.map(lambda facts: reducing.binned(run, facts, kind, bar))
    return data.map(lambda facts: reducing.binned(run, facts, text_of(how) or call.name, bar))
