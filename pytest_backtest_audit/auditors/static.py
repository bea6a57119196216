"""The default auditor: the static analyzer, run in worker processes and cached by content."""

from __future__ import annotations

import gc
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pytest_backtest_audit.analysis.conventions import Conventions
from pytest_backtest_audit.auditors.protocol import Audit, Context
from pytest_backtest_audit.cache import cache_key, own_code
from pytest_backtest_audit.config import AuditorSettings, Settings
from pytest_backtest_audit.findings import Coverage, Finding, NotAuditedError, place
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.sources.discovery import excluder

SECONDS_PER_MODULE = 120
TREE_BUDGET_BYTES = 400_000  # of source, whose trees a worker keeps for the next module

Analyse = Callable[[Source, Project, Conventions], tuple[list[Finding], Coverage]]
Outcome = dict[str, Any]


class StaticAuditor:
    def __init__(self, settings: AuditorSettings, context: Context) -> None:
        settings.table().finish()
        self.name = settings.name
        self._context = context

    def audit(self, sources: Sequence[Source], project: Project) -> Iterator[Audit]:
        keys: dict[Source, str] = {}
        conventions = conventions_of(sources, project, self._context.settings)
        for source in sources:
            key = verdict_key(source, project, conventions[source])
            if outcome := self._context.cache.get(key):
                yield self._to_audit(source, outcome)
            else:
                keys[source] = key
        if not keys:
            return

        from pytest_backtest_audit.auditors.pool import Lost, default_jobs, run_tasks

        work = _Analysis(load_analyzer(), project, conventions)
        jobs = self._context.jobs or default_jobs()
        batches = _batches(list(keys), project)
        for source, result in run_tasks(work, batches, jobs, SECONDS_PER_MODULE):
            if isinstance(result, Lost):
                yield Audit(source, errors=[f"the analyzer {result.cause}"])
                continue
            if not result.get("crashed"):
                self._context.cache.put(keys[source], result)
            yield self._to_audit(source, result)

    def _to_audit(self, source: Source, outcome: Outcome) -> Audit:
        found = outcome.get("findings", ())
        findings = [Finding.from_json(each | {"auditor": self.name}) for each in found]
        coverage = Coverage.from_json(outcome["coverage"]) if "coverage" in outcome else None
        return Audit(source, findings, outcome.get("errors", ()), coverage=coverage)


def conventions_of(
    sources: Iterable[Source], project: Project, settings: Settings
) -> dict[Source, Conventions]:
    is_excluded = excluder(project, settings)
    return {
        source: Conventions(
            settings.model_cutoffs,
            settings.order_functions,
            settings.same_close_fills,
            tuple(filter(is_excluded, project.imported_paths(source.path))),
        )
        for source in sources
    }


def verdict_key(source: Source, project: Project, conventions: Conventions) -> str:
    imported = [_identity(path, project) for path in project.dependencies(source.path)]
    excluded = [project.name(path) for path in conventions.excluded]
    told = vars(conventions) | {"cutoffs": dict(conventions.cutoffs), "excluded": excluded}
    return cache_key("static", own_code(), told, source.name, source.digest, imported)


def load_analyzer() -> Analyse:
    # Both before the fork, so that workers share them.
    import pytest_backtest_audit.sources.parsing  # noqa: F401
    from pytest_backtest_audit.analysis.analyzer import analyse

    return analyse


@dataclass(frozen=True)
class _Analysis:
    """What a worker does with each source."""

    analyse: Analyse
    project: Project
    conventions: Mapping[Source, Conventions]

    def __call__(self, source: Source) -> Outcome:
        try:
            self.project.release_trees(TREE_BUDGET_BYTES)
            self.project.parse(source)
            gc.freeze()  # the tree is freed by its count of references, and need not be scanned
            findings, coverage = self.analyse(source, self.project, self.conventions[source])
            return {"findings": [each.to_json() for each in findings], "coverage": asdict(coverage)}
        except NotAuditedError as error:
            return {"errors": [str(error)]}
        except Exception as error:
            return {"errors": [_crash_report(error, self.project)], "crashed": True}


def _crash_report(error: Exception, project: Project) -> str:
    from traceback import walk_tb

    frames = list(walk_tb(error.__traceback__))[::-1]
    ours = f"{Path(frames[0][0].f_code.co_filename).name}:{frames[0][1]}"
    # The innermost syntax node that the analyzer was holding is what it tripped on.
    held = (value for frame, _ in frames for value in frame.f_locals.values())
    span = next(filter(None, map(project.whereabouts, held)), None)
    theirs = f" at {place(span.path, span.cell, span.line)}" if span else ""
    cause = f"{type(error).__name__}: {error}"[:300]
    return f"the analyzer crashed{theirs}: {cause} (in its {ours})"


def _identity(path: Path, project: Project) -> tuple[str, str]:
    try:
        source = project.read_text(path)
    except NotAuditedError as error:
        return project.name(path), str(error)
    return source.name, source.digest


def _batches(sources: Sequence[Source], project: Project) -> list[list[Source]]:
    """Heaviest first. Sources that share their largest file go together, to parse it once."""

    def size(path: Path) -> int:
        try:
            return project.read(path).size
        except NotAuditedError:
            return 0

    batches = defaultdict(list)
    for source in sources:
        batches[max([source.path, *project.imported_paths(source.path)], key=size)].append(source)
    return sorted(batches.values(), key=lambda batch: -sum(source.size for source in batch))
