"""A run as a list of alerts, most important first, for the formats that a code host reads."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_backtest_audit.findings import Evidence, Finding, place
from pytest_backtest_audit.gate.fingerprints import Origins
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports import wording
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.locations import Location, Locations
from pytest_backtest_audit.reports.wording import Entry, Rank

# A space at any of these points undoes a tag, an entity, a mention, a link or a bare address.
_MARKUP = re.compile(
    r"(?<=<)(?=[a-z/!?])|(?<=&)(?=#|\w+;)|(?<=@)(?=\w)|(?<=\])(?=\()|(?<=:)(?=//)|(?<=www)(?=\.)",
    re.IGNORECASE,
)


class Alert(NamedTuple):
    finding: Finding
    location: Location
    modules: Sequence[str]
    fingerprint: str
    rank: Rank

    @property
    def headline(self) -> str:
        """A code host knows nothing of cells, so the text names them."""
        cell = next((span for span in self.finding.evidence[:1] if span.cell is not None), None)
        where = f" (cell {cell.cell}, line {cell.line})" if cell else ""
        lead = "lead: " if self.rank is Rank.LEAD else ""
        return f"{lead}{self.finding.flaw}{where}: {self.finding.message}"

    def details(self) -> Iterator[str]:
        finding = self.finding
        yield from (f"at {place(s.path, s.cell, s.line)}: {s.label}" for s in finding.evidence)
        if finding.fix:
            yield f"fix: {finding.fix}"
        yield from (f"note: {note}" for note in wording.notes(finding))
        yield f"found by: {', '.join((finding.auditor, *finding.also_found_by))}"
        if set(self.modules) - {span.path for span in finding.evidence}:
            yield f"reached from: {wording.a_few(self.modules)}"


class Remark(NamedTuple):
    """What a run has to say beside its findings: a `note`, `not-audited` or `unchecked`."""

    kind: str
    message: str
    location: Location | None
    fails: bool


def alerts(run: Run, locations: Locations) -> list[Alert]:
    origins = Origins(run.project)
    seen: Counter[object] = Counter()
    found = []
    # Waived findings are numbered last, so that they move no other's fingerprint.
    for entry in sorted(wording.entries_by_trade(run), key=_file_order):
        finding, modules, waiver, _ = entry
        location = locations.of(entry.origin)
        origin = origins.of(finding)
        identity = (finding.flaw.value, location.path, origin.scope, origin.essence[:1])
        seen[identity] += 1
        if waiver:  # the line that the change adds, which a host shows in the diff
            location = locations.of(
                Evidence(waiver.path, waiver.line, waiver.line, "", waiver.cell)
            )
        fingerprint = f"{digest(identity)}:{seen[identity]}"
        found.append(Alert(finding, location, modules, fingerprint, entry.rank))
    return sorted(found, key=_importance)


def remarks(run: Run, locations: Locations) -> list[Remark]:
    """Those that fail the gate come first."""
    said = []
    for module in run.modules:
        if module.errors or module.notes:
            top = Location(locations.path(module.path), 1, 1)
            said += [Remark("not-audited", f"{module.path}: {e}", top, True) for e in module.errors]
            said += [Remark("note", f"{module.path}: {note}", top, False) for note in module.notes]
    for notice in run.notices:
        line = notice.line or 1
        span = Evidence(notice.path or "", line, line, "", notice.cell)
        where = locations.of(span) if span.path else None
        said.append(Remark("note", str(notice), where, notice.fails))
    if run.nothing_judged:
        said.append(Remark("note", wording.NOTHING_JUDGED, None, True))
    for module in run.unchecked:
        top = Location(locations.path(module.path), 1, 1)
        said.append(
            Remark("unchecked", f"{module.path}: {wording.why_unchecked(module)}", top, False)
        )
    return sorted(said, key=lambda remark: not remark.fails)


def inert_prose(text: str) -> str:
    """One line that stays text where a host renders it as Markdown or HTML."""
    return _MARKUP.sub(" ", printable(text.replace("\n", " ")))


def digest(identity: object) -> str:
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]


def _file_order(entry: Entry) -> tuple[bool, list[tuple[str, int, int, int]]]:
    spans = [(s.path, s.cell or 0, s.line, s.column or 0) for s in entry.finding.evidence]
    return entry.waiver is not None, spans


def _importance(alert: Alert) -> tuple[Rank, int, float]:
    return alert.rank, -len(alert.finding.also_found_by), -alert.finding.confidence
