"""NautilusTrader: a bar reaches the strategy at its time stamp, which must be its close."""

from __future__ import annotations

import re

from pytest_backtest_audit.analysis.domains.facts import NOTHING
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.merging import with_marks
from pytest_backtest_audit.analysis.libraries.table import Call, function, method
from pytest_backtest_audit.analysis.operations.inputs import note_time_axis
from pytest_backtest_audit.analysis.recognise import trades
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Value,
    constant,
    facts_of,
    text_of,
)

_SECONDS = {"SECOND": 1, "MINUTE": 60, "HOUR": 3600, "DAY": 86_400, "WEEK": 604_800}
_BAR_TYPE = re.compile(rf"-(\d+)-({'|'.join(_SECONDS)})-")
_LENGTH = "seconds in a bar"


@function("nautilus_trader", "BacktestEngine BarDataWrangler from_str")
def _construct(call: Call) -> Value:
    made, given = call.made(NOTHING), call.arg(0, "bar_type")
    if found := _BAR_TYPE.search(text_of(given)):
        made.members[_LENGTH] = Const(int(found[1]) * _SECONDS[found[2]])
    elif isinstance(given, Data):
        made.members[_LENGTH] = given.members.get(_LENGTH, NONE)
    return made


@method("process", of="nautilus_trader")
def _wrangle(call: Call) -> Value | None:
    if not call.data.maker.endswith("BarDataWrangler"):
        return None
    table = facts_of(call.arg(1, "data"))
    opening = next((root.indexed_by_open for root in table.roots if root.indexed_by_open), None)
    if opening and call.option(3, "ts_init_delta", default=0) == 0:
        note_time_axis(table)
        mark = call.run.mark(Taint.UNCLOSED, "path: each bar is delivered as it opens", table)
        table = with_marks(table, mark._replace(trail=(opening, *mark.trail)))
    bars = Data(table)
    bars.members[_LENGTH] = call.data.members.get(_LENGTH, NONE)
    return bars


@method("add_data", of="nautilus_trader")
def _add(call: Call) -> Value:
    """A bar that comes early does harm only where finer bars fill the orders."""
    run = call.run
    run.feeds.append(call.arg(1, "data") or NONE)
    feeds = [(f, constant(f.members.get(_LENGTH))) for f in run.feeds if isinstance(f, Data)]
    finest = min((length for _, length in feeds if length), default=0)
    for feed, length in feeds:
        if length and length > finest and (early := feed.facts.marked(Taint.UNCLOSED)):
            label = "decision: orders are filled on finer bars"
            trades.simulate(run, feed.facts, with_marks(NOTHING, *early), label)
    return NONE
