"""One run from options to verdict, driven alike by the command line and by pytest."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pytest_backtest_audit.auditors import Auditor, Context
from pytest_backtest_audit.auditors.hooks import create_auditor, providers
from pytest_backtest_audit.auditors.protocol import Change, Metered
from pytest_backtest_audit.auditors.static import StaticAuditor
from pytest_backtest_audit.cache import DEFAULT_FOLDER, Cache
from pytest_backtest_audit.config import (
    STATIC,
    AuditorSettings,
    Reader,
    Settings,
    find_settings,
    load_settings,
    nested_settings,
    read_file,
    top_of_project,
)
from pytest_backtest_audit.findings import AuditorUnavailableError, ModuleResult, UsageError
from pytest_backtest_audit.gate.audit import audit
from pytest_backtest_audit.gate.changed import affected, with_other_roots
from pytest_backtest_audit.gate.history import History
from pytest_backtest_audit.gate.policy import check_ids, known_ids, model_classes
from pytest_backtest_audit.gate.ratchet import Ratchet
from pytest_backtest_audit.gate.setup import Setup
from pytest_backtest_audit.gate.verdict import Notice, Run, Usage
from pytest_backtest_audit.gate.waivers import covers, idle_notice, waivers_at
from pytest_backtest_audit.git import Changes
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.repairs import Plan, Repairer
from pytest_backtest_audit.sources import Project
from pytest_backtest_audit.sources.checkout import Checkout
from pytest_backtest_audit.sources.discovery import Choice, Search, choose, excluder
from pytest_backtest_audit.sources.kinds import holds_python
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
        # A README in the same commit must not change which settings apply.
        code = [p for p in self.paths if p.is_dir() or holds_python(p)] or self.paths
        self._start = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in code]))
        self._home = cwd if self._start.is_relative_to(cwd) else self._start
        self.history = History.for_run(options, self._home, self._start)
        self._read_policy = self.history.read_policy if self.history else read_file
        self._trusted_reader = self.history.trusted_reader if self.history else None
        settings = self._load_settings(self._read_policy)
        self._skipped: dict[str, str] = {}
        root = settings.root
        self.project = self._open_project(settings)
        self._search = Search(self.project.checkout)
        self.changes = self.history.changes if self.history and options.changed_since else None
        if options.as_changed:
            self.changes, self.paths = Changes(frozenset(self.paths)), [root]
        self.settings = self._with_nested(settings, self._trusted_reader or self.project.read_bytes)
        self._from_root = self.paths == [root] and not options.as_changed
        self.sees_all = self._from_root and self.changes is None

    def _load_settings(self, read: Reader) -> Settings:
        if self.options.config:
            settings = load_settings(absolute(self.cwd / self.options.config), read=read)
        else:
            settings = find_settings(self._start, self._home, read)
        return replace(
            settings,
            select=tuple(self.options.select) or settings.select,
            ignore=(*settings.ignore, *self.options.ignore),
            token_budget=self.options.token_budget or settings.token_budget,
        )

    def _with_nested(self, settings: Settings, read: Reader) -> Settings:
        if self.options.config:
            return settings
        files = self.history.trusted_settings_files() if self.history else set()
        for path in self.paths:
            files |= {folder / "pyproject.toml" for folder in path.parents}
            files |= self._search.settings_files(path) if path.is_dir() else set()
        excluded = excluder(self.project, settings)
        kept = (file for file in files if not excluded(file))
        return replace(settings, nested=nested_settings(kept, settings.root, read))

    def _open_project(self, settings: Settings) -> Project:
        top = top_of_project(settings.root, self.cwd)
        return Project(
            settings.root,
            self.cwd,
            import_roots=[settings.root / folder for folder in settings.import_roots],
            confined=self.history.repository.root
            if self.history and self._trusted_reader
            else None,
            top=top,
            trusted=self._trusted_reader,
            own_settings=not self.options.config,
            checkout=Checkout(top),
        )

    @cached_property
    def context(self) -> Context:
        chosen = self.options.cache_dir or os.environ.get("AUDIT_BACKTESTS_CACHE_DIR")
        folder = self.cwd / chosen if chosen else self.settings.root / DEFAULT_FOLDER
        untrusted = self.history and not self.history.trusts_cache(absolute(folder))
        cache = Cache(None if self.options.no_cache or untrusted else folder)
        trusted = self.history.trusted_version if self.history else Path
        history, options, change = self.history, self.options, None
        if history and options.changed_since:
            change = Change(history.changes.paths, history.reader(history.merge_base))
        classes = model_classes(self.settings)
        return Context(
            self.settings, cache, options.dry_run, options.jobs, trusted, change, classes
        )

    @cached_property
    def auditors(self) -> list[Auditor]:
        names = dict.fromkeys(self.options.auditors or self.settings.auditors)
        # The static auditor goes first, so that a shared finding is shown in its words.
        chosen = sorted(map(self.auditor_settings, names), key=lambda s: s.provider != "static")
        auditors = []
        for settings in chosen:
            try:
                auditors.append(create_auditor(settings, self.context))
            except AuditorUnavailableError as error:
                if settings.gate and not self.options.skip_unavailable:
                    raise
                self._skipped[settings.name] = str(error)
        if self._skipped and all(settings.provider != "static" for settings in chosen):
            auditors.insert(0, create_auditor(STATIC, self.context))  # something must still gate
        check_ids(self.settings, auditors)
        return [self._governed(auditor) for auditor in auditors]

    @cached_property
    def ratchet(self) -> Ratchet:
        return self._ratchet_for(self.project)

    def _ratchet_for(self, project: Project) -> Ratchet:
        file = self.settings.baseline_file
        stored = None if self.options.no_baseline else self._read_policy(file)
        return Ratchet(stored, project, self.settings, self.options, self.history)

    def _governed(self, auditor: Auditor) -> Auditor:
        """A model auditor answers to its saved calibration."""
        if self.options.dry_run or not hasattr(auditor, "identity"):
            return auditor
        from pytest_backtest_audit.calibration import record

        entries = record.parse(self._read_policy(self.settings.root / record.FILE_NAME))
        return record.govern(auditor, self.auditor_settings(auditor.name), self.settings, entries)

    def auditor_settings(self, name: str) -> AuditorSettings:
        """A configured auditor, or else a provider with its defaults."""
        if name in self.settings.auditors:
            return self.settings.auditors[name]
        if name in providers():
            return AuditorSettings(name, provider=name)
        raise UsageError(unknown("auditor", name, {*self.settings.auditors, *providers()}))

    def choices(self, cache: Cache | None = None) -> list[Choice]:
        """Every file that was considered, picked or not."""
        named = {path for path in self.paths if not path.is_dir()}
        found = {
            file
            for folder in self.paths
            if folder not in named
            for file in self._search.candidates(folder, self.settings)
        }
        if self.changes is not None:
            found &= self._reached(self.changes, found | self._importable())
        choices = [Choice(path, True, "named outright") for path in named]
        choices += choose(found - named, self.project, self.settings, cache)
        return sorted(choices, key=lambda choice: str(choice.path))

    def _reached(self, changes: Changes, files: set[Path]) -> set[Path]:
        if self.history and self.options.changed_since:
            former = self.history.reader(self.history.merge_base)
            moved = with_other_roots(changes, files, self.project, former)
            changes = replace(changes, paths=changes.paths | moved)
        return affected(changes, files, self.project)

    def _importable(self) -> set[Path]:
        """Modules outside the audited folders, through which a change may reach a backtest."""
        root, search = self.settings.root, self._search.candidates
        folders = {self.project.top, *(absolute(root / f) for f in self.settings.import_roots)}
        return {file for f in folders - set(self.paths) for file in search(f, self.settings)}

    def targets(self) -> list[Path]:
        return [choice.path for choice in self.choices(self.context.cache) if choice.picked]

    def audit(self, paths: Sequence[Path]) -> Iterator[ModuleResult]:
        results = audit(paths, self.project, self.settings, self.auditors)
        return self.ratchet.screen(results, self.auditors)

    def audit_with_repairs(self, paths: Sequence[Path]) -> Iterator[ModuleResult]:
        return self.repairer.offer(self.audit(paths))

    def plan_repairs(self, paths: Sequence[Path]) -> Plan:
        """Only the static auditor is asked. What is waived or in the baseline is left as it is."""
        static = [each for each in self.auditors if isinstance(each, StaticAuditor)]

        def reaudit(project: Project) -> Iterator[ModuleResult]:
            results = audit(paths if static else (), project, self.settings, static)
            return self._ratchet_for(project).screen(results, static)

        return self.repairer.plan(reaudit)

    @property
    def repairer(self) -> Repairer:
        return Repairer(self.project, self.settings, self.context.cache, self.options.jobs)

    def usage(self) -> Usage:
        return {each.name: each.usage() for each in self.auditors if isinstance(each, Metered)}

    def conclude(
        self, results: Iterable[ModuleResult], usage: Usage | None = None, *, partial: bool = False
    ) -> Run:
        """`partial` says that some targets were left out, as by pytest's `-k` or `-x`."""
        modules = tuple(sorted(results, key=lambda module: module.path))
        heard = [each.name for each in self.auditors]
        notices = [
            *self._safeguard_notices(),
            *self._search_notices(modules),
            *self.ratchet.notices(modules, heard, whole=not partial and self._from_root),
            *self._waiver_notices(modules, whole=not partial and self.sees_all),
        ]
        nothing_changed = not (modules or partial) and self.changes is not None
        if nothing_changed:
            since = f" since {self.options.changed_since}" if self.options.changed_since else ""
            notices.append(Notice(f"no backtest changed{since}, so there was nothing to audit"))
        elif not modules and not partial:
            hint = "`audit-backtests list --all` says why each file was passed over"
            where = "" if self.sees_all else f" in {', '.join(map(self.project.name, self.paths))}"
            notices.append(Notice(f"no backtest was found to audit{where}; {hint}"))
        usage = self.usage() if usage is None else usage
        # A dry run asks no model, so it cannot tell that the real run would judge nothing.
        unasked = self.options.dry_run and any(hasattr(each, "identity") for each in self.auditors)
        searched = self.changes is None and any(path.is_dir() for path in self.paths)
        searched = searched and not (partial or unasked)
        run = Run(modules, self.project, tuple(notices), usage, nothing_changed, searched)
        return replace(run, setup=Setup.of(self.options, self.settings))

    def run(self) -> Run:
        return self.conclude(self.audit(self.targets()))

    def _safeguard_notices(self) -> Iterator[Notice]:
        """What was asked for and not done."""
        _ = self.auditors
        for name, cause in self._skipped.items():
            subject = f"auditor `{name}`"
            yield Notice(f"{subject} did not run: {cause.replace(subject, 'it', 1)}")
        if not (ref := self.options.config_from):
            return
        if self.context.cache.folder is None and not self.options.no_cache:
            yield Notice("the cache was not used, because the repository itself supplies it")
        try:
            here = self._with_nested(self._load_settings(read_file), self.project.read_bytes)
            same_settings = here == self.settings
        except UsageError:
            same_settings = False
        if not same_settings:
            yield Notice(f"the settings here differ from those of {ref}, which were used")
        file = self.settings.baseline_file
        trusted, own = self._read_policy(file), read_file(file) or b""
        if trusted and trusted.splitlines() != own.splitlines():
            yield Notice(f"the baseline here differs from that of {ref}, which was used")

    def _search_notices(self, modules: Sequence[ModuleResult]) -> Iterator[Notice]:
        """Where a run in another checkout, or in another folder, would differ."""
        name, excluded = self.project.name, excluder(self.project, self.settings)
        for folder in sorted(self.project.checkout.absent_submodules):
            searched = any(map(folder.is_relative_to, self.paths)) and not excluded(folder / "*")
            if searched and (self.changes is None or folder in self.changes.paths):
                yield Notice(
                    f"the submodule {name(folder)} is not checked out, and was not searched"
                )
        faulty = [absolute(self.cwd / m.path) for m in modules if m.findings or m.errors]
        for nested in self.settings.nested:
            folder = self.settings.root / nested.folder
            if nested.has_rules and any(path.is_relative_to(folder) for path in faulty):
                yield Notice(
                    f"of the settings in {name(folder / 'pyproject.toml')}, only `include` and "
                    "`import-roots` apply to a run that starts above that folder"
                )

    def _waiver_notices(self, modules: Sequence[ModuleResult], whole: bool) -> Iterator[Notice]:
        project = self.project
        reach = {}
        for module in modules:
            path = absolute(self.cwd / module.path)
            reach[module.path] = [path, *project.dependencies(path)]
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
