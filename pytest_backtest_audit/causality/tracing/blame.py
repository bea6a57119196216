"""The first value whose past differs between two runs, and reaches the output.

Whether it reaches the output is tested, not inferred: the run on the real data is repeated with
that past transplanted into it. A label on the side differs too, but changes nothing.
"""

from __future__ import annotations

import inspect
import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import cache, partial
from types import CodeType
from typing import Any, NamedTuple, Protocol, TypeVar

from pytest_backtest_audit.causality.differences import Difference
from pytest_backtest_audit.causality.errors import InconclusiveError
from pytest_backtest_audit.causality.experiment import Experiment, FunctionError, Output
from pytest_backtest_audit.causality.sample import Probe
from pytest_backtest_audit.causality.search import Leak
from pytest_backtest_audit.causality.tracing.patching import user_code_run_by, watched
from pytest_backtest_audit.causality.tracing.recording import Recorder, Setting
from pytest_backtest_audit.causality.tracing.rewriting import Kind, Site
from pytest_backtest_audit.causality.tracing.suspects import Comparison, Suspect
from pytest_backtest_audit.causality.tracing.watcher import Event, Listener, Watcher
from pytest_backtest_audit.causality.tracing.writes import WriteLog, first_unlike_write

_MOST_SINGLE_TRIES = 30

L = TypeVar("L", bound=Listener)


class Effect(IntEnum):
    """What a transplant does to the past of the output."""

    NONE = 0
    SOME = 1
    AS_PROBED = 2


class UntraceableError(Exception):
    """A watched run failed."""


class Subject(Protocol):
    """Code that can be run with a listener: a function here, or a script in another process."""

    @property
    def sites(self) -> Sequence[Site]: ...

    def watch(self, probed: bool, listener: L) -> tuple[L, Any]:
        """The listener as the run left it, and the run's output."""

    def effect(self, output: Any) -> Effect: ...


class Step(NamedTuple):
    site: Site
    cell: Difference | None  # None for a single value, such as a mean or a fitted model
    once: bool = False  # a single value that was not computed bar by bar


class Trail(NamedTuple):
    """The origin; after a single value, the first rows that it alters; and the return.

    `between` are the single values that lead from the origin to those rows, such as a choice.
    """

    steps: list[Step]
    returned_at: Site | None = None
    between: Sequence[Step] = ()


def code_of(function: Any) -> CodeType | None:
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)
    return code if isinstance(code, CodeType) else None


def trace(experiment: Experiment, leak: Leak) -> Trail | None:
    """None if the source is not at hand, or behaves otherwise when it is watched."""
    watcher, entry = Watcher(), code_of(experiment.function)
    setting = Setting(experiment.sample, experiment.names, experiment.tolerance)
    changed = experiment.clock.bar(leak.changes[0].cell.stamp)
    # A change that only the lag forbids has no origin among the bars up to the cut.
    until = experiment.until(leak.probe, lag=max(changed - leak.probe.cut, 0))
    try:
        codes = user_code_run_by(lambda: experiment.call(None), entry and entry.co_filename)
        with warnings.catch_warnings(action="ignore"), watched(codes, watcher) as sites:
            subject = _Function(experiment, leak, watcher, sites)
            trail = Tracer(subject, setting, leak.probe, changed, until).trail()
    except (FunctionError, InconclusiveError, UntraceableError):
        return None
    return trail and trail._replace(returned_at=subject.returned_at)


class _Function:
    def __init__(
        self, experiment: Experiment, leak: Leak, watcher: Watcher, sites: Sequence[Site]
    ) -> None:
        self._experiment = experiment
        self._probe = leak.probe
        self._change = leak.changes[0]
        self._watcher = watcher
        self._probed: Output = {}
        self.sites = sites
        self.returned_at: Site | None = None

    def watch(self, probed: bool, listener: L) -> tuple[L, Output]:
        try:
            with self._watcher.reporting_to(listener):
                output = self._experiment.run(self._probe if probed else None)
        except (FunctionError, InconclusiveError) as error:
            raise UntraceableError from error
        if probed:
            self._probed = output
        elif self.returned_at is None and self._watcher.last_return is not None:
            self.returned_at = self.sites[self._watcher.last_return]
        return listener, output

    def effect(self, output: Output) -> Effect:
        def differs_from(other: Output | None) -> bool:
            changes = self._experiment.changes(self._probe, output, other)
            return any(change.name == self._change.name for change in changes)

        if not differs_from(None):
            return Effect.NONE
        return Effect.SOME if differs_from(self._probed) else Effect.AS_PROBED


class Tracer:
    """The output changed at bar `changed`, and no value should have changed up to `until`."""

    def __init__(
        self,
        subject: Subject,
        setting: Setting,
        probe: Probe,
        changed: int,
        until: Any,
        callbacks: bool = False,
    ) -> None:
        self._subject = subject
        self._setting = setting
        self._probe = probe
        stamps = setting.clock.stamps
        self._focus = [
            (stamps[max(changed - 2, 0)], stamps[changed]),
            (stamps[max(probe.cut - 2, 0)], until),
        ]
        self.comparison = Comparison(setting, probe, until, callbacks)

    def trail(self) -> Trail | None:
        baseline, output = self.record(probed=False)
        probed, _ = self.record(probed=True)
        if self._subject.effect(output):
            return None
        suspects = list(self.comparison.suspects(baseline, probed))
        if not (needed := self._fewest_to_reach_output(suspects)):
            return None
        origin = self.step(needed[-1])
        if origin.cell is not None:
            return Trail([origin])
        rows, between = self._first_rows_altered(baseline, needed)
        return Trail([origin, *rows], between=between)

    def record(
        self, probed: bool, transplanted: Sequence[Suspect] = (), brief: bool = False
    ) -> tuple[Recorder, Any]:
        by_event: dict[Event, list[Suspect]] = defaultdict(list)
        for suspect in transplanted:
            by_event[suspect.event].append(suspect)
        patches = {e: partial(self.comparison.transplant, s) for e, s in by_event.items()}
        probe, sites = self._probe if probed else None, self._subject.sites
        recorder = Recorder(self._setting, sites, probe, self._focus, patches, brief)
        return self._subject.watch(probed, recorder)

    def _effect(self, suspects: Sequence[Suspect]) -> Effect:
        try:
            return self._subject.effect(self.record(False, suspects, brief=True)[1])
        except UntraceableError:
            return Effect.NONE

    def _fewest_to_reach_output(self, suspects: list[Suspect]) -> list[Suspect]:
        """The last of them is the origin."""
        effect_of_first = cache(lambda count: self._effect(suspects[:count]))

        def fewest(effect: Effect, most: int) -> int:
            return 1 + bisect_left(range(1, most), effect, key=effect_of_first)

        if self._probe.turn and (whole := effect_of_first(len(suspects))):
            first = fewest(Effect.SOME, len(suspects))
            if whole is Effect.AS_PROBED and effect_of_first(first) is Effect.SOME:
                # A label's last row nudges a statistic of all the labels, but is not its fault.
                enough = fewest(Effect.AS_PROBED, len(suspects))
                if suspects[enough - 1].cell is None and suspects[first - 1].cell is not None:
                    return suspects[:enough]
            return suspects[:first]
        # Values from runs of different lengths may not fit together, so try each alone.
        singles = suspects[:_MOST_SINGLE_TRIES] + suspects[_MOST_SINGLE_TRIES:][-1:]
        return next(([suspect] for suspect in singles if self._effect([suspect])), [])

    def step(self, suspect: Suspect) -> Step:
        site, cell = self._subject.sites[suspect.event.site], suspect.cell
        if cell is None:
            return Step(site, None, suspect.probed.now is None and suspect.event.repeat < 50)
        if site.kind is Kind.LOAD:  # it was right when last seen, so it has been written to since
            logs = [
                self._subject.watch(probed, WriteLog(suspect.event, cell.row, cell.column))[0]
                for probed in (False, True)
            ]
            writer = first_unlike_write(*logs)
            site = site if writer is None else self._subject.sites[writer]
        return Step(dict(site.definitions).get(str(cell.column), site), cell)

    def _first_rows_altered(
        self, baseline: Recorder, needed: list[Suspect]
    ) -> tuple[list[Step], list[Step]]:
        """Also the single values that were altered on the way to them."""
        try:
            altered, _ = self.record(False, [each for each in needed if each.cell is None])
        except UntraceableError:
            return [], []
        between: list[Step] = []
        for suspect in self.comparison.suspects(baseline, altered):
            site = self._subject.sites[suspect.event.site]
            if site.kind is not Kind.LOAD and suspect.cell:
                return [Step(site, suspect.cell)], between
            between += [] if site.kind is Kind.LOAD else [Step(site, None)]
        return [], []
