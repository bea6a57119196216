"""What a value picks up as it is assigned, stored, unpacked or returned."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.linear import ROW, THIS_ROW
from pytest_backtest_audit.analysis.domains.quotes import Field
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.engine import syntax
from pytest_backtest_audit.analysis.libraries import table
from pytest_backtest_audit.analysis.operations import fates, storing, timing
from pytest_backtest_audit.analysis.operations.inputs import candle_field, new_input
from pytest_backtest_audit.analysis.recognise import accounts, outputs, trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Const, Data, Method, Value, changed, constant


def assigning(run: Run, target: cst.BaseExpression, value: Value) -> Value:
    at = run.node
    if run.exchange is not None and constant(value, 1) == 0:
        accounts.all_in(run, run.exchange, target)
        run.node = at
    if isinstance(value, Data) and len(value.slots) == 1:
        value = _traced(run, value, target)
    return value


def returning(run: Run, value: Value) -> Value:
    if run.touches or (isinstance(value, Data) and value.facts.quotes):
        value = changed(value, lambda facts: trades.kept(run, facts))
    if run.touches and isinstance(value, Const) and value.value:
        value = Data(value.facts._replace(kind=Kind.POSITION, touches=run.touches))
    if isinstance(value, Data) and len(value.slots) == 1 and (function := run.frames[-1].function):
        fates.named(run, value.facts, function.name)
        value = _passed_here(run, value, value.facts)
    return value


def store(run: Run, target: cst.Subscript, container: Value, key: Value, value: Value) -> None:
    if not table.set_item(run, container, key, value):
        checkpoint = run.heap.checkpoint()
        storing.store(run, container, key, value)
        fates.broadcast(run, container, value)
        storing.share(run, container, checkpoint)
        outputs.stored(run, container, key)
        _write_through(run, target.value, container)


def parts(run: Run, value: Data, count: int) -> list[Value]:
    facts = value.facts
    if count > 4 and candle_field(facts, 0):
        return [table.attribute(run, value, candle_field(facts, i) or "#") for i in range(count)]
    if len(value.slots) == count + 1:
        return [Data(column) for column in value.columns.values()]
    if facts.raw is not None:
        if facts.raw.root.loaded or not facts.rows:
            return [table.attribute(run, value, f"#{i}") for i in range(count)]
        return [new_input(rows=facts.rows) for _ in range(count)]
    if any(reach.doubt for reach in facts.reach):
        # Unknown code that returns several tables may have split the one that it was given.
        return [value.map(_some_rows) for _ in range(count)]
    return [value] * count


def _traced(run: Run, value: Data, target: cst.BaseExpression) -> Data:
    """Add this assignment to the trail of whatever in the value may become evidence."""
    facts = value.facts
    traced = trades.kept(run, facts) if facts.quotes else facts
    if facts.reach and any(reach.trail for reach in facts.reach):
        traced = _with_step(run, traced, target)
    elif facts.rows is None and facts.quotes and facts.quotes[0].field is Field.CLOSE:
        trail = (run.step("origin: this bar's close is read"),)
        traced = traced._replace(reach=tuple([r._replace(trail=trail) for r in facts.reach]))
    if facts.rows is None and len(traced.quotes) == 1 and not traced.quotes[0].trail:
        priced = traced.quotes[0]._replace(trail=(run.step("path: the price of the trade"),))
        traced = traced._replace(quotes=(priced,))
    if facts.has_hindsight:
        name = syntax.last_name(target)
        fates.stored(run, facts, name, f"`{name}`")
    return _passed_here(run, value, traced)


def _passed_here(run: Run, value: Data, facts: Facts) -> Data:
    """The value with these facts, noting that it has come through this statement."""
    if facts.reach and facts.raw is None:
        bit = run.ledger.statement_bit(run.step(""))
        facts = facts._replace(reach=tuple([r._replace(via=r.via | bit) for r in facts.reach]))
    if facts is value.facts:
        return value
    result = value.map(lambda _: facts)
    result.maker, result.members = value.maker, value.members
    if value.facts.rows is not None and facts.quotes and facts.quotes[0].field is Field.OTHER:
        result.stands_for = value.stands_for or (value,)  # it may be a table with two names
    return result


def _with_step(run: Run, facts: Facts, target: cst.BaseExpression) -> Facts:
    name = f"`{target.value}`" if type(target) is cst.Name else "this"
    reach = []
    for r in facts.reach:
        if r.trail and (r.cause or facts.kind is Kind.POSITION):
            ahead = r.time.weight(ROW) and (r.time - THIS_ROW).sign == 1
            label = f"path: {name} inherits {r.time if ahead else 'it'}"
            r = r._replace(trail=timing.extended(run, r.trail, label))
        reach.append(r)
    return facts._replace(reach=tuple(reach))


def _write_through(run: Run, column: cst.BaseExpression, written: Value) -> None:
    """`table["signal"][rows] = 1` was meant for the table, and older pandas puts it there."""
    if isinstance(written, Method) and type(column) is cst.Attribute:
        column, written = column.value, written.receiver
    if not isinstance(written, Data) or not isinstance(column, (cst.Subscript, cst.Attribute)):
        return
    at = run.node
    owner = run.evaluate(column.value)
    run.node = at
    if isinstance(owner, Data) and written.name is not None and written.name in owner.slots:
        run.heap.write(owner.slots, written.name, written.facts)
        outputs.stored(run, owner, Const(written.name))


def _some_rows(facts: Facts) -> Facts:
    return facts._replace(rows=facts.rows and facts.rows._replace(known=False))
