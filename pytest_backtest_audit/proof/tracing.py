"""Trace a script's leak to its lines, with the tracer of `assert_causal`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np

from pytest_backtest_audit.causality.containers import SOLE, Array
from pytest_backtest_audit.causality.differences import unequal
from pytest_backtest_audit.causality.futures import Turn
from pytest_backtest_audit.causality.sample import Probe
from pytest_backtest_audit.causality.tables import Names
from pytest_backtest_audit.causality.tracing.blame import Effect, L, Step, Tracer, UntraceableError
from pytest_backtest_audit.causality.tracing.recording import Recorder, Setting
from pytest_backtest_audit.causality.tracing.rewriting import Kind, Site
from pytest_backtest_audit.causality.tracing.suspects import Suspect
from pytest_backtest_audit.causality.tracing.watcher import Event
from pytest_backtest_audit.proof.jobs import Job
from pytest_backtest_audit.proof.lab import Lab
from pytest_backtest_audit.proof.payoffs import DOWN, STILL, UP
from pytest_backtest_audit.proof.readings import TOLERANCE, Reader, Reading

_MOST_TRIES = 10
_MOST_EARLIER_TRIES = 5


class _Script:
    """Two of a trial's runs. The second counts as the probed one."""

    def __init__(self, lab: Lab, reader: Reader, reading: Reading, runs: tuple[int, int]) -> None:
        self._lab, self._reader = lab, reader
        self._courses = [reading.trial.courses[run] for run in runs]
        past = max(reader.past(reading.trial), reading.change.element + 1 if reading.change else 0)
        rows = [reader.row(reading.trial.runs[run]) for run in runs]
        self._pasts = [row[:past] for row in rows if row is not None]
        self.sites: list[Site] = []

    def watch(self, probed: bool, listener: L) -> tuple[L, Array]:
        job = Job(self._lab.script, listener=listener, sites=self.sites)
        run = self._lab.start(self._courses[probed], job).result()
        if (row := self._reader.row(run)) is None:
            raise UntraceableError
        self.sites[:] = run.sites
        return run.listener, row

    def effect(self, output: Array) -> Effect:
        def differences(past: Array) -> int:
            size = min(len(past), len(output))
            return int(unequal(past[:size], output[:size], TOLERANCE, past).sum())

        from_real, from_probed = map(differences, self._pasts)
        if not from_real:
            return Effect.NONE
        return Effect.AS_PROBED if from_probed <= from_real / 10 else Effect.SOME


def _tracer(lab: Lab, script: _Script, cut: int, changed: int, last: int) -> Tracer:
    """Values up to bar `last` are compared."""
    setting, stamps = Setting(lab.market.sample, Names(), TOLERANCE), lab.market.clock.stamps
    until = stamps[min(last + 1, len(stamps) - 1)] - 1
    return Tracer(script, setting, Probe(cut, Turn.WITH), changed, until, callbacks=True)


def trace_change(lab: Lab, reader: Reader, reading: Reading) -> list[Step]:
    """Where a past value first changes with later data, and how that reaches the past rows."""
    change, cut = reading.change, reading.trial.bar - 1
    assert change is not None
    script = _Script(lab, reader, reading, change.runs)
    with suppress(UntraceableError):
        if trail := _tracer(lab, script, cut, min(change.bar or cut, cut), cut).trail():
            lines = {step.site.line: step for step in trail.between}
            return [trail.steps[0], *list(lines.values())[-3:], *trail.steps[1:]]
    return []


class PositionSearch:
    """Look for the value that carries a position from the move of a bar to its profit.

    Transplant it from the run in which the bar fell into the run in which it rose. If it is the
    position, the rise then earns what the fall's position would have earned on it. No price,
    return or option's payoff does that.
    """

    def __init__(self, lab: Lab, reader: Reader, reading: Reading) -> None:
        assert reading.payoff is not None
        self._payoff, bar = reading.payoff, reading.trial.bar
        self._profit: Callable[[Array], float] = lambda row: reader.profit(reading, row)
        self._runs = (UP, DOWN)
        if not self._payoff.is_exposed:
            self._runs = (UP, STILL)
        self._script = _Script(lab, reader, reading, self._runs)
        # A month's position is stamped with any day of that month.
        last = (
            bar
            if reader.result.timing
            else bar + reading.trial.courses[0].calm_after * reader.result.is_regular
        )
        self._tracer = _tracer(lab, self._script, bar - 1, bar, last)
        self._recordings: list[Recorder] = []

    def find(self, both_ways: bool, among: Collection[Site] = ()) -> list[Step]:
        """A stop that is switched off passes the test one way, so a proof needs `both_ways`."""
        with suppress(UntraceableError):
            self._recordings = [self._tracer.record(probed)[0] for probed in (False, True)]
            groups = [
                group
                for group in self._groups()
                if not among or any(self._site(suspect) in among for suspect in group)
            ]
            likely = [group for group in groups if not self._unlikeness(group)]
            others = sorted(filter(self._unlikeness, reversed(groups)), key=self._unlikeness)
            for group in [*likely, *others[: 2 if likely else None]][:_MOST_TRIES]:
                if self._carries(group) and (not both_ways or self._carries_back(group)):
                    earlier = [] if among else self._earlier(group, groups)
                    first = next((each for each in earlier if self._carries(each)), [])
                    return self._steps([*first[:1], *group])
        return []

    def _earlier(self, group: list[Suspect], groups: list[list[Suspect]]) -> list[list[Suspect]]:
        """A bar's high or low may carry the position too, but reading the file is not the flaw."""
        before = takewhile(lambda each: each is not group, groups)
        return [each for each in before if each[0].event.site != self._load][-_MOST_EARLIER_TRIES:]

    def _site(self, suspect: Suspect) -> Site:
        return self._script.sites[suspect.event.site]

    def _values(self, suspect: Suspect, before: dict[Event, Any]) -> tuple[Any, Any]:
        if suspect.cell:
            return suspect.cell.before, suspect.cell.after
        return before[suspect.event].value, suspect.probed.value

    def _groups(self) -> list[list[Suspect]]:
        """The values that differ at the bar, but for prices and returns. Equal ones go together."""
        before = self._recordings[0].snapshots()
        by_event: dict[Event, list[Suspect]] = defaultdict(list)
        for suspect in self._tracer.comparison.suspects(*self._recordings):
            by_event[suspect.event].append(suspect)
        self._load = next((event.site for event in by_event), None)
        groups: dict[object, list[Suspect]] = defaultdict(list)
        self._pairs: dict[int, tuple[Any, Any]] = {}
        for suspects in by_event.values():
            pairs = [self._values(suspect, before) for suspect in suspects]
            self._pairs |= {
                id(suspect): pair for suspect, pair in zip(suspects, pairs, strict=True)
            }
            if len(pairs) == 1 and self._is_profit(*pairs[0]) and groups:
                break
            kept = [at for at, pair in enumerate(pairs) if not self._is_market(*pair)]
            is_frame = suspects[0].cell is not None and suspects[0].cell.column != SOLE
            if is_frame and len(kept) == len(pairs):  # a column for each instrument
                groups[tuple(map(_rounded, pairs))] += suspects
            elif not (is_frame and self._site(suspects[0]).kind is Kind.LOAD):
                for at in kept:
                    groups[(_rounded(pairs[at]),)].append(suspects[at])
        return list(groups.values())

    def _is_profit(self, one: Any, other: Any) -> bool:
        profits = self._payoff.profits[list(self._runs)]
        is_own = _are_numbers(one, other) and np.allclose([one, other], profits, 1e-6, 1e-9)
        return bool(is_own) and not self._is_market(one, other)

    def _is_market(self, one: Any, other: Any) -> bool:
        if not _are_numbers(one, other):
            return False
        one, other = float(one), float(other)
        moves = self._payoff.moves[list(self._runs)]
        for way in (moves, -moves):
            for like in (way, 1 + way, np.log1p(way)):
                if one and other and np.isclose(one / other, like[0] / like[1], 1e-4):
                    return True
        return False

    def _unlikeness(self, group: Sequence[Suspect]) -> int:
        """Values in the ratio of the two positions come first, and then whole numbers."""
        one, other = self._pairs[id(group[0])]
        if not _are_numbers(one, other):
            return 1
        one, other = float(one), float(other)
        ours, theirs = (self._payoff.profits / self._payoff.moves)[list(self._runs)]
        scale = np.hypot(one, other) * np.hypot(ours, theirs)
        if abs(one * theirs - other * ours) < 0.05 * scale:
            return 0
        return 1 if one % 1 == other % 1 == 0 else 2

    def _carries(self, group: Sequence[Suspect], probed: bool = False) -> bool:
        taker, giver = self._runs[::-1] if probed else self._runs
        try:
            _, row = self._tracer.record(probed, group, brief=True)
        except UntraceableError:
            return False
        return self._payoff.took_position(taker, giver, self._profit(row))

    def _carries_back(self, group: Sequence[Suspect]) -> bool:
        places = {(each.event, each.cell and each.cell.column) for each in group}
        mirrored = self._tracer.comparison.suspects(*reversed(self._recordings))
        back = [each for each in mirrored if (each.event, each.cell and each.cell.column) in places]
        return self._carries(back, probed=True)

    def _steps(self, suspects: Sequence[Suspect]) -> list[Step]:
        """The first two lines and the last two."""
        lines: dict[tuple[str, int], Step] = {}
        for suspect in suspects:
            site = self._site(suspect)
            site = dict(site.definitions).get(str(suspect.cell and suspect.cell.column), site)
            lines.setdefault((site.path, site.line), Step(site, suspect.cell))
        steps = list(lines.values())
        return steps[:2] + steps[2:][-2:]


def _are_numbers(*values: Any) -> bool:
    kinds = (int, float, np.integer, np.floating, np.bool_)
    return all(isinstance(value, kinds) and np.isfinite(value) for value in values)


def _rounded(pair: tuple[Any, Any]) -> tuple[object, ...]:
    return tuple(round(float(v), 9) + 0.0 if _are_numbers(v) else repr(v)[:200] for v in pair)
