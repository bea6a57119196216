"""Tell known findings from new ones."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pytest_backtest_audit.findings import Finding, ModuleResult, Severity
from pytest_backtest_audit.gate.baseline_file import Entries, Entry
from pytest_backtest_audit.gate.fingerprints import Origins
from pytest_backtest_audit.git import Changes
from pytest_backtest_audit.sources import Project

# From the surest match to the loosest, so that of two alike it is the added one that is new.
_LIKENESSES: tuple[Callable[[Entry, Entry], bool], ...] = (
    lambda old, new: (old.file, old.origin, old.rule) == (new.file, new.origin, new.rule),
    lambda old, new: old.origin.essence == new.origin.essence,
    # A model may cite a few lines more or fewer the next time.
    lambda old, new: not set(old.origin.essence).isdisjoint(new.origin.essence),
)


class Ledger:
    """Turns a project's findings into entries, whose paths do not depend on the working folder."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._origins = Origins(project)

    def key(self, name: str | Path) -> str:
        return Path(os.path.relpath(self.project.cwd / name, self.project.root)).as_posix()

    def path(self, key: str) -> Path:
        return Path(os.path.normpath(self.project.root / key))

    def entries(self, findings: Iterable[Finding]) -> list[Entry]:
        return [entry for entry, _ in self.instances(findings)]

    def instances(self, findings: Iterable[Finding]) -> list[tuple[Entry, list[int]]]:
        """Each entry, with the indices of its findings.

        A statement is one instance of its flaw, though wrapping it may give a finding a line.
        """
        groups = defaultdict(list)
        for index, finding in enumerate(findings):
            file = self.key(finding.evidence[0].path) if finding.evidence else ""
            origin, start = self._origins.with_start(finding)
            kind = (finding.flaw, finding.rule, finding.severity, finding.auditor)
            groups[Entry(file, origin, *kind), start].append(index)
        return [(entry, indices) for (entry, _), indices in groups.items()]


class Match(NamedTuple):
    """`recorded_as` is the module's name in the baseline, and `known` are indices of findings."""

    recorded_as: str
    known: set[int]
    unused: list[Entry]


class Baseline:
    """Each entry excuses one statement in one module, and follows that module if it is renamed."""

    def __init__(self, modules: Entries, ledger: Ledger, changes: Changes | None = None) -> None:
        self.modules = modules
        self._ledger = ledger
        self._changes = changes
        self._heirs: dict[str, str] = {}

    @cached_property
    def missing(self) -> list[str]:
        """Recorded modules whose file is gone."""
        return [key for key in sorted(self.modules) if not os.path.lexists(self._ledger.path(key))]

    def match(self, module: str, findings: Sequence[Finding]) -> Match:
        key, instances = self._ledger.key(module), self._ledger.instances(findings)
        found = [entry for entry, _ in instances]
        recorded_as = key if key in self.modules else self._former_name(key, found) or key
        paired, unused = _pair(self.modules.get(recorded_as, ()), found)
        return Match(recorded_as, {index for i in paired for index in instances[i][1]}, unused)

    def set_aside(self, result: ModuleResult) -> ModuleResult:
        known = self.match(result.path, result.findings).known
        return replace(
            result,
            findings=tuple(each for i, each in enumerate(result.findings) if i not in known),
            known=tuple(each for i, each in enumerate(result.findings) if i in known),
        )

    def _former_name(self, key: str, found: Sequence[Entry]) -> str | None:
        """The missing module whose findings are most like these, if no other has claimed it."""
        likeness = {
            old: (shared, PurePosixPath(old).name == PurePosixPath(key).name)
            for old in (self.missing if found else ())
            if self._heirs.get(old, key) == key
            and (shared := len(_pair(self.modules[old], found)[0]))
            and self._could_be_renamed(old, key)
        }
        if not likeness:
            return None
        former = max(likeness, key=likeness.__getitem__)
        self._heirs[former] = key
        return former

    def _could_be_renamed(self, old: str, new: str) -> bool:
        """A file that this change adds cannot be one that was deleted before it."""
        changes, path = self._changes, self._ledger.path
        return not changes or path(new) not in changes.added or path(old) in changes.deleted


def _pair(recorded: Sequence[Entry], found: Sequence[Entry]) -> tuple[set[int], list[Entry]]:
    known: set[int] = set()
    unused = list(recorded)
    for alike in _LIKENESSES:
        for index, new in enumerate(found):
            if index not in known and (
                old := next((e for e in unused if _excuses(e, new) and alike(e, new)), None)
            ):
                known.add(index)
                unused.remove(old)
    return known, unused


def _excuses(old: Entry, new: Entry) -> bool:
    """A warning that has grown into an error is new."""
    return old.flaw is new.flaw and old.severity in (new.severity, Severity.ERROR)
