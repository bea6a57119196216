"""What the same auditors say of some modules as they were before the change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pytest_backtest_audit.auditors import Auditor
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import ModuleResult
from pytest_backtest_audit.gate.audit import audit
from pytest_backtest_audit.gate.baseline import Baseline, Ledger
from pytest_backtest_audit.gate.history import History
from pytest_backtest_audit.sources.discovery import choose
from pytest_backtest_audit.sources.project import absolute
from pytest_backtest_audit.sources.source import SUFFIXES


class MergeBase:
    def __init__(
        self,
        modules: Sequence[str],
        history: History,
        ledger: Ledger,
        settings: Settings,
        auditors: Sequence[Auditor],
    ) -> None:
        root, changes = history.repository.root, history.changes
        paths = [absolute(ledger.project.cwd / name) for name in modules]
        kept = [path for path in paths if path.is_relative_to(root) and path not in changes.added]
        # An added module may be a deleted one under a new name.
        deleted = [] if changes.added.isdisjoint(paths) else sorted(changes.deleted)
        deleted = [path for path in deleted if path.suffix.lower() in SUFFIXES]

        history.restore([*kept, *deleted])
        project = ledger.project.mirrored(history.mirror)
        settings = replace(settings, root=project.root)
        former = choose(map(history.mirror, deleted), project, settings)
        targets = [*map(history.mirror, kept), *(choice.path for choice in former if choice.picked)]
        results = list(audit([t for t in targets if t.exists()], project, settings, auditors))

        then = Ledger(project)
        found = {then.key(r.path): then.entries(r.findings) for r in results}
        waived = {then.key(r.path): then.entries(w.finding for w in r.waived) for r in results}
        self.findings = Baseline(found, ledger, changes)
        self._waived = Baseline(waived, ledger, changes)
        self._unread = {result.path: result.errors[0] for result in results if result.errors}

    def mark_waivers(self, result: ModuleResult) -> ModuleResult:
        """A waiver is new if it hides a finding that was not hidden before, however old it is."""
        old = self._waived.match(result.path, [each.finding for each in result.waived]).known
        waived = tuple(replace(each, new=i not in old) for i, each in enumerate(result.waived))
        notes = result.notes
        if cause := self._unread.get(result.path):
            notes += (f"its findings may be old; it was not audited at the merge base: {cause}",)
        return replace(result, waived=waived, notes=notes)
