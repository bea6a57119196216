"""What the same auditors say of some modules as they were before the change."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_backtest_audit.auditors import Auditor
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import Finding, Severity, Waiver
from pytest_backtest_audit.gate.audit import audit
from pytest_backtest_audit.gate.baseline import Baseline, Ledger, Reach
from pytest_backtest_audit.gate.history import History
from pytest_backtest_audit.gate.routes import Route
from pytest_backtest_audit.gate.waivers import waivers_at
from pytest_backtest_audit.sources.discovery import choose
from pytest_backtest_audit.sources.kinds import may_hold_python
from pytest_backtest_audit.sources.project import absolute


class MergeBase:
    """`findings` stood then, and `waived` did not. `then` reads the files as they were."""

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
        readable = [path for path in sorted(changes.deleted) if may_hold_python(path.name)]
        deleted = [] if changes.added.isdisjoint(paths) else readable

        imported = {each for path in paths for each in ledger.project.dependencies(path)}
        history.restore([*kept, *deleted, *imported])
        project = ledger.project.mirrored(history.mirror)
        settings = replace(settings, root=project.root)
        former = choose(map(history.mirror, deleted), project, settings)
        targets = [*map(history.mirror, kept), *(choice.path for choice in former if choice.picked)]
        results = list(audit([t for t in targets if t.exists()], project, settings, auditors))

        self.now, self.then = ledger, Ledger(project, ledger.tracers)
        self._history, self._deleted = history, readable
        self.results = {self.then.key(result.path): result for result in results}
        standing = {k: self.then.entries(r.findings) for k, r in self.results.items()}
        waived = {
            k: self.then.entries(w.finding for w in r.waived) for k, r in self.results.items()
        }
        self.findings = Baseline(standing, ledger, changes)
        self.waived = Baseline(waived, ledger, changes)
        # Another auditor, which is not asked again, may be what makes a warning an error today.
        either = {
            key: self.then.entries(
                replace(each, severity=Severity.ERROR)
                for each in (*result.findings, *(waived.finding for waived in result.waived))
            )
            for key, result in self.results.items()
        }
        self._either = Baseline(either, ledger, changes)

    def failure(self, module: str) -> str | None:
        """Why a module was not audited in full."""
        result = self.results.get(self.now.key(module))
        return result.errors[0] if result and result.errors else None

    def lacks(self, module: str, findings: Iterable[Finding], reaches: set[Reach]) -> set[Reach]:
        """Those of `reaches` that were surely not there."""
        known = self._either.match(module, findings).known
        return {reach for reach in reaches - known if self.could_see(module, reach[1])}

    def could_see(self, module: str, route: Route) -> bool:
        """Not so for a module that was not audited, nor for a submodule's or an ignored file."""
        history = self._history
        paths = (absolute(self.now.project.cwd / span.path) for span in route)
        return not self.failure(module) and all(
            path in history.changes.added or history.mirror(path).exists() for path in paths
        )

    def is_touched(self, route: Route) -> bool:
        changed = self._history.changes.paths
        return any(absolute(self.now.project.cwd / span.path) in changed for span in route)

    def waivers(self, file: str, module: str, recorded_as: str) -> list[Waiver]:
        """Those that one of a module's files held, perhaps under another name."""
        path = absolute(self.now.project.cwd / file)
        if file == module:
            former = [self.now.path(recorded_as)]
        else:
            former = self._deleted if path in self._history.changes.added else [path]
        return list(waivers_at(map(self._history.mirror, former), self.then.project))
