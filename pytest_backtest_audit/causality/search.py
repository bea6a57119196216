"""Look for a probe that changes the past output, and rule out the innocent reasons for one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import DAY
from pytest_backtest_audit.causality.cuts import activities, cuts, period_ends
from pytest_backtest_audit.causality.differences import ABSENT
from pytest_backtest_audit.causality.errors import InconclusiveError
from pytest_backtest_audit.causality.experiment import Change, Experiment, FunctionError, Output
from pytest_backtest_audit.causality.futures import Turn
from pytest_backtest_audit.causality.odd_rows import oddness
from pytest_backtest_audit.causality.sample import Probe
from pytest_backtest_audit.causality.tables import Axis

# How far back the end of the data may be felt by a rule that only reads the calendar.
_QUARTER = 93 * DAY
_QUARTER_IN_ROWS = 66
_FEW_BARS = 5
_LEAST_TRAINING_SHARE = 1 / 15
_FEWEST_RUNS_TO_SLIDE = 32


class Leak(NamedTuple):
    probe: Probe
    changes: list[Change]


class Search:
    def __init__(self, experiment: Experiment, runs: int, min_bars: int, seed: int) -> None:
        self._experiment = experiment
        self._clock = experiment.clock
        self._runs = runs
        self._second_looks = runs // 4
        self._activities = activities(experiment.baseline, self._clock)
        self._seed = seed
        onsets = [a.onset for a in self._activities.values() if a.onset is not None]
        self._fewest_bars = max(min_bars, len(self._clock) // 10, min(onsets, default=0) + 1)
        self._responds = False
        self._by_removal_only: list[Leak] = []
        self._errors: list[FunctionError] = []
        self._completed: list[Probe] = []

    def find(self) -> Leak | None:
        """None if the function passes."""
        self._require_repeatable(None, self._experiment.baseline)
        leak, delistings = None, list(self._delistings())
        for cut in self._cuts():
            if self._experiment.runs >= self._runs or (leak := self._examine(cut)):
                break
        leak = leak or self._unexplained_removal(delistings)
        if leak:
            self._require_innocence_ruled_out(leak)
        else:
            self._require_something_shown()
        return leak

    def _cuts(self) -> Iterator[int]:
        experiment, count = self._experiment, len(self._clock)
        # Each cut takes two runs: with enough for them all, there is no need to choose.
        slides = _FEWEST_RUNS_TO_SLIDE <= self._runs < 2 * count
        odd = oddness(experiment) if slides else np.zeros(count)
        return cuts(experiment, self._activities.values(), odd, np.random.default_rng(self._seed))

    def _examine(self, cut: int) -> Leak | None:
        if leak := self._try(Probe(cut, Turn.AGAINST)):
            return leak
        if cut + 1 < self._fewest_bars:
            return self._try(Probe(cut, Turn.WITH))
        removal = self._try(Probe(cut))
        if removal is None:
            return None
        for turn in (Turn.HARD_WITH, Turn.HARD_AGAINST, Turn.WITH):
            self._second_looks -= 1
            if self._second_looks >= 0 and (leak := self._try(Probe(cut, turn))):
                return leak
        self._by_removal_only.append(removal)
        return None

    def _delistings(self) -> Iterator[Leak]:
        """Where instruments come and go, end some of them early while the calendar runs on."""
        experiment = self._experiment
        if not experiment.sample.listings.are_uneven:
            return
        ends = period_ends(self._clock, self._fewest_bars)[: self._runs // 8]
        for number, cut in enumerate(ends):
            probe = Probe(cut, leavers=1 + number % 2)
            with suppress(FunctionError):
                output = experiment.run(probe)
                # Its last row may be the day to close out, and `dropna` may take a few more.
                changes = [
                    change
                    for change in experiment.changes(probe, output)
                    if change.cell.stamp < self._clock.stamps[cut]
                    and not (change.cell.after is ABSENT and self._is_lost_label(change, cut))
                ]
                if changes:
                    yield Leak(probe, changes)

    def _unexplained_removal(self, delistings: list[Leak]) -> Leak | None:
        """A change that only the loss of later rows brings about may have an innocent cause."""
        removals = [*self._by_removal_only, *delistings]
        split = {
            change.name
            for probe, changes in removals
            for change in changes
            if self._is_moved_split(change, probe.cut)
        }
        for probe, changes in removals:
            unexplained = [
                change
                for change in changes
                if change.name not in split
                and (probe.leavers or not self._is_calendar_effect(change, probe.cut))
            ]
            if unexplained:
                return Leak(probe, unexplained)
        return None

    def _try(self, probe: Probe) -> Leak | None:
        experiment = self._experiment
        if experiment.runs >= self._runs:
            return None
        try:
            output = experiment.run(probe)
        except FunctionError as error:
            self._errors.append(error)
            return None
        self._completed.append(probe)
        if probe.turn and not self._responds:
            self._responds = bool(experiment.compare(experiment.baseline, output))
        changes = experiment.changes(probe, output)
        return Leak(probe, changes) if changes else None

    def _is_calendar_effect(self, change: Change, cut: int) -> bool:
        """Cut short, data ends on what looks like a month's last day, or the day to close out."""
        bar = self._clock.bar(change.cell.stamp)
        if cut > len(self._clock) / 2 and bar < cut / 4:
            return False
        if self._clock.axis is not Axis.NANOSECONDS:
            return cut - bar < _QUARTER_IN_ROWS
        return cut - bar < _FEW_BARS or self._clock.stamps[cut] - change.cell.stamp < _QUARTER

    def _is_lost_label(self, change: Change, cut: int) -> bool:
        """The instrument lost its last rows, but not all that it had."""
        activity = self._activities.get((change.path, change.cell.column))
        bars = activity.bars[activity.present] if activity else np.zeros(0)
        is_whole = not len(bars) or self._clock.bar(change.cell.stamp) <= min(bars) + _FEW_BARS
        return not is_whole and self._is_calendar_effect(change, cut)

    def _is_moved_split(self, change: Change, cut: int) -> bool:
        """Trading starts after a training share of the rows, so on fewer rows it starts sooner."""
        activity = self._activities.get((change.path, change.cell.column))
        if activity is None or activity.onset is None:
            return False
        share = activity.onset / len(self._clock)
        starts_at = self._clock.bar(change.cell.stamp)
        return share > _LEAST_TRAINING_SHARE and share * cut / 2 < starts_at < activity.onset

    def _require_repeatable(self, probe: Probe | None, output: Output) -> None:
        changes = self._experiment.compare(output, self._experiment.run(probe))
        if changes:
            raise InconclusiveError(
                f"is not deterministic: on the same data, {changes[0].name} came out differently "
                f"at {self._clock.spell(changes[0].cell.stamp)}. Seed its random numbers, and keep "
                "no state between calls"
            )

    def _require_innocence_ruled_out(self, leak: Leak) -> None:
        experiment = self._experiment
        output = experiment.run(leak.probe)
        self._require_repeatable(leak.probe, output)
        self._require_repeatable(None, experiment.baseline)
        if not experiment.changes(leak.probe, output):
            raise InconclusiveError("is not deterministic: a change in its output did not recur")
        if experiment.passes_if_sorted(leak.probe):
            raise InconclusiveError(
                "seems to return its rows in another order, without their dates. Return the date "
                "and instrument columns too"
            )

    def _require_something_shown(self) -> None:
        columns = self._activities.values()
        if not columns:
            raise InconclusiveError("returned an empty output, which proves nothing")
        if not any(column.present.any() for column in columns):
            raise InconclusiveError(
                "returned an output that is all NaN, which proves nothing. The data may be "
                "shorter than its warm-up"
            )
        lists_events = self._responds and any(
            1 < len(np.unique(column.bars)) < 0.9 * np.ptp(column.bars) for column in columns
        )
        if not lists_events and not any(column.varies for column in columns):
            raise InconclusiveError(
                "returned a constant output, which proves nothing. Give it data on which it trades"
            )
        self._require_few_errors()
        if not self._responds:
            raise InconclusiveError(
                "gave the same output whatever the later values were, which proves nothing. It "
                "may read only the dates, or a global, a file or a cache in place of its argument"
            )

    def _require_few_errors(self) -> None:
        short = {e.probe.cut + 1: e for e in self._errors if e.probe and not e.probe.turn}
        if short:
            longest = max(short)
            ran = [p.cut + 1 for p in self._completed if not p.turn and p.cut >= longest]
            raise InconclusiveError(
                f"raises on short input: {short[longest].__cause__!r} on the first {longest:,} of "
                f"{len(self._clock):,} bars. No leak was seen in the runs that finished. If it "
                f"needs more history, pass min_bars={min(ran, default=len(self._clock))}"
            ) from short[longest].__cause__
        if len(self._errors) > len(self._completed) / 4:
            cause = self._errors[0].__cause__
            raise InconclusiveError(
                f"raises when later rows hold other values: {cause!r}, in {len(self._errors)} runs"
            ) from cause
