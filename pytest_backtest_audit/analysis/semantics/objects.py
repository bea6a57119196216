"""What objects hold when a backtest, or an engine that we cannot see, is under way."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.facts import NOTHING, Facts
from pytest_backtest_audit.analysis.domains.linear import Linear, Role
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS, unknown_rows
from pytest_backtest_audit.analysis.operations.inputs import filed_under, new_input
from pytest_backtest_audit.analysis.recognise import trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import Class, Const, Data, Instance, Value, changed

_ENGINE_CLOCKS = ("Time", "time", "UtcTime", "utc_time")


def current(run: Run, instance: Instance, name: str, held: Value | None) -> Value:
    if held is None and name in _ENGINE_CLOCKS and instance.cls.library_bases:
        held = instance.slots[name] = Data(Facts(Kind.DATE, number=run.engine_clock))
    elif held is None:
        # Inside an engine, what the engine provides ends at the present.
        rows = unknown_rows() if instance.cls.library_bases and not run.engine else ALL_ROWS
        held = instance.slots[name] = new_input(name, rows=rows)
    elif (
        run.changing_attributes.get(name)
        and run.uncalled
        and not run.constructing
        and _is_count(held)
    ):
        held = Data(Facts(Kind.INDEX, number=Linear.fresh(name, Role.CLOCK)))
        run.heap.write(instance.slots, name, held)
    elif (
        isinstance(held, Const)
        and name in run.changing_attributes
        and (run.repeating or (run.uncalled and not run.constructing))
    ):
        held = widened(held, name, counts=run.changing_attributes[name])
        run.heap.write(instance.slots, name, held)
    return held


def _is_count(value: Value) -> bool:
    """A number of unknown size that is not yet a clock, such as a random first step."""
    if not isinstance(value, Data):
        return False
    facts = value.facts
    plain = facts.kind in (Kind.PLAIN, Kind.INDEX) and (facts.is_setting or not facts.reach)
    return plain and facts.number is not None and not facts.number.has(Role.CLOCK)


def widened(value: Const, name: str, *, counts: bool = False) -> Value:
    """A constant that other iterations or calls will have changed."""
    if value.value is None:
        return Data(value.facts)
    if isinstance(value.value, str):
        return Data(value.facts._replace(kind=Kind.NAME))
    if counts and type(value.value) is int and value.value < 1000:
        return Data(Facts(Kind.INDEX, number=Linear.fresh(name, Role.CLOCK)))
    if isinstance(value.value, (int, float)):
        return Data(value.facts._replace(number=Linear.fresh(name)))
    return value


def made_under(run: Run, cls: Class) -> Facts:
    is_signal = trades.is_signal(run.guard) and bool(cls.fields or run.timeline)
    return run.guard._replace(rows=None) if is_signal else NOTHING


def field_value(run: Run, instance: Instance, name: str, value: Value) -> Value:
    if isinstance(value, Data):
        value = filed_under(value, name)
    if instance.facts is NOTHING:
        return value
    return changed(value, lambda facts: trades.kept(run, facts))
