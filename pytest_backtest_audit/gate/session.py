"""One run from options to verdict, driven alike by the command line and by pytest."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pytest_backtest_audit.auditors import Auditor, Context
from pytest_backtest_audit.auditors.hooks import create_auditor, providers
from pytest_backtest_audit.auditors.protocol import Metered
from pytest_backtest_audit.cache import DEFAULT_FOLDER, Cache
from pytest_backtest_audit.config import AuditorSettings, Settings, find_settings, load_settings
from pytest_backtest_audit.findings import ModuleResult, UsageError
from pytest_backtest_audit.gate.audit import audit
from pytest_backtest_audit.gate.policy import check_ids, known_ids
from pytest_backtest_audit.gate.verdict import Notice, Run, Usage
from pytest_backtest_audit.gate.waivers import covers, idle_notice, waivers_at
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.sources import Project
from pytest_backtest_audit.sources.discovery import Choice, candidates, choose
from pytest_backtest_audit.sources.project import absolute
from pytest_backtest_audit.tables import unknown


class Session:
    def __init__(self, options: Options, cwd: Path) -> None:
        self.options = options
        self.cwd = cwd
        self.paths = [absolute(cwd / path) for path in options.paths] or [cwd]
        for given in options.paths:
            if not os.path.lexists(cwd / given):
                raise UsageError(f"no such file or folder: {given}")
        self.settings = self._load_settings()
        root = self.settings.root
        import_roots = [root / folder for folder in self.settings.import_roots]
        self.project = Project(root, cwd, import_roots=import_roots)

    def _load_settings(self) -> Settings:
        if self.options.config:
            settings = load_settings(absolute(self.cwd / self.options.config))
        else:
            start = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in self.paths]))
            settings = find_settings(start, self.cwd if start.is_relative_to(self.cwd) else start)
        return replace(
            settings,
            select=tuple(self.options.select) or settings.select,
            ignore=(*settings.ignore, *self.options.ignore),
            token_budget=self.options.token_budget or settings.token_budget,
        )

    @cached_property
    def context(self) -> Context:
        chosen = self.options.cache_dir or os.environ.get("AUDIT_BACKTESTS_CACHE_DIR")
        folder = self.cwd / chosen if chosen else self.settings.root / DEFAULT_FOLDER
        cache = Cache(None if self.options.no_cache else folder)
        return Context(self.settings, cache, self.options.dry_run, self.options.jobs)

    @cached_property
    def auditors(self) -> list[Auditor]:
        names = dict.fromkeys(self.options.auditors or self.settings.auditors)
        # The static auditor goes first, so that a shared finding is shown in its words.
        chosen = sorted(map(self.auditor_settings, names), key=lambda s: s.provider != "static")
        auditors = [create_auditor(settings, self.context) for settings in chosen]
        check_ids(self.settings, auditors)
        return [self._governed(auditor) for auditor in auditors]

    def _governed(self, auditor: Auditor) -> Auditor:
        """A model auditor answers to its saved calibration."""
        if self.options.dry_run or not hasattr(auditor, "identity"):
            return auditor
        from pytest_backtest_audit.calibration import record

        entries = record.parse(record.read(self.settings.root))
        return record.govern(auditor, self.auditor_settings(auditor.name), self.settings, entries)

    def auditor_settings(self, name: str) -> AuditorSettings:
        """A configured auditor, or else a provider with its defaults."""
        if name in self.settings.auditors:
            return self.settings.auditors[name]
        if name in providers():
            return AuditorSettings(name, provider=name)
        raise UsageError(unknown("auditor", name, {*self.settings.auditors, *providers()}))

    def choices(self) -> list[Choice]:
        """Every file that was considered, picked or not."""
        named = {path for path in self.paths if not path.is_dir()}
        found = {
            file
            for folder in self.paths
            if folder not in named
            for file in candidates(folder, self.settings)
        }
        choices = [Choice(path, True, "named outright") for path in named]
        choices += choose(found - named, self.project, self.settings)
        return sorted(choices, key=lambda choice: str(choice.path))

    def targets(self) -> list[Path]:
        return [choice.path for choice in self.choices() if choice.picked]

    def audit(self, paths: Sequence[Path]) -> Iterator[ModuleResult]:
        return audit(paths, self.project, self.settings, self.auditors)

    def usage(self) -> Usage:
        return {each.name: each.usage() for each in self.auditors if isinstance(each, Metered)}

    def conclude(
        self, results: Iterable[ModuleResult], usage: Usage | None = None, *, partial: bool = False
    ) -> Run:
        """`partial` says that some targets were left out, as by pytest's `-k` or `-x`."""
        modules = tuple(sorted(results, key=lambda module: module.path))
        whole = not partial and self.paths == [self.settings.root]
        notices = list(self._waiver_notices(modules, whole))
        if not modules and not partial:
            hint = "`audit-backtests list --all` says why each file was passed over"
            notices.append(Notice(f"no backtest was found to audit; {hint}"))
        return Run(modules, self.project, tuple(notices), self.usage() if usage is None else usage)

    def run(self) -> Run:
        return self.conclude(self.audit(self.targets()))

    def _waiver_notices(self, modules: Sequence[ModuleResult], whole: bool) -> Iterator[Notice]:
        project = self.project
        reach = {}
        for module in modules:
            path = absolute(self.cwd / module.path)
            reach[module.path] = [path, *project.imported_paths(path)]
        waived = [each.finding for module in modules for each in module.waived]
        idle = [
            waiver
            for waiver in waivers_at((path for paths in reach.values() for path in paths), project)
            if not (waiver.reason and any(covers(waiver, finding) for finding in waived))
        ]
        if not idle:
            return
        # A waiver may be there for an auditor, or for an importer, that this run did not hear from.
        all_heard = {auditor.name for auditor in self.auditors} >= set(self.settings.auditors)
        doubtful = {project.name(p) for m in modules if m.errors or m.notes for p in reach[m.path]}
        ids = known_ids(self.auditors)
        for waiver in idle:
            sure = all_heard and waiver.path not in doubtful and (whole or waiver.path in reach)
            if notice := idle_notice(waiver, ids, self.settings, conclusive=sure):
                yield notice
