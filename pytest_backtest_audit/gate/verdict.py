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
    """`waived` and `known` count findings; the others count modules."""

    audited: int
    failed: int
    warned: int
    waived: int
    known: int
    not_audited: int


@dataclass(frozen=True)
class Run:
    """`nothing_changed` marks a run that is rightly empty, and so passes.

    A `searched` run looked through a whole folder or repository for its backtests, rather than at
    files that were named, staged or changed.
    """

    modules: tuple[ModuleResult, ...]
    project: Project
    notices: tuple[Notice, ...] = ()
    usage: Usage = field(default_factory=dict)
    nothing_changed: bool = False
    searched: bool = False

    @property
    def exit_status(self) -> ExitStatus:
        statuses = {module.status for module in self.modules}
        if Status.FAILED in statuses or any(notice.fails for notice in self.notices):
            return ExitStatus.FLAWS_FOUND
        if Status.ERROR in statuses or not (statuses or self.nothing_changed):
            return ExitStatus.NOT_AUDITED
        return ExitStatus.PASSED

    @property
    def counts(self) -> Counts:
        statuses = [module.status for module in self.modules]
        return Counts(
            audited=len(statuses) - statuses.count(Status.ERROR),
            failed=statuses.count(Status.FAILED),
            warned=sum(
                any(finding.severity is Severity.WARNING for finding in module.findings)
                for module in self.modules
            ),
            waived=len({identity(each.finding) for m in self.modules for each in m.waived}),
            known=len({identity(finding) for m in self.modules for finding in m.known}),
            not_audited=sum(bool(module.errors) for module in self.modules),
        )

    def distinct_findings(self) -> dict[Finding, list[str]]:
        """Each finding once, with the modules from which it was reached."""
        sightings: dict[object, list[tuple[Finding, str]]] = {}
        for module in self.modules:
            for finding in module.findings:
                sightings.setdefault(identity(finding), []).append((finding, module.path))
        distinct = {}
        for seen in sightings.values():
            seen.sort(key=lambda each: (each[0].severity is Severity.WARNING, -each[0].confidence))
            distinct[seen[0][0]] = list(dict.fromkeys(path for _, path in seen))
        return distinct


def identity(finding: Finding) -> object:
    """The same rule, origin and decision make the same finding, whichever module led to it."""
    ends = (*finding.evidence[:1], *finding.evidence[-1:])
    spans = tuple((span.path, span.cell, span.line, span.column) for span in ends)
    return finding.flaw, finding.rule, spans or finding.message
