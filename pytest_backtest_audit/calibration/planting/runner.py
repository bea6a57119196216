"""Audit the untouched backtests, then each plant, through the gate's own audit function."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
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
        bench = _Bench(project, settings, auditor, keys, run.untouched)
        static = isinstance(auditor, StaticAuditor)
        verdicts = _in_workers(bench, plants, jobs) if static else _in_rounds(bench, plants)
        for plant, verdict in progress(verdicts, len(plants), "plants to audit"):
            log.add_verdict(run, plant.id, verdict)
    return run


@dataclass(frozen=True)
class _Bench:
    """All that it takes to judge a plant, in this process or in a worker."""

    project: Project
    settings: Settings
    auditor: Auditor
    keys: Sequence[str]
    untouched: Mapping[str, Reading]

    def comparable(self, plant: Plant) -> list[Path]:
        """Where the untouched code was not audited, a new finding cannot be told from an old."""
        return [path for path in plant.backtests if not self._before(path).error]

    def read(self, paths: Sequence[Path], planted: Project) -> Iterator[Reading]:
        for module in audit(paths, planted, self.settings, [self.auditor]):
            yield Reading.of(module, self.keys)

    def verdict(self, plant: Plant, readings: Iterable[Reading]) -> Verdict:
        failed = [reading for reading in map(self._before, plant.backtests) if reading.error]
        if self.comparable(plant):  # then only a failure that may pass holds the plant up
            failed = [each for each in failed if each.cut_short and identity_of(self.auditor)]
        old = [remark for reading in self.untouched.values() for remark in reading.remarks]
        return judge(chain(readings, failed), old)

    def try_one(self, plant: Plant) -> Verdict:
        """One backtest at a time, since the first may settle it."""
        planted = PlantedProject(self.project, [plant])
        readings = (each for path in self.comparable(plant) for each in self.read([path], planted))
        return self.verdict(plant, readings)

    def _before(self, path: Path) -> Reading:
        return self.untouched[self.project.name(path)]


def _in_workers(bench: _Bench, plants: list[Plant], jobs: int) -> Iterator[tuple[Plant, Verdict]]:
    load_analyzer()
    if pool.START_METHOD != "fork":
        bench.project.release_trees(0)  # a copy of a tree has lost its positions
    by_file = [list(group) for _, group in groupby(plants, key=lambda plant: plant.path)]
    for plant, result in pool.run_tasks(bench.try_one, by_file, jobs, _SECONDS_PER_PLANT):
        if isinstance(result, pool.Lost):
            result = Verdict(Outcome.NOT_AUDITED, error=f"the analyzer {result.cause}")
        yield plant, result


def _in_rounds(bench: _Bench, plants: list[Plant]) -> Iterator[tuple[Plant, Verdict]]:
    """Plants that share no backtest are audited together, since a model takes many at once."""
    yield from ((p, bench.verdict(p, ())) for p in plants if not bench.comparable(p))
    for together in rounds(filter(bench.comparable, plants)):
        paths = {path: plant for plant in together for path in bench.comparable(plant)}
        owners = {bench.project.name(path): plant for path, plant in paths.items()}
        heard: dict[Plant, list[Reading]] = defaultdict(list)
        for reading in bench.read(list(paths), PlantedProject(bench.project, together)):
            plant = owners[reading.path]
            heard[plant].append(reading)
            if len(heard[plant]) == len(bench.comparable(plant)):
                yield plant, bench.verdict(plant, sorted(heard[plant], key=lambda each: each.path))


def rounds(plants: Iterable[Plant]) -> list[list[Plant]]:
    shared: list[tuple[list[Plant], set[Path]]] = []
    alone = []
    for plant in plants:
        if plant.is_setting:  # who reads it is only a guess
            alone.append([plant])
            continue
        free = next((each for each in shared if each[1].isdisjoint(plant.backtests)), None)
        if free is None:
            shared.append(free := ([], set()))
        free[0].append(plant)
        free[1].update(plant.backtests)
    return [together for together, _ in shared] + alone
