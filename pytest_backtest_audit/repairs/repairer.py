"""Finding repairs for a run's errors. A run that finds them in the cache imports no parser."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pytest_backtest_audit.auditors.static import (
    SECONDS_PER_MODULE,
    conventions_of,
    verdict_key,
)
from pytest_backtest_audit.cache import Cache, cache_key
from pytest_backtest_audit.config import STATIC, Settings
from pytest_backtest_audit.findings import (
    Finding,
    ModuleResult,
    NotAuditedError,
    Repair,
    Severity,
    UsageError,
)
from pytest_backtest_audit.gate.changed import affected
from pytest_backtest_audit.gate.groups import identity
from pytest_backtest_audit.git import Changes
from pytest_backtest_audit.repairs.files import UnfitError, applied
from pytest_backtest_audit.sources import Project
from pytest_backtest_audit.sources.discovery import Search
from pytest_backtest_audit.sources.project import absolute

MOST_USERS = 60  # a file that more modules use is not edited, since each needs a second audit

Question = Mapping[str, Any]
Reaudit = Callable[[Project], Iterable[ModuleResult]]


@dataclass
class Plan:
    """`files` has the new content of each changed file, and `originals` what was audited."""

    findings: list[Finding] = field(default_factory=list)
    files: dict[Path, bytes] = field(default_factory=dict)
    originals: dict[Path, bytes] = field(default_factory=dict)


class _Flaw(NamedTuple):
    """A finding, and the module in which its repair is sought."""

    finding: Finding
    module: Path

    @property
    def key(self) -> list[object]:
        origin = self.finding.evidence[0]
        return [self.finding.rule, origin.path, origin.cell, origin.line]


class _Offer(NamedTuple):
    repair: Repair
    cured: set[Path]  # the modules in which the finding is gone


class Repairer:
    def __init__(
        self, project: Project, settings: Settings, cache: Cache, jobs: int | None = None
    ) -> None:
        self._project, self._settings, self._cache, self._jobs = project, settings, cache, jobs
        self._users: dict[str, set[Path]] = {}

    def offer(self, results: Iterable[ModuleResult]) -> Iterator[ModuleResult]:
        """The same results, each error with its repair if it has one."""
        held = []
        for result in results:
            if any(map(self._is_eligible, result.findings)):
                held.append(result)
            else:
                yield result
        held.sort(key=lambda result: result.path)
        flaws: dict[object, _Flaw] = {}
        for result in held:
            for finding in filter(self._is_eligible, result.findings):
                flaws.setdefault(identity(finding), _Flaw(finding, self._path(result.path)))
        offers = self._offers(dict.fromkeys(flaws.values(), frozenset()))

        def with_repair(finding: Finding, module: str) -> Finding:
            flaw = flaws.get(identity(finding)) if self._is_eligible(finding) else None
            offer = offers.get(flaw) if flaw else None
            cured = offer and self._path(module) in offer.cured
            return replace(finding, repair=offer.repair) if offer and cured else finding

        for result in held:
            yield replace(
                result, findings=tuple(with_repair(f, result.path) for f in result.findings)
            )

    def plan(self, reaudit: Reaudit) -> Plan:
        """Repairs in rounds, until none is left, so that fixing again changes nothing.

        Each repair was audited alone, so no two of a round may reach the same module.
        """
        plan, repairer = Plan(), self
        while chosen := repairer._apart(repairer.offer(reaudit(repairer._project))):
            for finding in chosen:
                assert finding.repair
                self._add(finding.repair, plan)
            plan.findings += chosen
            project = self._project.with_contents(plan.files)
            repairer = Repairer(project, self._settings, self._cache, self._jobs)
        return plan

    def _add(self, repair: Repair, plan: Plan) -> None:
        planned = {path.resolve(): path for path in plan.files}  # a file and its link are one
        for path in {self._path(edit.path) for edit in repair.edits}:
            if planned.setdefault(path.resolve(), path) not in plan.files:
                plan.files[path] = plan.originals[path] = self._as_audited(path)
        try:
            files = applied(repair.edits, self._project.with_contents(plan.files))
        except UnfitError as error:
            raise UsageError(f"{error} changed during the audit") from error
        plan.files |= {planned[path.resolve()]: content for path, content in files.items()}

    def _as_audited(self, path: Path) -> bytes:
        data = self._project.read_bytes(path) or b""
        with suppress(NotAuditedError):
            now = self._project.with_contents({path: data}).read_text(path)
            if now.digest == self._project.read_text(path).digest:
                return data
        raise UsageError(f"{self._project.name(path)} changed during the audit")

    def _apart(self, results: Iterable[ModuleResult]) -> list[Finding]:
        chosen, reached = [], set[Path]()
        for result in sorted(results, key=lambda result: result.path):
            for finding in result.findings:
                if finding.repair:
                    users = {self._path(result.path), *self._users_of(finding.repair)}
                    if reached.isdisjoint(users):
                        chosen.append(finding)
                        reached |= users
        return chosen

    def _is_eligible(self, finding: Finding) -> bool:
        """A warning or a lead may be correct code, which is not ours to change."""
        auditor = self._settings.auditors.get(finding.auditor, STATIC)
        is_static = auditor.provider == "static" and finding.auditor == auditor.name
        is_error = finding.severity is Severity.ERROR and not finding.lead
        return is_static and is_error and bool(finding.evidence)

    def _offers(self, frozen: Mapping[_Flaw, frozenset[str]]) -> dict[_Flaw, _Offer]:
        """A repair that harms another user of a file is sought again, leaving that file alone."""
        if not frozen:
            return {}
        sought = self._ask(
            (flaw.module, {"repair": flaw.key, "frozen": sorted(frozen[flaw])}) for flaw in frozen
        )
        found = {flaw: answer for flaw, answer in zip(frozen, sought, strict=True) if answer}
        repairs = {flaw: Repair.from_json(answer["repair"]) for flaw, answer in found.items()}
        self._find_users(repairs.values())
        refused = {flaw: self._closed_files(repair) for flaw, repair in repairs.items()}
        trials = [
            (flaw, user)
            for flaw, repair in repairs.items()
            for user in sorted(self._users_of(repair) - {flaw.module})
            if not refused[flaw]
        ]
        effects = self._ask((user, {"effect": flaw.key, **found[flaw]}) for flaw, user in trials)
        cured = {flaw: {flaw.module} for flaw in repairs}
        for (flaw, user), effect in zip(trials, effects, strict=True):
            if not effect or effect["harmed"]:
                edited = {edit.path for edit in repairs[flaw].edits}
                refused[flaw] |= {name for name in edited if user in self._users[name]}
            elif effect["gone"]:
                cured[flaw].add(user)
        again = {flaw: frozen[flaw] | names for flaw, names in refused.items() if names}
        offers = {flaw: _Offer(repairs[flaw], cured[flaw]) for flaw in repairs if flaw not in again}
        return offers | self._offers(again)

    def _closed_files(self, repair: Repair) -> set[str]:
        """Those that are not the project's own, or have too many users."""
        top = Path(os.path.realpath(self._project.top))

        def is_open(name: str) -> bool:
            real = Path(os.path.realpath(self._path(name)))
            own = real.is_file() and real.is_relative_to(top)
            return own and len(self._users[name]) <= MOST_USERS

        return {edit.path for edit in repair.edits if not is_open(edit.path)}

    def _users_of(self, repair: Repair) -> set[Path]:
        """Every module that is, imports or loads an edited file, be it a backtest or not."""
        return {user for edit in repair.edits for user in self._users[edit.path]}

    def _find_users(self, repairs: Iterable[Repair]) -> None:
        names = {edit.path for repair in repairs for edit in repair.edits} - self._users.keys()

        def among(modules: set[Path], *edited: str) -> set[Path]:
            return affected(Changes(frozenset(map(self._path, edited))), modules, self._project)

        reached = among(self._modules, *names) if names else set()  # the one search of every file
        self._users |= {name: among(reached, name) if len(names) > 1 else reached for name in names}

    @cached_property
    def _modules(self) -> set[Path]:
        return set(Search(self._project.checkout).candidates(self._project.top, self._settings))

    def _path(self, name: str) -> Path:
        return absolute(self._project.cwd / name)

    def _ask(self, asked: Iterable[tuple[Path, Question]]) -> list[Any]:
        """The answers, in order. None where a module could not be audited."""
        asked = list(asked)
        questions: dict[Path, list[Question]] = defaultdict(list)
        for module, question in asked:
            questions[module].append(question)
        answers = {module: iter(found) for module, found in self._answers(questions)}
        return [next(answers.get(module, iter(())), None) for module, _ in asked]

    def _answers(
        self, questions: Mapping[Path, Sequence[Question]]
    ) -> Iterator[tuple[Path, list[Any]]]:
        project, keys, conventions = self._project, {}, {}
        for module, asked in questions.items():
            try:
                source = project.read(module)
            except NotAuditedError:
                continue
            conventions[module] = conventions_of([source], project, self._settings)[source]
            key = cache_key("repairs", verdict_key(source, project, conventions[module]), asked)
            if (answers := self._cache.get(key)) is not None:
                yield module, answers
            else:
                keys[module] = key
        if not keys:
            return

        from pytest_backtest_audit.auditors.pool import Lost, default_jobs, run_tasks
        from pytest_backtest_audit.repairs.answering import Answering

        work, jobs = Answering(project, conventions, questions), self._jobs or default_jobs()
        for module, found in run_tasks(work, ([each] for each in keys), jobs, SECONDS_PER_MODULE):
            if not isinstance(found, Lost):
                self._cache.put(keys[module], found)
                yield module, found
