"""One pass over a module for each settings file that it may be given, and their joint verdict."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from pytest_backtest_audit.analysis.settings import Reading
from pytest_backtest_audit.analysis.verdicts import HEDGED, RULED_OUT, UNCALLED
from pytest_backtest_audit.findings import Coverage, Evidence, Finding, Loss, Severity
from pytest_backtest_audit.sources.kinds import SETTINGS, suffix_of

if TYPE_CHECKING:
    from pytest_backtest_audit.sources import Project, Source

FEWEST_CHOICES, MOST_CHOICES = 3, 30
STEPS_FOR_CHOICES = 400_000  # what all the passes beyond the fewest may cost
GUESSED_FILE = "it rests on a settings file that the code does not name"

Outcome = tuple[list[Finding], Coverage]


def under_each_setting(
    source: Source, project: Project, one_pass: Callable[[Reading], Outcome]
) -> Outcome:
    """A flaw is an error if the default settings bring it or, with no default, if all do."""
    usual = Reading(project, source)
    findings, coverage = one_pass(usual)
    if outputs := frozenset(usual.loaded & usual.written):
        usual = Reading(project, source, outputs=outputs)
        findings, coverage = one_pass(usual)
    choices = max(map(len, usual.choices), default=1)
    tried = min(
        choices, MOST_CHOICES, max(STEPS_FOR_CHOICES // max(usual.steps, 1), FEWEST_CHOICES)
    )
    others = []
    for choice in range(1, tried):
        reading = Reading(project, source, choice, outputs)
        found, seen = one_pass(reading)
        others.append((_only_with(reading), found, seen))
        if usual.guessed:
            findings = _hedging(findings, _errors(findings) - _errors(found), _only_with(usual))
    if usual.decided:
        found, seen = one_pass(Reading(project, source, outputs=outputs, reopening=True))
        others.append((RULED_OUT, [each for each in found if _errors([each])], seen))
        # What only such a branch calls has just been read as code that nothing calls.
        called = _errors([each for each in found if UNCALLED not in each.notes])
        uncalled = _errors([each for each in findings if UNCALLED in each.notes])
        findings = _hedging(findings, called & uncalled, RULED_OUT)
        if usual.guessed:
            unbacked = [f for f in findings if not any(map(_is_in_settings, f.evidence))]
            findings = _hedging(findings, _errors(unbacked) - _errors(found), GUESSED_FILE)

    trades = dict.fromkeys(coverage.trades)
    for why, found, seen in others:
        known = set(map(_identity, findings))
        findings += [f for f in _hedging(found, _errors(found), why) if _identity(f) not in known]
        trades |= dict.fromkeys(seen.trades)
    lost = coverage.lost
    if tried < choices:
        reason = f"{choices} settings files fit, and only {tried} were tried"
        lost += (Loss(source.name, None, 1, reason),)
    return findings, replace(coverage, trades=tuple(trades), lost=lost)


def _only_with(reading: Reading) -> str:
    return f"only some settings bring it, such as {' with '.join(reading.chosen)}"


def _is_in_settings(span: Evidence) -> bool:
    return suffix_of(span.path) in SETTINGS


def _identity(finding: Finding) -> object:
    origin = finding.evidence[0]
    return finding.flaw, origin.path, origin.cell, origin.line


def _errors(findings: list[Finding]) -> set[object]:
    return {_identity(each) for each in findings if each.severity is Severity.ERROR}


def _hedging(findings: list[Finding], errors: set[object], why: str) -> list[Finding]:
    note = f"a warning, because {why}"
    return [
        replace(each, severity=Severity.WARNING, confidence=HEDGED, notes=(note, *each.notes))
        if _errors([each]) & errors
        else each
        for each in findings
    ]
