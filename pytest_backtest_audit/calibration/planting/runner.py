"""Audit the untouched backtests, then each plant, through the gate's own audit function."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from pytest_backtest_audit.auditors import Auditor, pool
from pytest_backtest_audit.auditors.static import SECONDS_PER_MODULE, StaticAuditor, load_analyzer
from pytest_backtest_audit.calibration.planting.experiment import Experiment
from pytest_backtest_audit.calibration.planting.log import Log, Run
from pytest_backtest_audit.calibration.planting.plants import Plant, PlantedProject
from pytest_backtest_audit.calibration.planting.verdicts import Outcome, Reading, Verdict, judge
from pytest_backtest_audit.calibration.record import identity_of
from pytest_backtest_audit.calibration.runner import Progress
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.gate.audit import audit
from pytest_backtest_audit.sources import Project

_SECONDS_PER_PLANT = 3 * SECONDS_PER_MODULE


def runs_to_fill(experiment: Experiment, log: Log) -> list[Run]:
    """Those of the log if it was left unfinished, and otherwise empty ones."""
    logged = [log.runs.get(condition.key) for condition, _ in experiment.auditors]
    unfinished = [run is None or bool(pending(experiment, run)) for run in logged]
    # Only a model auditor has an identity to show that it is still the one that answered.
    return [
        run if run and (left or (any(unfinished) and c.identity)) else Run(c, experiment.plan)
        for run, left, (c, _) in zip(logged, unfinished, experiment.auditors, strict=True)
    ]


def pending(experiment: Experiment, run: Run) -> list[Plant]:
    return [plant for plant in experiment.plants if _is_open(run.verdicts.get(plant.id), run)]


def pending_untouched(experiment: Experiment, run: Run) -> list[Path]:
    """A model is not paid to read a backtest that reaches no plant."""
    reached = {path for plant in pending(experiment, run) for path in plant.backtests}
    return [
        path
        for path in experiment.backtests
        if (path in reached or not run.condition.identity)
        and _is_open(run.untouched.get(experiment.project.name(path)), run)
    ]


def _is_open(answer: Reading | Verdict | None, run: Run) -> bool:
    """A model that was never heard is asked again; one that replied badly gets no second try."""
    return answer is None or (answer.cut_short and bool(run.condition.identity))


def fill(
    run: Run, auditor: Auditor, experiment: Experiment, log: Log, jobs: int, progress: Progress
) -> Run:
    if log.runs.get(run.condition.key) is not run:
        run = log.start(run.condition, run.plan)
    project, settings, keys = experiment.project, experiment.settings, experiment.keys
    if paths := pending_untouched(experiment, run):
        modules = audit(paths, project, settings, [auditor])
        for module in progress(modules, len(paths), "untouched backtests to audit"):
            log.add_untouched(run, Reading.of(module, keys))
    if plants := pending(experiment, run):
        trial = _Trial(project, settings, auditor, keys, run.untouched)
        static = isinstance(auditor, StaticAuditor)
        verdicts = _in_workers(trial, plants, jobs) if static else ((p, trial(p)) for p in plants)
        for plant, verdict in progress(verdicts, len(plants), "plants to audit"):
            log.add_verdict(run, plant.id, verdict)
    return run


@dataclass(frozen=True)
class _Trial:
    project: Project
    settings: Settings
    auditor: Auditor
    keys: Sequence[str]
    untouched: Mapping[str, Reading]

    def __call__(self, plant: Plant) -> Verdict:
        before = {path: self.untouched[self.project.name(path)] for path in plant.backtests}
        # Where the untouched code was not audited, a new finding cannot be told from an old one.
        comparable = [path for path, reading in before.items() if not reading.error]
        failed = [reading for reading in before.values() if reading.error]
        if not comparable or (identity_of(self.auditor) and any(r.cut_short for r in failed)):
            return judge(failed, ())
        old = [remark for reading in self.untouched.values() for remark in reading.remarks]
        return judge(self._readings(comparable, PlantedProject(self.project, plant)), old)

    def _readings(self, paths: list[Path], project: Project) -> Iterable[Reading]:
        """One at a time, since the first may settle it; but a model takes many at once."""
        batches = [paths] if identity_of(self.auditor) else [[path] for path in paths]
        for batch in batches:
            modules = audit(batch, project, self.settings, [self.auditor])
            for module in sorted(modules, key=lambda module: module.path):
                yield Reading.of(module, self.keys)


def _in_workers(trial: _Trial, plants: list[Plant], jobs: int) -> Iterator[tuple[Plant, Verdict]]:
    load_analyzer()
    if pool.START_METHOD != "fork":
        trial.project.release_trees(0)  # a copy of a tree has lost its positions
    by_file = [list(group) for _, group in groupby(plants, key=lambda plant: plant.path)]
    for plant, result in pool.run_tasks(trial, by_file, jobs, _SECONDS_PER_PLANT):
        if isinstance(result, pool.Lost):
            result = Verdict(Outcome.NOT_AUDITED, error=f"the analyzer {result.cause}")
        yield plant, result
