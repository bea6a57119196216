"""A finished run: what every report renders."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from pytest_backtest_audit.findings import ModuleResult, Severity, Status, place
from pytest_backtest_audit.gate.copies import originals
from pytest_backtest_audit.gate.groups import Group, Sighting, by_origin
from pytest_backtest_audit.gate.setup import Setup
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
    # Those that repeat another, and are in none of the counts above.
    copies: int
    # Those judged in the modules that passed.
    trades: int
    # Findings, one for each origin.
    errors: int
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
    setup: Setup | None = None

    @property
    def statistics(self) -> bool:
        return bool(self.setup and self.setup.options.statistics)

    @property
    def unchecked(self) -> list[ModuleResult]:
        return [module for module in self.modules if module.status is Status.UNCHECKED]

    @property
    def nothing_judged(self) -> bool:
        """A search found backtests, and neither a trade nor an excused error in any of them."""
        excused = (f for m in self.modules for f in (*m.known, *(w.finding for w in m.waived)))
        found = any(finding.severity is Severity.ERROR for finding in excused)
        return self.searched and not found and 0 < len(self.unchecked) == len(self.modules)

    @property
    def exit_status(self) -> ExitStatus:
        statuses = {module.status for module in self.modules}
        if Status.FAILED in statuses or any(notice.fails for notice in self.notices):
            return ExitStatus.FLAWS_FOUND
        if Status.ERROR in statuses or not (statuses or self.nothing_changed):
            return ExitStatus.NOT_AUDITED
        return ExitStatus.NOT_AUDITED if self.nothing_judged else ExitStatus.PASSED

    @cached_property
    def originals(self) -> Mapping[str, str]:
        """Each module that is a notebook's pair or export, with the one that stands for both."""
        return originals([module.path for module in self.modules], self.project)

    @cached_property
    def repeats(self) -> set[str]:
        """The copies that have their original's verdict, and so are not counted."""
        verdicts = {module.path: (module.status, bool(module.errors)) for module in self.modules}
        return {copy for copy, first in self.originals.items() if verdicts[copy] == verdicts[first]}

    @property
    def sightings(self) -> list[Sighting]:
        return [(finding, module.path) for module in self.modules for finding in module.findings]

    @cached_property
    def groups(self) -> list[Group]:
        return self.grouped(self.sightings)

    def grouped(self, sightings: Iterable[Sighting]) -> list[Group]:
        return by_origin(sightings, self.originals, self.project)

    @cached_property
    def counts(self) -> Counts:
        modules = [module for module in self.modules if module.path not in self.repeats]
        statuses = [module.status for module in modules]
        passed = [module for module in modules if module.status is Status.PASSED]
        findings = [group.finding for group in self.groups]
        warnings = [each for each in findings if each.severity is Severity.WARNING]
        waived = [(each, module.path) for module in self.modules for each in module.waived]
        return Counts(
            audited=len(statuses) - statuses.count(Status.ERROR),
            passed=len(passed),
            failed=statuses.count(Status.FAILED),
            unchecked=statuses.count(Status.UNCHECKED),
            not_audited=sum(bool(module.errors) for module in modules),
            warned=sum(
                any(finding.severity is Severity.WARNING for finding in module.findings)
                for module in modules
            ),
            copies=len(self.repeats),
            trades=len({trade for module in passed for trade in module.coverage.trades}),
            errors=len(findings) - len(warnings),
            warnings=sum(not finding.lead for finding in warnings),
            leads=sum(finding.lead for finding in warnings),
            waived=len(self.grouped((each.finding, path) for each, path in waived)),
            newly_waived=len(self.grouped((w.finding, path) for w, path in waived if w.new)),
            known=len(self.grouped((each, m.path) for m in self.modules for each in m.known)),
            repairable=sum(finding.repair is not None for finding in findings),
        )
