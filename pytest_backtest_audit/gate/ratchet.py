"""Let only what is new stop a run: set known findings aside, and point out added waivers."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from pytest_backtest_audit.auditors import Auditor
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import ModuleResult
from pytest_backtest_audit.gate.baseline import Baseline, Ledger
from pytest_backtest_audit.gate.baseline_file import Entries, Entry, loads
from pytest_backtest_audit.gate.history import History
from pytest_backtest_audit.gate.merge_base import MergeBase
from pytest_backtest_audit.gate.policy import is_reported
from pytest_backtest_audit.gate.verdict import Notice
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.sources import Project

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
        self.ledger = Ledger(project)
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
            if (self.baseline and result.findings) or self._needs_merge_base(result):
                held.append(result)
            else:
                yield result
        # In a fixed order, so that the same one of two copies of a renamed file always fails.
        held.sort(key=lambda result: result.path)
        wanted = [result.path for result in held if self._needs_merge_base(result)]
        past = None
        if self._history and wanted:
            past = MergeBase(wanted, self._history, self.ledger, self._settings, auditors)
        baseline = past.findings if past and self._adopting else self.baseline
        for result in held:
            screened = baseline.set_aside(result) if baseline else result
            yield past.mark_waivers(screened) if past else screened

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
        # An entry may belong to an auditor that is configured, but was not heard this time.
        unheard = set(self._settings.auditors) - set(auditors)
        unused: dict[str, Sequence[Entry]] = {}
        if whole and self._changes is not None:
            deleted = {self.ledger.key(path) for path in self._changes.deleted}
            unused.update({k: self.baseline.modules[k] for k in deleted & {*self.baseline.missing}})
        elif whole:
            unused.update(self.baseline.modules)
        for module in modules:
            match = self.baseline.match(module.path, (*module.known, *module.findings))
            unused[match.recorded_as] = [
                entry
                for entry in match.unused
                if entry.auditor not in unheard
                and not module.errors
                and not any(note.startswith(f"{entry.auditor}: ") for note in module.notes)
                and is_reported(entry.rule, entry.flaw, self._settings)
            ]
        return {key: entries for key, entries in sorted(unused.items()) if entries}

    def notices(
        self, modules: Sequence[ModuleResult], auditors: Collection[str], *, whole: bool
    ) -> Iterator[Notice]:
        refused = not self._settings.allow_new_waivers
        verdict = "; `allow-new-waivers = false` refuses it" if refused else ""
        added = (each.waiver for module in modules for each in module.waived if each.new)
        for waiver in dict.fromkeys(added):
            message = f"new waiver of `{waiver.target}` ({waiver.reason}){verdict}"
            yield Notice(message, waiver.path, waiver.cell, waiver.line, fails=refused)
        if self._adopting and any(module.known for module in modules):
            yield Notice(f"the base has no {self._name}, so findings at the merge base are known")
        yield from self._stale_notices(self.stale(modules, auditors, whole=whole))

    def _stale_notices(self, stale: Entries) -> Iterator[Notice]:
        entries = [(key, entry) for key in stale for entry in stale[key]]
        for key, entry in entries[:_STALE_ENTRIES_LISTED]:
            code = "".join(f" at `{statement[:80]}`" for statement in entry.origin.code[:1])
            message = f"stale baseline entry: {entry.flaw}{code} no longer occurs"
            yield Notice(message, self.ledger.project.name(self.ledger.path(key)))
        if entries:
            total = f"{len(entries)} stale {'entry' if len(entries) == 1 else 'entries'}"
            yield Notice(f"{total} in {self._name}; run `audit-backtests baseline --prune`")
