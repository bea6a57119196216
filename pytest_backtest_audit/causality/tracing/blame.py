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
from functools import partial
from types import CodeType
from typing import Any, NamedTuple

from pytest_backtest_audit.causality.differences import Difference
from pytest_backtest_audit.causality.errors import InconclusiveError
from pytest_backtest_audit.causality.experiment import Experiment, FunctionError, Output
from pytest_backtest_audit.causality.sample import Probe
from pytest_backtest_audit.causality.search import Leak
from pytest_backtest_audit.causality.tracing.patching import user_code_run_by, watched
from pytest_backtest_audit.causality.tracing.recording import Recorder
from pytest_backtest_audit.causality.tracing.rewriting import Kind, Site
from pytest_backtest_audit.causality.tracing.suspects import Comparison, Suspect
from pytest_backtest_audit.causality.tracing.watcher import Event, Listener, Watcher
from pytest_backtest_audit.causality.tracing.writes import WriteLog, first_unlike_write

_MOST_SINGLE_TRIES = 30


class Step(NamedTuple):
    site: Site
    cell: Difference | None  # None for a single value, such as a mean or a fitted model


class Trail(NamedTuple):
    """The origin; after a single value, the first rows that it alters; and the return."""

    steps: list[Step]
    returned_at: Site | None


def code_of(function: Any) -> CodeType | None:
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)
    return code if isinstance(code, CodeType) else None


def trace(experiment: Experiment, leak: Leak) -> Trail | None:
    """None if the source is not at hand, or behaves otherwise when it is watched."""
    watcher, entry = Watcher(), code_of(experiment.function)
    try:
        codes = user_code_run_by(lambda: experiment.call(None), entry and entry.co_filename)
        with warnings.catch_warnings(action="ignore"), watched(codes, watcher) as sites:
            return _Tracer(experiment, leak, watcher, sites).trail()
    except (FunctionError, InconclusiveError):
        return None


class _Tracer:
    def __init__(
        self, experiment: Experiment, leak: Leak, watcher: Watcher, sites: Sequence[Site]
    ) -> None:
        self._experiment = experiment
        self._probe = leak.probe
        self._change = leak.changes[0]
        self._watcher = watcher
        self._sites = sites
        clock, cut = experiment.clock, leak.probe.cut
        # A change that only the lag forbids has no origin among the bars up to the cut.
        changed = clock.bar(self._change.cell.stamp)
        until = experiment.until(leak.probe, lag=max(changed - cut, 0))
        self._focus = [
            (clock.stamps[max(changed - 2, 0)], clock.stamps[changed]),
            (clock.stamps[max(cut - 2, 0)], until),
        ]
        self._comparison = Comparison(experiment, leak.probe, until)

    def trail(self) -> Trail | None:
        baseline, output = self._record(None)
        returned = self._watcher.last_return
        probed, _ = self._record(self._probe)
        if self._experiment.compare(self._experiment.baseline, output):
            return None
        suspects = list(self._comparison.suspects(baseline, probed))
        origin = self._first_to_reach_output(suspects)
        if origin is None:
            return None
        steps = [self._step(origin)]
        if origin.cell is None:
            steps += self._first_rows_altered(baseline, origin)
        return Trail(steps, None if returned is None else self._sites[returned])

    def _run(self, probe: Probe | None, listener: Listener) -> Output:
        with self._watcher.reporting_to(listener):
            return self._experiment.run(probe)

    def _record(
        self, probe: Probe | None, transplanted: Sequence[Suspect] = (), brief: bool = False
    ) -> tuple[Recorder, Output]:
        by_event: dict[Event, list[Suspect]] = defaultdict(list)
        for suspect in transplanted:
            by_event[suspect.event].append(suspect)
        patches = {e: partial(self._comparison.transplant, s) for e, s in by_event.items()}
        recorder = Recorder(self._experiment, self._sites, probe, self._focus, patches, brief)
        return recorder, self._run(probe, recorder)

    def _reaches_output(self, suspects: Sequence[Suspect]) -> bool:
        try:
            _, output = self._record(None, suspects, brief=True)
        except (FunctionError, InconclusiveError):
            return False
        changes = self._experiment.changes(self._probe, output)
        return any(change.name == self._change.name for change in changes)

    def _first_to_reach_output(self, suspects: list[Suspect]) -> Suspect | None:
        if self._probe.turn and self._reaches_output(suspects):
            counts = range(1, len(suspects))
            return suspects[
                bisect_left(counts, True, key=lambda n: self._reaches_output(suspects[:n]))
            ]
        # Values from runs of different lengths may not fit together, so try each alone.
        singles = suspects[:_MOST_SINGLE_TRIES] + suspects[_MOST_SINGLE_TRIES:][-1:]
        return next((suspect for suspect in singles if self._reaches_output([suspect])), None)

    def _step(self, suspect: Suspect) -> Step:
        site, cell = self._sites[suspect.event.site], suspect.cell
        if cell is None:
            return Step(site, None)
        if site.kind is Kind.LOAD:  # it was right when last seen, so it has been written to since
            logs = [WriteLog(suspect.event, cell.row, cell.column) for _ in range(2)]
            self._run(None, logs[0])
            self._run(self._probe, logs[1])
            writer = first_unlike_write(*logs)
            site = site if writer is None else self._sites[writer]
        return Step(dict(site.definitions).get(str(cell.column), site), cell)

    def _first_rows_altered(self, baseline: Recorder, origin: Suspect) -> list[Step]:
        try:
            altered, _ = self._record(None, [origin])
        except (FunctionError, InconclusiveError):
            return []
        for suspect in self._comparison.suspects(baseline, altered):
            site = self._sites[suspect.event.site]
            if suspect.cell and site.kind is not Kind.LOAD:
                return [Step(site, suspect.cell)]
        return []
