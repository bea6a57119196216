"""Let only what is new stop a run: set known findings aside, and point out what a change hides."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_backtest_audit.auditors import Auditor
from pytest_backtest_audit.auditors.static import StaticAuditor
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import RUN_AUDITORS, ModuleResult
from pytest_backtest_audit.gate.baseline import Baseline, Ledger, Match
from pytest_backtest_audit.gate.baseline_file import Entries, Entry, loads
from pytest_backtest_audit.gate.fingerprints import concealed
from pytest_backtest_audit.gate.history import History
from pytest_backtest_audit.gate.merge_base import MergeBase
from pytest_backtest_audit.gate.new_waivers import added_waivers, review_waivers
from pytest_backtest_audit.gate.policy import is_reported
from pytest_backtest_audit.gate.verdict import Notice
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.sources import Project

if TYPE_CHECKING:
    from pytest_backtest_audit.gate.change_leads import ChangeLeads

_STALE_ENTRIES_LISTED = 20


class Ratchet:
    """`stored` is the baseline file's content, if there is one."""

    def __init__(
        self,
        stored: bytes | None,
        project: Project,
        settings: Settings,
        options: Options,
        history: History | None,
    ) -> None:
        tracers = {name for name, each in settings.auditors.items() if each.provider == "static"}
        self.ledger = Ledger(project, tracers)
        self.baseline: Baseline | None = None
        self._settings = settings
        self._history = history
        self._changes = history.changes if history and options.changed_since else None
        self._name = project.name(settings.baseline_file)
        if stored is not None:
            self.baseline = Baseline(loads(stored, self._name), self.ledger, self._changes)
        self._adopting = bool(stored is None and options.config_from and not options.no_baseline)

    def screen(
        self, results: Iterable[ModuleResult], auditors: Sequence[Auditor]
    ) -> Iterator[ModuleResult]:
        held = []
        for result in results:
            may_be_known = self.baseline and result.findings
            if may_be_known or self._needs_merge_base(result) or self._may_have_lost_sight(result):
                held.append(result)
            else:
                yield self._compare(result, None)
        # In a fixed order, so that the same one of two copies of a renamed file always fails.
        held.sort(key=lambda result: result.path)
        pasts = self._merge_bases(held, auditors)
        for result in held:
            yield self._compare(result, pasts.get(result.path))

    def screen_run(self, result: ModuleResult, static: Auditor) -> ModuleResult:
        """For findings that came from running code. The merge base is read, but never run."""
        if self._history and result.waived:
            past = MergeBase([result.path], self._history, self.ledger, self._settings, [static])
            waivers = list(dict.fromkeys(each.waiver for each in result.waived))
            added = set(added_waivers(waivers, result.path, self.ledger.key(result.path), past))
            waived = tuple(replace(each, new=each.waiver in added) for each in result.waived)
            result = replace(result, waived=waived)
        return self.match(result).set_aside(result)

    def _merge_bases(
        self, results: Sequence[ModuleResult], auditors: Sequence[Auditor]
    ) -> dict[str, MergeBase]:
        if self._history is None:
            return {}
        by_all = [each.path for each in results if self._needs_merge_base(each)]
        by_static = [
            each.path
            for each in results
            if not self._needs_merge_base(each)
            and (self._needs_trades(each) or self._may_have_lost_sight(each))
        ]
        static = [each for each in auditors if isinstance(each, StaticAuditor)]
        pasts: dict[str, MergeBase] = {}
        for modules, asked in ((by_all, auditors), (by_static, static)):
            if modules and asked:
                past = MergeBase(modules, self._history, self.ledger, self._settings, asked)
                pasts |= dict.fromkeys(modules, past)
        return pasts

    def _compare(self, result: ModuleResult, past: MergeBase | None) -> ModuleResult:
        if past and self._needs_merge_base(result):
            result = review_waivers(result, past)
            if cause := past.failure(result.path):
                note = f"its findings may be old; it was not audited at the merge base: {cause}"
                result = replace(result, notes=(*result.notes, note))
        baseline = past.findings if past and self._adopting else self.baseline
        if baseline and result.findings:
            match = baseline.match(result.path, result.findings)
            if past and match.unlisted:
                added = past.lacks(result.path, result.findings, match.unlisted)
                match.known -= added
                match.further |= added
            result = match.set_aside(result)
        return self._leads.add_to(result, past) if self._leads else result

    @cached_property
    def _leads(self) -> ChangeLeads | None:
        if self._history is None or self._changes is None:
            return None
        from pytest_backtest_audit.gate.change_leads import ChangeLeads

        return ChangeLeads(self.ledger.project, self._settings, self._history)

    def _may_have_lost_sight(self, result: ModuleResult) -> bool:
        return bool(self._leads and self._leads.may_have_lost_sight(result))

    def _needs_trades(self, result: ModuleResult) -> bool:
        """An entry that lists no trades excuses those that the merge base has."""
        return bool(self.baseline and self.baseline.match(result.path, result.findings).unlisted)

    def _needs_merge_base(self, result: ModuleResult) -> bool:
        return bool(self._history and (result.waived or (self._adopting and result.findings)))

    def stale(
        self, modules: Sequence[ModuleResult], auditors: Collection[str], *, whole: bool
    ) -> Entries:
        """Entries that this run shows to be gone.

        A `whole` run saw every backtest, or every changed one if it audits changes. Any other run
        cannot tell a deleted file from one renamed out of its sight.
        """
        if self.baseline is None:
            return {}
        unused: dict[str, Sequence[Entry]] = {}
        if whole and self._changes is not None:
            deleted = {self.ledger.key(path) for path in self._changes.deleted}
            unused.update({k: self.baseline.modules[k] for k in deleted & {*self.baseline.missing}})
        elif whole:
            for key, entries in self.baseline.modules.items():
                is_gone = key in self.baseline.missing
                unused[key] = [e for e in entries if is_gone or e.auditor not in RUN_AUDITORS]
        for module in modules:
            match = self.match(module)
            gone = [each for each in match.unused if self._was_sought(each, module, auditors)]
            unused[match.recorded_as] = gone
        return {key: entries for key, entries in sorted(unused.items()) if entries}

    def match(self, module: ModuleResult) -> Match:
        """How a module that was screened stands to the baseline."""
        baseline = self.baseline or Baseline({}, self.ledger)
        return baseline.match(module.path, (*module.known, *module.findings))

    def _was_sought(self, entry: Entry, module: ModuleResult, auditors: Collection[str]) -> bool:
        # An entry may belong to an auditor that is configured, but was not heard this time.
        return (
            (entry.auditor in auditors or entry.auditor not in self._settings.auditors)
            and entry.auditor not in RUN_AUDITORS
            and not module.errors
            and not any(note.startswith(f"{entry.auditor}: ") for note in module.notes)
            and is_reported(entry.rule, entry.flaw, self._settings)
        )

    def notices(
        self, modules: Sequence[ModuleResult], auditors: Collection[str], *, whole: bool
    ) -> Iterator[Notice]:
        if not self._settings.allow_new_waivers:
            added = (each.waiver for module in modules for each in module.waived if each.new)
            for waiver in dict.fromkeys(added):
                what = f"new waiver of `{waiver.target}` ({waiver.reason})"
                message = f"{what}; `allow-new-waivers = false` refuses it"
                yield Notice(message, waiver.path, waiver.cell, waiver.line, fails=True)
        if self._adopting and any(module.known for module in modules):
            yield Notice(f"the base has no {self._name}, so findings at the merge base are known")
        if self.baseline:
            yield from self._stale_notices(modules, self.stale(modules, auditors, whole=whole))

    def _stale_notices(self, modules: Sequence[ModuleResult], stale: Entries) -> Iterator[Notice]:
        entries = [
            (key, f"{entry.flaw}{''.join(map(_at, entry.origin.code[:1]))}")
            for key in stale
            for entry in stale[key]
        ]
        entries += [
            (self.ledger.key(module.path), f"the trade on {renewal.recorded.flaw}{_at(site.code)}")
            for module in modules
            if not module.errors
            for renewal in self.match(module).renewals
            for site in renewal.gone
        ]
        for key, what in entries[:_STALE_ENTRIES_LISTED]:
            message = f"stale baseline entry: {what} no longer occurs"
            yield Notice(message, self.ledger.project.name(self.ledger.path(key)))
        if entries:
            total = f"{len(entries)} stale {'entry' if len(entries) == 1 else 'entries'}"
            yield Notice(f"{total} in {self._name}; run `audit-backtests baseline --prune`")


def _at(statement: str) -> str:
    return f" at `{concealed(statement)[:80]}`"
