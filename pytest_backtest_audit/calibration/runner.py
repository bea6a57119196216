"""Audit the items of each cell through the gate, logging each answer as it comes."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.calibration.cases import Item
from pytest_backtest_audit.calibration.grid import Cell
from pytest_backtest_audit.calibration.loader import load_suite
from pytest_backtest_audit.calibration.log import Answer, Condition, Log
from pytest_backtest_audit.calibration.results import Result, labels
from pytest_backtest_audit.findings import Finding, ModuleResult, UsageError
from pytest_backtest_audit.gate.audit import audit
from pytest_backtest_audit.sources import Project

LOG_FOLDER = ".audit-calibration-logs"

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Iterable[T], total: int, what: str, /) -> Iterable[T]:
        """Pass the items on, showing how far they have come. `what` follows their count."""


def default_log(root: Path, cells: Sequence[Cell]) -> Log:
    return Log(default_log_path(root, [cell.condition for cell in cells]))


def default_log_path(root: Path, conditions: Sequence[Condition]) -> Path:
    """One log for each grid, so that repeating a command finds it again."""
    folder = root / LOG_FOLDER
    try:
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise UsageError(f"cannot keep a log in {folder}: {error.strerror}") from error
    return folder / f"{cache_key([condition.key for condition in conditions])[:12]}.jsonl"


def run(
    cells: Sequence[Cell], log: Log, progress: Callable[[str], Progress] | None = None
) -> list[Result]:
    """Carry on from the log if it was left unfinished; otherwise start again."""
    resuming = any(_unanswered(cell, log) for cell in cells)
    for cell, label in zip(cells, labels([cell.condition for cell in cells]), strict=True):
        condition = cell.condition
        # Only a model auditor has an identity to show that it is still the one that answered.
        carry_on = resuming if condition.identity else bool(_unanswered(cell, log))
        if not carry_on or condition.key not in log.conditions:
            log.start(condition)
        if items := _unanswered(cell, log):
            answers: Iterable[tuple[Item, Answer]] = _audit(cell, items)
            if progress:
                answers = progress(label)(answers, len(items), "items to audit")
            for item, answer in answers:
                log.add(condition, item, answer)
    return [Result.of(c.condition, c.suite, log.answers[c.condition.key]) for c in cells]


def rescore(log: Log, root: Path, items: Path | None = None) -> list[Result]:
    """Score logged answers against the items' labels as they are now."""
    if not log.conditions:
        raise UsageError(f"{log.path} is missing or holds no run")
    runs = {
        key: replace(condition, items=Project(root).name(items)) if items else condition
        for key, condition in log.conditions.items()
    }
    folders = {condition.items for condition in runs.values()}
    suites = {folder: load_suite(root / folder if folder else None) for folder in folders}
    return [Result.of(run, suites[run.items], log.answers[key]) for key, run in runs.items()]


def _unanswered(cell: Cell, log: Log) -> list[Item]:
    """A model that was never heard is asked again; one that replied badly gets no second try."""
    logged = log.answers.get(cell.condition.key, {})
    settled = {key for key, a in logged.items() if not (cell.condition.identity and a.cut_short)}
    return list({item.key: item for item in cell.items if item.key not in settled}.values())


def _audit(cell: Cell, items: Sequence[Item]) -> Iterator[tuple[Item, Answer]]:
    # Twins go together, so a run that stops early has whole pairs; which is first is arbitrary.
    first = {item.case: item.key for item in items}
    pending = {item.key: item for item in sorted(items, key=lambda i: (first[i.case], i.key))}
    modules: dict[str, list[ModuleResult]] = {key: [] for key in pending}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        paths = [path for item in pending.values() for path in _lay_out(item, root)]
        for module in audit(paths, Project(root), cell.settings, [cell.auditor]):
            key = module.path.partition("/")[0]
            modules[key].append(module)
            if len(modules[key]) == len(pending[key].sources):
                yield pending[key], _answer(key, modules.pop(key))


def _lay_out(item: Item, root: Path) -> Iterator[Path]:
    for source in item.sources:
        path = root / item.key / source.name
        path.parent.mkdir(parents=True, exist_ok=True)
        yield shutil.copyfile(source.path, path)


def _answer(folder: str, modules: Sequence[ModuleResult]) -> Answer:
    def within_item(finding: Finding) -> Finding:
        spans = (replace(s, path=s.path.removeprefix(f"{folder}/")) for s in finding.evidence)
        return replace(finding, evidence=tuple(spans))

    ordered = sorted(modules, key=lambda module: module.path)
    return Answer(
        findings=tuple(dict.fromkeys(within_item(f) for m in ordered for f in m.findings)),
        errors=tuple(dict.fromkeys(error for module in ordered for error in module.errors)),
        # Modules that share a request share its record.
        transcript=tuple({id(call): call for m in ordered for call in m.transcript}.values()),
    )
