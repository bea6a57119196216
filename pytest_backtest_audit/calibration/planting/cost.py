"""What a model would be sent, reckoned before anything is."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pytest_backtest_audit.auditors import Auditor
from pytest_backtest_audit.calibration.planting.experiment import Experiment
from pytest_backtest_audit.calibration.planting.log import Run
from pytest_backtest_audit.calibration.planting.plants import PlantedProject
from pytest_backtest_audit.calibration.planting.runner import pending, pending_untouched, rounds
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources import Project, Source


def estimate(experiment: Experiment, run: Run, auditor: Auditor) -> str:
    project = experiment.project
    audits = [(project, pending_untouched(experiment, run))]
    for plants in rounds(pending(experiment, run)):
        audits.append((PlantedProject(project, plants), [p for e in plants for p in e.backtests]))
    count = sum(len(paths) for _, paths in audits)
    size = ""
    if forecast := getattr(auditor, "forecast", None):
        tokens = forecast([(_readable(paths, version), version) for version, paths in audits])
        size = f", about {tokens:,} input tokens"
    return (
        f"{count:,} audits by {run.condition.identity.get('model', 'the model')}{size}. "
        "`--sample` and `--token-budget` limit that."
    )


def _readable(paths: Sequence[Path], project: Project) -> list[Source]:
    sources = []
    for path in paths:
        with suppress(NotAuditedError):
            sources.append(project.read(path))
    return sources
