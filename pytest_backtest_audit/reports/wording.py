"""What every format says in the same words: its findings in order, and its totals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from pytest_backtest_audit.findings import Finding, ModuleResult, Severity, Waived, Waiver, place
from pytest_backtest_audit.gate.verdict import Run, identity, is_lead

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
    """A finding to show, with the modules that reach it. A new `waiver` made it a warning."""

    finding: Finding
    modules: Sequence[str]
    waiver: Waiver | None = None

    @property
    def rank(self) -> Rank:
        if self.waiver:
            return Rank.NEW_WAIVER
        if self.finding.severity is Severity.ERROR:
            return Rank.ERROR
        return Rank.LEAD if is_lead(self.finding) else Rank.WARNING


def entries(run: Run) -> list[Entry]:
    """Most important first."""
    standing = [Entry(finding, modules) for finding, modules in run.distinct_findings().items()]
    return sorted([*standing, *_newly_waived(run)], key=lambda entry: entry.rank)


def _newly_waived(run: Run) -> Iterator[Entry]:
    sightings: dict[object, list[tuple[Waived, str]]] = {}
    for module in run.modules:
        for each in module.waived:
            if each.new:
                sightings.setdefault(identity(each.finding), []).append((each, module.path))
    for seen in sightings.values():
        finding, waiver = seen[0][0].finding, seen[0][0].waiver
        message = f"new waiver ({waiver.reason}) hides this {level(finding)}: {finding.message}"
        note = f"the waiver is at {place(waiver.path, waiver.cell, waiver.line)}"
        shown = replace(
            finding,
            severity=Severity.WARNING,
            lead=False,
            message=message,
            notes=(*finding.notes, note),
        )
        yield Entry(shown, list(dict.fromkeys(path for _, path in seen)), waiver)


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
    return f"{counted(len(run.modules), 'backtest')}: {modules}" + (f"; {rest}" if rest else "")


def repairs(run: Run) -> str | None:
    if not (count := run.counts.repairable):
        return None
    have, them = ("has", "it") if count == 1 else ("have", "them")
    return (
        f"{counted(count, 'finding')} {have} a repair: "
        f"`audit-backtests check --diff` shows {them}, and `--fix` applies {them}"
    )


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
