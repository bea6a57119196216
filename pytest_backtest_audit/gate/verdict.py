"""A finished run: what every report renders."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from pytest_backtest_audit.findings import Finding, ModuleResult, Severity, Status, place
from pytest_backtest_audit.sources import Project

Usage = Mapping[str, Mapping[str, int]]


class ExitStatus(IntEnum):
    PASSED = 0
    FLAWS_FOUND = 1
    USAGE = 2
    NOT_AUDITED = 3


@dataclass(frozen=True)
class Notice:
    """Something to say about the run that is not a finding. If it `fails`, so does the gate."""

    message: str
    path: str | None = None
    cell: int | None = None
    line: int | None = None
    fails: bool = False

    def __str__(self) -> str:
        if self.path is None:
            return self.message
        where = self.path if self.line is None else place(self.path, self.cell, self.line)
        return f"{where}: {self.message}"


class Counts(NamedTuple):
    """The keys of the JSON report's summary."""

    # Modules. Those `audited` were read without failure, though they may be `unchecked`.
    audited: int
    passed: int
    failed: int
    unchecked: int
    not_audited: int
    warned: int
    # Those judged in the modules that passed.
    trades: int
    # Findings.
    warnings: int
    leads: int
    waived: int
    newly_waived: int
    known: int
    repairable: int


@dataclass(frozen=True)
class Run:
    """`nothing_changed` marks a run that is rightly empty, and so passes.

    A `searched` run looked through a whole folder or repository for its backtests, rather than at
    files that were named, staged or changed. `keys` are the auditors' own, for reports to hide.
    """

    modules: tuple[ModuleResult, ...]
    project: Project
    notices: tuple[Notice, ...] = ()
    usage: Usage = field(default_factory=dict)
    nothing_changed: bool = False
    searched: bool = False
    keys: tuple[str, ...] = field(default=(), repr=False)

    @property
    def unchecked(self) -> list[ModuleResult]:
        return [module for module in self.modules if module.status is Status.UNCHECKED]

    @property
    def nothing_judged(self) -> bool:
        """A search found backtests, and a trade in none of them."""
        return self.searched and 0 < len(self.unchecked) == len(self.modules)

    @property
    def exit_status(self) -> ExitStatus:
        statuses = {module.status for module in self.modules}
        if Status.FAILED in statuses or any(notice.fails for notice in self.notices):
            return ExitStatus.FLAWS_FOUND
        if Status.ERROR in statuses or not (statuses or self.nothing_changed):
            return ExitStatus.NOT_AUDITED
        return ExitStatus.NOT_AUDITED if self.nothing_judged else ExitStatus.PASSED

    @property
    def counts(self) -> Counts:
        statuses = [module.status for module in self.modules]
        passed = [module for module in self.modules if module.status is Status.PASSED]
        findings = self.distinct_findings()
        warnings = [f for f in findings if f.severity is Severity.WARNING]
        waived = [each for module in self.modules for each in module.waived]
        return Counts(
            audited=len(statuses) - statuses.count(Status.ERROR),
            passed=len(passed),
            failed=statuses.count(Status.FAILED),
            unchecked=statuses.count(Status.UNCHECKED),
            not_audited=sum(bool(module.errors) for module in self.modules),
            warned=sum(
                any(finding.severity is Severity.WARNING for finding in module.findings)
                for module in self.modules
            ),
            trades=len({trade for module in passed for trade in module.coverage.trades}),
            warnings=sum(not finding.lead for finding in warnings),
            leads=sum(finding.lead for finding in warnings),
            waived=len({identity(each.finding) for each in waived}),
            newly_waived=len({identity(each.finding) for each in waived if each.new}),
            known=len({identity(finding) for m in self.modules for finding in m.known}),
            repairable=sum(finding.repair is not None for finding in findings),
        )

    def distinct_findings(self) -> dict[Finding, list[str]]:
        """Each finding once, with the modules from which it was reached."""
        sightings: dict[object, list[tuple[Finding, str]]] = {}
        for module in self.modules:
            for finding in module.findings:
                sightings.setdefault(identity(finding), []).append((finding, module.path))
        distinct = {}
        for seen in sightings.values():
            strongest = min((finding for finding, _ in seen), key=_weakness)
            distinct[strongest] = list(dict.fromkeys(path for _, path in seen))
        return distinct


def is_lead(finding: Finding) -> bool:
    """One that the settings raise to an error is a lead no longer."""
    return finding.lead and finding.severity is Severity.WARNING


def _weakness(finding: Finding) -> tuple[bool, bool, bool, float]:
    is_warning = finding.severity is Severity.WARNING
    return is_warning, is_lead(finding), finding.repair is None, -finding.confidence


def identity(finding: Finding) -> object:
    """The same rule, origin and decision make the same finding, whichever module led to it."""
    ends = (*finding.evidence[:1], *finding.evidence[-1:])
    spans = tuple((span.path, span.cell, span.line, span.column) for span in ends)
    return finding.flaw, finding.rule, spans or finding.message
