"""Tell known findings from new ones."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pytest_backtest_audit.findings import Finding, ModuleResult
from pytest_backtest_audit.gate.baseline_file import Entries, Entry, Site
from pytest_backtest_audit.gate.fingerprints import Origins
from pytest_backtest_audit.gate.pairing import pair_entries, pair_trades
from pytest_backtest_audit.gate.routes import Route, along, call_of, routes
from pytest_backtest_audit.git import Changes
from pytest_backtest_audit.sources import Project

_FURTHER_TRADE = "this origin is a known flaw, but this trade on it is new"

Reach = tuple[Finding, Route]


class Instance(NamedTuple):
    """One flawed statement. Each of its routes has the index of its trade in the entry, if any."""

    entry: Entry
    reaches: dict[Reach, int | None]


class Ledger:
    """Turns a project's findings into entries, whose paths do not depend on the working folder.

    `tracers` are the auditors that list every trade that an origin reaches. Where a model's
    evidence ends differs from one reply to the next, so its findings are known by origin alone.
    """

    def __init__(self, project: Project, tracers: Collection[str]) -> None:
        self.project = project
        self.tracers = tracers
        self.origins = Origins(project)

    def key(self, name: str | Path) -> str:
        return Path(os.path.relpath(self.project.cwd / name, self.project.root)).as_posix()

    def path(self, key: str) -> Path:
        return Path(os.path.normpath(self.project.root / key))

    def is_traced(self, finding: Finding) -> bool:
        return finding.auditor in self.tracers and not finding.lead

    def entries(self, findings: Iterable[Finding]) -> list[Entry]:
        return [instance.entry for instance in self.instances(findings)]

    def instances(self, findings: Iterable[Finding]) -> list[Instance]:
        """A statement is one instance of its flaw, though wrapping it may give a finding a line."""
        groups = defaultdict(list)
        for finding in findings:
            file = self.key(finding.evidence[0].path) if finding.evidence else ""
            start = self.origins.at(finding.evidence[0]).start if finding.evidence else None
            kind = (finding.flaw, finding.rule, finding.severity, finding.auditor, finding.lead)
            groups[Entry(file, self.origins.of(finding), *kind), start].append(finding)
        return [self._instance(entry, start, found) for (entry, start), found in groups.items()]

    def _instance(self, entry: Entry, start: object, findings: Sequence[Finding]) -> Instance:
        reaches: dict[Reach, int | None] = {(f, r): None for f in findings for r in routes(f)}
        if not self.is_traced(findings[0]):
            return Instance(entry, reaches)
        sites: dict[object, Site] = {}
        for finding, route in sorted((r for r in reaches if r[1]), key=_trade_order):
            if (trade := self.origins.at(route[-1])).start != start:
                call = self.origins.at(span) if (span := call_of(route)) else None
                code = (
                    "".join(trade.code[:1]),
                    trade.condition,
                    "".join(call.code[:1] if call else ()),
                )
                place = trade.start, call and call.start
                sites.setdefault(place, Site(self.key(route[-1].path), trade.scope, *code))
                reaches[finding, route] = list(sites).index(place)
        return Instance(entry._replace(trades=tuple(sites.values())), reaches)


def _trade_order(reach: Reach) -> list[tuple[str, int, int]]:
    ends = filter(None, (reach[1][-1], call_of(reach[1])))
    return [(end.path, end.cell or 0, end.line) for end in ends]


class Renewal(NamedTuple):
    """An entry in use: as `recorded`, as `found` today, and with only the trades `still` known.

    `gone` are its trades that no longer occur.
    """

    recorded: Entry
    found: Entry
    still: Entry
    gone: tuple[Site, ...] = ()


@dataclass
class Match:
    """`recorded_as` is the module's name in the baseline.

    Of the `known` routes, the `unlisted` are excused by an entry that lists no trades. `further`
    routes lead from a known origin to a new trade.
    """

    recorded_as: str
    unused: list[Entry]
    added: list[Entry] = field(default_factory=list)
    renewals: list[Renewal] = field(default_factory=list)
    known: set[Reach] = field(default_factory=set)
    unlisted: set[Reach] = field(default_factory=set)
    further: set[Reach] = field(default_factory=set)

    def add(self, old: Entry, instance: Instance) -> None:
        new, reaches = instance
        if old.trades is None or new.trades is None:
            known = set(reaches)
            self.unlisted.update(() if new.trades is None else known)
            still = old if new.trades is None else old._replace(trades=new.trades)
            renewal = Renewal(old, still, still)
        else:
            paired = pair_trades(old.trades, new.trades)
            known = {reach for reach, index in reaches.items() if index is None or index in paired}
            renewal = Renewal(
                old,
                found=old._replace(trades=new.trades),
                still=old._replace(trades=tuple(new.trades[index] for index in sorted(paired))),
                gone=tuple(site for i, site in enumerate(old.trades) if i not in paired.values()),
            )
        self.known |= known
        self.further |= reaches.keys() - known
        if known:
            self.renewals.append(renewal)
            self.unused.remove(old)
        else:
            self.added.append(new)

    def set_aside(self, result: ModuleResult) -> ModuleResult:
        standing, known = [], []
        for finding in result.findings:
            old = [route for route in routes(finding) if (finding, route) in self.known]
            if old:
                known.append(along(finding, old))
            if new := [route for route in routes(finding) if route not in old]:
                further = (finding, new[0]) in self.further
                standing.append(along(finding, new, [_FURTHER_TRADE] if further else []))
        return replace(result, findings=tuple(standing), known=tuple(known))


class Baseline:
    """An entry excuses one statement and its trades in one module, even if that is renamed."""

    def __init__(self, modules: Entries, ledger: Ledger, changes: Changes | None = None) -> None:
        self.modules = modules
        self._ledger = ledger
        self._changes = changes
        self._heirs: dict[str, str] = {}

    @cached_property
    def missing(self) -> list[str]:
        """Recorded modules whose file is gone."""
        return [key for key in sorted(self.modules) if not os.path.lexists(self._ledger.path(key))]

    def match(self, module: str, findings: Iterable[Finding], *, any_origin: bool = False) -> Match:
        """With `any_origin`, an entry still excuses its trades after its origin is edited."""
        key, instances = self._ledger.key(module), self._ledger.instances(findings)
        found = [instance.entry for instance in instances]
        recorded_as = key if key in self.modules else self._former_name(key, found) or key
        recorded = self.modules.get(recorded_as, ())
        paired = pair_entries(recorded, found, any_origin=any_origin)
        match = Match(recorded_as, unused=list(recorded))
        for index, instance in enumerate(instances):
            if index in paired:
                match.add(recorded[paired[index]], instance)
            else:
                match.added.append(instance.entry)
        return match

    def _former_name(self, key: str, found: Sequence[Entry]) -> str | None:
        """The missing module whose findings are most like these, if no other has claimed it."""
        likeness = {
            old: (shared, PurePosixPath(old).name == PurePosixPath(key).name)
            for old in (self.missing if found else ())
            if self._heirs.get(old, key) == key
            and (shared := len(pair_entries(self.modules[old], found)))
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
