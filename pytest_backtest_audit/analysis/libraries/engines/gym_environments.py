"""Gym environments: what `step` returns is what the agent decides its next trade on."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.linear import Linear, Role
from pytest_backtest_audit.analysis.domains.role import Kind
from pytest_backtest_audit.analysis.ledger import Act, Decision
from pytest_backtest_audit.analysis.libraries.engines import common
from pytest_backtest_audit.analysis.libraries.table import Call, driver, function
from pytest_backtest_audit.analysis.operations import tables, timing
from pytest_backtest_audit.analysis.operations.inputs import new_input, note_time_axis
from pytest_backtest_audit.analysis.recognise import trades
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    Class,
    Data,
    Instance,
    Value,
    facts_of,
    members_of,
    unknown,
)


@driver("gym")
@driver("gymnasium")
def _drive(run: Run, cls: Class) -> None:
    if cls.find("step") is None:
        return
    environment = run.instance_of(cls)
    common.callback(run, environment, "reset")
    run.price_reads.clear()
    outcome = common.callback(run, environment, "step", unknown(name="action"))
    observation = facts_of(next(iter(members_of(outcome)), None))
    if observation.rows is not None and observation.rows.moving:
        observation = timing.at_position(observation, observation.rows.stop - 1)
    for now in _counters(environment):
        clock = now.anchor
        # The agent trades at the latest single price that a step reads, counted from its start.
        offsets = [
            time - Linear.of(clock) for time in run.price_reads if clock and time.anchor is clock
        ]
        if offsets and not any(offset.terms for offset in offsets):
            latest = max(0, max(offset.constant for offset in offsets) - now.constant)
            run.scope, run.node = run.returned_at or (run.scope, run.node)
            step = run.step("decision: the agent observes it")
            seen = observation._replace(
                reach=tuple([r._replace(tested=True) for r in observation.reach])
            )
            run.decide(Decision(Act.ORDER, step, seen._replace(rows=None), now + latest))


def _counters(environment: Instance) -> list[Linear]:
    held = [facts_of(value) for value in environment.slots.values() if isinstance(value, Data)]
    return [
        f.number for f in held if f.kind is Kind.INDEX and f.number and f.number.has(Role.CLOCK)
    ]


@function("gym gymnasium", "make")
def _make(call: Call) -> Value:
    """gym-trading-env observes every column with "feature" in its name."""
    table = call.arg(None, "df")
    if (prepare := call.arg(None, "preprocess")) is not None:
        bars = new_input("bars", loaded=True)
        note_time_axis(bars.facts)
        table = call.run.call(prepare, [bars])
    for name, facts in tables.as_data(table).columns.items():
        if isinstance(name, str) and "feature" in name:
            trades.order(call.run, facts, "decision: the agent observes it")
    return new_input()
