"""What the gate asks of an auditor."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pytest_backtest_audit.auditors.budget import TokenBudget
from pytest_backtest_audit.cache import Cache
from pytest_backtest_audit.config import AuditorSettings, Reader, Settings
from pytest_backtest_audit.findings import Coverage, Finding, Flaw
from pytest_backtest_audit.sources import Project, Source


@dataclass(frozen=True)
class Audit:
    """One auditor's answer on one source. Any `errors` mean that it was not audited in full.

    An auditor that gives `coverage` has checked the source only if that lists a trade.
    """

    source: Source
    findings: Sequence[Finding] = ()
    errors: Sequence[str] = ()
    notes: Sequence[str] = ()
    transcript: Sequence[Mapping[str, Any]] = ()
    coverage: Coverage | None = None


Leads = Mapping[Source, Sequence[Finding]]


class Auditor(Protocol):
    """One with a true `verifies_leads` is also passed `leads`, from the auditors before it."""

    @property
    def name(self) -> str: ...

    def audit(self, sources: Sequence[Source], project: Project) -> Iterator[Audit]:
        """Yield one audit for each source, in any order. Raise `UsageError` to stop the run."""


@runtime_checkable
class Metered(Protocol):
    """An auditor whose running totals, such as `{"calls": 3}`, appear in the summary."""

    def usage(self) -> Mapping[str, int]: ...


@dataclass(frozen=True)
class Change:
    """The files and folders that a pull request edits, and how to read one as it was."""

    paths: Collection[Path]
    before: Reader


@dataclass(frozen=True)
class Context:
    """What a run gives every provider. On a `dry_run` nothing may leave the machine.

    A file or folder that the settings name is to be read from `trusted(path)`, where a pull
    request's edits do not show. `model_classes` are those on which a model's findings are reported.
    """

    settings: Settings
    cache: Cache = field(default_factory=Cache)
    dry_run: bool = False
    jobs: int | None = None
    trusted: Callable[[Path], Path] = Path
    change: Change | None = None
    model_classes: tuple[Flaw, ...] = tuple(Flaw)

    @cached_property
    def budget(self) -> TokenBudget:
        return TokenBudget(self.settings.token_budget)


Provider = Callable[[AuditorSettings, Context], Auditor]
