"""What every format says in the same words: its findings in order, and its totals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from pytest_backtest_audit.findings import Evidence, Finding, ModuleResult, Severity, Waiver, place
from pytest_backtest_audit.gate.groups import Group, distinct, identity, is_lead
from pytest_backtest_audit.gate.routes import routes
from pytest_backtest_audit.gate.verdict import Run

UNCHECKED = "no trade was found to judge"
LEAD = "this is a lead, not a verdict: the audit could not tell whether it reaches a trade"
NOTHING_JUDGED = (
    "No trade was found in any backtest, so nothing was judged. If your orders go through an "
    "engine of your own, name its functions in the `order-functions` setting. Or let a model "
    "auditor read the code, or test it with `assert_causal` instead. "
    "`audit-backtests calibrate --plant` shows which leaks would go unseen."
)
CHANGES_RETURNS = "this changes the strategy's returns; rerun the backtest"
_NAMED = 3


class Rank(IntEnum):
    ERROR = 0
    NEW_WAIVER = 1
    WARNING = 2
    LEAD = 3


class Entry(NamedTuple):
    """A finding to show, with the modules that reach it. A new `waiver` made it a warning.

    `copies` are the places where a notebook's pair or export has the same origin.
    """

    finding: Finding
    modules: Sequence[str]
    waiver: Waiver | None = None
    copies: Sequence[str] = ()

    @property
    def rank(self) -> Rank:
        if self.waiver:
            return Rank.NEW_WAIVER
        if self.finding.severity is Severity.ERROR:
            return Rank.ERROR
        return Rank.LEAD if is_lead(self.finding) else Rank.WARNING

    @property
    def origin(self) -> Evidence:
        return next(iter(self.finding.evidence), Evidence(self.modules[0], 1, 1, ""))


def entries(run: Run) -> list[Entry]:
    """One for each origin, worst first."""
    standing = (_as_one(group, run) for group in run.groups)
    return sorted([*standing, *_newly_waived(run)], key=_importance)


def entries_by_trade(run: Run) -> list[Entry]:
    """For a code host, which marks every file and follows each alert from run to run."""
    standing = (Entry(group.finding, group.modules) for group in distinct(run.sightings))
    return [*standing, *_newly_waived(run)]


def _importance(entry: Entry) -> tuple[Rank, int, int, float]:
    finding = entry.finding
    return entry.rank, -len(entry.modules), -len(finding.also_found_by), -finding.confidence


def _as_one(group: Group, run: Run) -> Entry:
    """The strongest finding takes on the others' trades, unless they are less sure."""
    finding, home = group.finding, _start(group.finding)
    copies = [each for each in dict.fromkeys(map(_start, group.others)) if each != home]
    alike = (f for f in group.others if _start(f) == home and level(f) == level(finding))
    paths = [
        *finding.other_paths,
        *(p for f in alike for p in routes(f) if identity(f) != identity(finding)),
    ]
    notes = [f"the same code is at {a_few(copies)}"] if copies else []
    shown = replace(finding, other_paths=tuple(paths), notes=(*finding.notes, *notes))
    modules = [m for m in group.modules if run.originals.get(m) not in group.modules]
    return Entry(shown, modules, copies=copies)


def _start(finding: Finding) -> str:
    return "".join(place(span.path, span.cell, span.line) for span in finding.evidence[:1])


def _newly_waived(run: Run) -> Iterator[Entry]:
    added = [(each, module.path) for module in run.modules for each in module.waived if each.new]
    waivers = {each.finding: each.waiver for each, _ in added}
    for finding, modules, _ in distinct((each.finding, path) for each, path in added):
        waiver = waivers[finding]
        message = f"new waiver ({waiver.reason}) hides this {level(finding)}: {finding.message}"
        note = f"the waiver is at {place(waiver.path, waiver.cell, waiver.line)}"
        shown = replace(
            finding,
            severity=Severity.WARNING,
            lead=False,
            message=message,
            notes=(*finding.notes, note),
        )
        yield Entry(shown, modules, waiver)


def level(finding: Finding) -> str:
    return "lead" if is_lead(finding) else finding.severity


def notes(finding: Finding) -> Iterator[str]:
    yield from finding.notes
    ends = [span for path in finding.other_paths for span in path[-1:]]
    if further := list(dict.fromkeys(place(end.path, end.cell, end.line) for end in ends)):
        yield f"it also reaches the {'trades' if further[1:] else 'trade'} at {a_few(further)}"
    if is_lead(finding):
        yield LEAD


def why_unchecked(module: ModuleResult) -> str:
    lost = [
        f"a value was lost at {place(loss.path, loss.cell, loss.line)}: {loss.reason}"
        for loss in module.coverage.lost[:1]
    ]
    return "; ".join([UNCHECKED, *lost])


def a_few(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {more} more" if more > 0 else "")


def totals(run: Run) -> str:
    counts = run.counts
    traced = f" ({counted(counts.trades, 'trade')} traced)" if counts.trades else ""
    modules = (
        f"{counts.passed} passed{traced}, {counts.failed} failed, {counts.unchecked} unchecked"
    )
    if counts.not_audited:
        modules += f", {counts.not_audited} not audited"
    new = f" ({counts.newly_waived} new)" if counts.newly_waived else ""
    findings = [
        (counts.warnings, counted(counts.warnings, "warning")),
        (counts.leads, counted(counts.leads, "lead")),
        (counts.waived, f"{counts.waived} waived{new}"),
        (counts.known, f"{counts.known} in the baseline"),
    ]
    rest = ", ".join(words for count, words in findings if count)
    backtests = counted(len(run.modules) - counts.copies, "backtest")
    if counts.copies:
        backtests += f" (and {counts.copies} {'copy' if counts.copies == 1 else 'copies'})"
    return f"{backtests}: {modules}" + (f"; {rest}" if rest else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
