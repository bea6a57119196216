"""What is to be planted, and who is to audit it. Nothing is audited here."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_backtest_audit.auditors import Auditor
from pytest_backtest_audit.cache import cache_key, own_code
from pytest_backtest_audit.calibration import grid
from pytest_backtest_audit.calibration.cases import Surface
from pytest_backtest_audit.calibration.flags import Request
from pytest_backtest_audit.calibration.log import Condition
from pytest_backtest_audit.calibration.planting import planter
from pytest_backtest_audit.calibration.planting.diffs import describe
from pytest_backtest_audit.calibration.planting.log import Plan
from pytest_backtest_audit.calibration.planting.plants import Plant, sample
from pytest_backtest_audit.calibration.record import identity_of
from pytest_backtest_audit.calibration.runner import Progress
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.secrets import configured_keys
from pytest_backtest_audit.sources import Project


@dataclass(frozen=True)
class Experiment:
    """`keys` are the auditors' own, which no report may show."""

    project: Project
    settings: Settings
    keys: Sequence[str]
    backtests: Sequence[Path]
    plants: Sequence[Plant]
    plan: Plan
    auditors: Sequence[tuple[Condition, Auditor]]


def prepare(session: Session, request: Request, seed: int, progress: Progress) -> Experiment:
    project, settings = session.project, grid.as_if_gating(session.settings)
    auditors = grid.auditors(session, request)
    backtests = session.targets()
    reach = planter.reach_of(backtests, project)
    offered = [
        plant
        for path in progress(reach, len(reach), "files to plant in")
        for plant in planter.in_code(path, reach[path], project)
    ]
    offered += planter.in_settings(reach, project)
    plants = sample(offered, request.sample, seed)
    keys = configured_keys(session.settings)
    diffs = list(describe(plants, project, keys))
    plan = Plan(seed, sum(plant.leak for plant in offered), len(backtests), diffs)

    files = _digests([*backtests, *reach], project)
    files |= {p.id: cache_key(project.read_bytes(p.path)) for p in plants if p.is_setting}
    work = cache_key(own_code(), replace(settings, token_budget=None), files, plan)
    conditions = [
        Condition(
            auditor=own.name,
            surface=Surface.CODE,
            identity=identity_of(auditor),
            settings=cache_key(own.provider, own.options, work)[:16],
            sample=request.sample,
        )
        for own, auditor in auditors
    ]
    runs = {c.key: (c, auditor) for c, (_, auditor) in zip(conditions, auditors, strict=True)}
    return Experiment(project, settings, keys, backtests, plants, plan, list(runs.values()))


def _digests(paths: Sequence[Path], project: Project) -> dict[str, str]:
    """So that a run carries on only while the code is as it was."""
    digests = {}
    for path in paths:
        with suppress(NotAuditedError):
            digests[project.name(path)] = project.read(path).digest
    return digests
