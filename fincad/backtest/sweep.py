"""Advance many runs together, so that each day's decisions reach the agent as one batch."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from fincad.backtest.agents import (
    BUY_AND_HOLD,
    Agent,
    Condition,
    Decision,
    Observation,
    Prepares,
    Repeats,
    Trader,
    as_agent,
)
from fincad.backtest.engine import Simulation, buy_and_hold
from fincad.backtest.journal import Journal
from fincad.backtest.runs import Day, Instruments, Result, Rules, Run, Window, plan
from fincad.errors import FinCADError, FinCADWarning

Progress: TypeAlias = Callable[[int, int], None]
"""Told the number of decisions made, and the number in all."""

JournalPath: TypeAlias = str | os.PathLike[str] | None

PAPER_RULES = Rules()


def backtest(
    prices: Instruments,
    agent: Trader,
    start: Day,
    end: Day,
    *,
    conditions: Iterable[Condition | str] = (Condition.BASELINE,),
    seeds: Iterable[int] = (42,),
    rules: Rules = PAPER_RULES,
    journal: JournalPath = None,
    progress: Progress | None = None,
) -> list[Result]:
    """Trade each instrument under each condition and seed, from `start` up to but not on `end`."""
    runs = plan(prices, [Window.of(start, end)], conditions, seeds)
    return sweep(runs, agent, rules, journal, progress)


def sweep(
    runs: Sequence[Run],
    trader: Trader,
    rules: Rules = PAPER_RULES,
    journal: JournalPath = None,
    progress: Progress | None = None,
) -> list[Result]:
    if trader == BUY_AND_HOLD:
        return _checked([buy_and_hold(run, rules) for run in runs])
    agent = as_agent(trader)
    simulations = [Simulation(run, rules) for run in runs]
    decide = _decider(agent, journal)
    report = progress or (lambda made, total: None)
    made, total = 0, sum(len(simulation.dates) for simulation in simulations)
    report(made, total)
    if isinstance(agent, Prepares):
        for simulation in simulations:
            run = simulation.run
            agent.prepare(run.prices.ticker, simulation.dates, run.condition)
    while active := [simulation for simulation in simulations if not simulation.finished]:
        observations = [simulation.observe() for simulation in active]
        decisions = decide(observations)
        for simulation, observation, decision in zip(active, observations, decisions, strict=True):
            simulation.advance(observation, decision)
        made += len(active)
        report(made, total)
    return _checked([simulation.result() for simulation in simulations])


def _decider(
    agent: Agent, path: JournalPath
) -> Callable[[Sequence[Observation]], Sequence[Decision]]:
    if not isinstance(agent, Repeats):
        if path is not None:
            raise FinCADError("only an agent with a fingerprint method can keep a journal")
        return lambda observations: _ask(agent, observations)
    journal = Journal(None if path is None else Path(path))

    def decide(observations: Sequence[Observation]) -> list[Decision]:
        keys = [
            hashlib.sha256(agent.fingerprint(observation).encode()).hexdigest()[:32]
            for observation in observations
        ]
        # Runs that ask the same, as FinCAD at strength 0 and its baseline do, share one answer.
        new = {
            key: observation
            for key, observation in zip(keys, observations, strict=True)
            if key not in journal.decisions
        }
        if new:
            answers = zip(new.values(), _ask(agent, list(new.values())), strict=True)
            journal.save(dict(zip(new, answers, strict=True)))
        return [journal.decisions[key] for key in keys]

    return decide


def _ask(agent: Agent, observations: Sequence[Observation]) -> Sequence[Decision]:
    decisions = agent.decide(observations)
    if len(decisions) != len(observations) or not all(isinstance(d, Decision) for d in decisions):
        raise FinCADError(
            f"on {observations[0].date} the agent must return a Decision for each of "
            f"{len(observations)} observations, and returned {decisions!r:.200}"
        )
    return decisions


def _checked(results: list[Result]) -> list[Result]:
    """Warn of results that look like a strategy's doing and are not."""
    notices = {
        f"the capital does not buy one share of {result.run.prices.ticker}, so buy-and-hold "
        "stays in cash"
        for result in results
        if not (result.benchmark or result).fills.any()
    }
    if unreadable := sum(result.unreadable for result in results):
        total = sum(len(result.decisions) for result in results)
        notices.add(f"{unreadable} of {total} replies could not be read, and count as holds")
    for notice in sorted(notices):
        warnings.warn(notice, FinCADWarning, stacklevel=3)
    return results
