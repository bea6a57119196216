"""backtrader: `line[0]` is now, `line[-1]` the bar before, and `line[1]` the future."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import ZERO
from pytest_backtest_audit.analysis.domains.merging import blend, only_marks
from pytest_backtest_audit.analysis.domains.rows import Rows, unknown_rows
from pytest_backtest_audit.analysis.ledger import Sighting
from pytest_backtest_audit.analysis.libraries import indicators
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.libraries.table import (
    ANY,
    Call,
    driver,
    function,
    method,
    prop,
    replace,
    setter,
)
from pytest_backtest_audit.analysis.libraries.unknown_code import fetched, note_dates
from pytest_backtest_audit.analysis.operations import indexing, timing
from pytest_backtest_audit.analysis.recognise import costs, selection
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Class,
    Data,
    Instance,
    Items,
    Mapping,
    Value,
    constant,
    facts_of,
    members_of,
    number_of,
    own_facts,
)

_SWITCH = "origin: orders now fill at the close that made the signal"


def _parameters(cls: Class) -> Data:
    declared = cls.find("params")
    result = Data(NOTHING)
    if isinstance(declared, Mapping):
        result.members.update(declared.slots)
    for pair in map(members_of, members_of(declared) if isinstance(declared, Items) else ()):
        if len(pair) == 2:
            result.members[constant(pair[0])] = pair[1]
    return result


@driver("backtrader")
def _drive(run: Run, cls: Class) -> None:
    signals = any(base.endswith("SignalStrategy") for base in cls.library_bases)
    acts = signals or cls.find("next") or cls.find("next_open")
    if not acts or not any("Strategy" in base for base in cls.library_bases):
        return
    feed, settings = common.feed(run), _parameters(cls)
    feed.members["lines"] = feed.members["l"] = feed
    strategy = Instance(cls, dict.fromkeys(("data", "data0", "data1"), feed))
    strategy.slots |= {"datas": Items([feed], more=True), "p": settings, "params": settings}
    strategy.slots["datetime"] = run.attribute(feed, "datetime")
    run.engine, run.constructing = "backtrader", True
    run.feeds.append(feed)
    common.callback(run, strategy, "__init__")
    run.constructing = False
    run.each_bar(feed.facts, lambda _: _bar(run, strategy))
    run.engine = ""


def _bar(run: Run, strategy: Instance) -> None:
    placed = len(run.ledger.decisions)
    common.callback(run, strategy, "next_open")
    for decision in run.ledger.decisions[placed:]:
        decision.phase = decision.phase.OPEN
    common.callback(run, strategy, "next")


@function("backtrader")
def _construct(call: Call) -> Value:
    run = call.run
    if ".feeds" in call.path:
        return _feed(call)
    if call.name in ("Cerebro", "BackBroker", "BrokerBack"):
        _switch(run, NONE, call.kwargs.get("coc", NONE))
        common.charge(call, "slip_perc", "slip_fixed")
        return call.made(NOTHING)
    if run.engine != "backtrader":
        return call.made(NOTHING)
    if not any(facts_of(value).rows is not None for value in call.args):
        call.args.insert(0, run.feeds[-1])
    return indicators.indicator(call) or NONE


def _feed(call: Call) -> Value:
    note_dates(call.run, [], call.kwargs)
    table = call.arg(0, "dataname")
    return table if isinstance(table, Data) and table.facts.rows else fetched(call.run, call.values)


@method("set_coc", of=ANY)
def _cheat_on_close(call: Call) -> Value:
    _switch(call.run, NONE, call.arg(1, "coc") or NONE)
    return NONE


@setter("coc")
def _switch(run: Run, broker: Value, setting: Value) -> None:
    if "backtrader" in run.ledger.libraries and constant(setting):
        run.sight(Sighting.CLOSE_FILL_SWITCH, (run.step(_SWITCH),))


@method("getdatabyname", of="backtrader")
def _by_name(call: Call) -> Value | None:
    return call.run.feeds[-1] if call.run.engine == "backtrader" else None


@prop("array")
def _whole_buffer(run: Run, line: Data, name: str) -> Value | None:
    """All of a line's preloaded bars, indexed as any array is."""
    if run.engine != "backtrader":
        return None
    buffer = line.map(lambda facts: facts)
    buffer.maker = indexing.PLAIN_ARRAY
    return buffer


@method("setcommission set_slippage_perc set_slippage_fixed addcommissioninfo", of=ANY)
def _costs(call: Call) -> Value:
    costs.engine_setting(call.run, call.arg(1, "commission", "perc", "fixed"))
    return NONE


@method("adddata resampledata addstrategy optstrategy", of="backtrader")
def _add(call: Call) -> Value:
    run, cerebro = call.run, call.data
    added = call.inputs(1)
    if call.name.endswith("data"):
        feed = call.arg(1, "data") or NONE
        if isinstance(feed, Instance):
            feed = feed.slots.get("dataname", NONE)
        run.feeds.append(feed)
        added = own_facts(feed)
    known = blend(cerebro.facts, added)
    tried = (run.mark(Taint.VARIANT, "path: variants are tried", NOTHING),)
    marks = only_marks(known, *selection.INHERITED).marks + (
        tried if call.name == "optstrategy" else ()
    )
    replace(run, cerebro, Data(Facts(marks=marks, rows=known.rows, roots=known.roots)))
    return NONE


@method("run getvalue get_value", of="backtrader")
def _run(call: Call) -> Value:
    known = call.data.facts
    profit = common.simulate(call.run, known, NOTHING)
    return common.result_of(call.run, profit._replace(marks=known.marks))


@method(ANY, of="backtrader")
def _other(call: Call) -> Value:
    return Data(Facts(marks=call.data.facts.marks, kind=call.data.facts.kind))


@method("get __call__ close open high low", first=True)
def _offset(call: Call) -> Value | None:
    """`line.get(size=n)` looks back from now; `line(n)` moves the whole line."""
    run, line = call.run, call.data
    if run.engine != "backtrader" or line.facts.rows is None:
        return None
    ago = number_of(call.arg(1, "ago"))
    if call.name != "get":
        if ago is None:
            return None
        line = line if call.name == "__call__" else Data(facts_of(run.attribute(line, call.name)))
        return line.map(lambda facts: timing.shift(run, facts, ago * -1))
    if run.timeline is None:
        return line.map(lambda facts: timing.take(run, facts, unknown_rows()))
    stop = run.timeline.now + (run.timeline.base or ZERO) + (ago or ZERO) + 1
    rows = Rows(stop - call.size(2, "size"), stop)
    return line.map(lambda facts: timing.take(run, facts, rows))
