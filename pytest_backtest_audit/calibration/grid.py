"""From what was asked for to the cells of a grid, each with the auditor that fills it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from pytest_backtest_audit.auditors import Auditor
from pytest_backtest_audit.auditors.hooks import create_auditor
from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.calibration import keywords
from pytest_backtest_audit.calibration.cases import Item, Suite, Surface
from pytest_backtest_audit.calibration.flags import Request
from pytest_backtest_audit.calibration.loader import load_suite
from pytest_backtest_audit.calibration.log import Condition
from pytest_backtest_audit.calibration.record import blocking_classes, identity_of
from pytest_backtest_audit.config import AuditorSettings, Settings
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate.policy import check_ids
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.sources import Project


@dataclass(frozen=True)
class Cell:
    condition: Condition
    auditor: Auditor
    settings: Settings
    suite: Suite

    @property
    def items(self) -> list[Item]:
        return self.condition.select(self.suite)


def plan(session: Session, request: Request) -> list[Cell]:
    """Everything that can be refused is refused here, before any audit."""
    folder = request.items and session.cwd / request.items
    suite = load_suite(folder)
    surfaces = [Surface(surface) for surface in request.surface or [Surface.CODE]]
    settings = as_if_gating(session.settings)
    policy = (settings.select, settings.ignore, settings.levels, settings.model_cutoffs)
    cells = {}
    for (own, auditor), surface in product(auditors(session, request), surfaces):
        identity = identity_of(auditor)
        readable = surface is Surface.CODE or getattr(auditor, "reads_prose", bool(identity))
        condition = Condition(
            auditor=own.name,
            surface=surface,
            identity=identity,
            applicable=readable and bool(suite.select(surface)),
            classes=blocking_classes(settings),
            settings=cache_key(own.provider, own.options, policy)[:16],
            items=_from_root(folder, settings.root),
            sample=request.sample,
        )
        cells[condition.key] = Cell(condition, auditor, settings, suite)
    return list(cells.values())


def as_if_gating(settings: Settings) -> Settings:
    """An advisory auditor is measured on what it would block if it gated."""
    return replace(settings, auditors={})


def auditors(session: Session, request: Request) -> list[tuple[AuditorSettings, Auditor]]:
    asked = [name.strip() for names in session.options.auditors for name in names.split(",")]
    names = asked or session.settings.auditors
    found = [variant for name in names for variant in _variants(session, name, request)]
    check_ids(session.settings, [auditor for _, auditor in found])
    if request.strength and all(identity_of(each).get("strength") is None for _, each in found):
        raise UsageError('a strength applies only to an auditor with `provider = "local"`')
    return found


def _variants(
    session: Session, name: str, request: Request
) -> Iterator[tuple[AuditorSettings, Auditor]]:
    """The auditor under each combination of the asked-for settings that it has."""
    if name == keywords.NAME and name not in session.settings.auditors:
        yield AuditorSettings(name, name), keywords.KeywordAuditor()
        return
    own = session.auditor_settings(name)
    identity = identity_of(create_auditor(own, session.context))
    asked: Mapping[str, Sequence[Any]] = {
        "prompt": request.prompt,
        "persona": request.persona,
        "strength": request.strength,
    }
    axes = {axis: values for axis, values in asked.items() if values and axis in identity}
    for values in product(*axes.values()):
        variant = replace(own, options={**own.options, **dict(zip(axes, values, strict=True))})
        yield variant, create_auditor(variant, session.context)


def _from_root(folder: Path | None, root: Path) -> str | None:
    return None if folder is None else Project(root).name(folder)
