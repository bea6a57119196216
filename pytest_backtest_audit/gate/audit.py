"""The one audit function. The plugin, the command line and calibration all call it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_backtest_audit.auditors import Audit, Auditor
from pytest_backtest_audit.auditors.protocol import Leads
from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.findings import (
    Coverage,
    Finding,
    ModuleResult,
    NotAuditedError,
    Severity,
    UsageError,
)
from pytest_backtest_audit.gate.policy import apply_levels, merge
from pytest_backtest_audit.gate.routes import reading_order
from pytest_backtest_audit.gate.waivers import waive, waivers_near
from pytest_backtest_audit.sources import Project, Source


def audit(
    paths: Sequence[Path], project: Project, settings: Settings, auditors: Sequence[Auditor]
) -> Iterator[ModuleResult]:
    """Yield one result for each file, as soon as every auditor has answered on it."""
    answers: dict[Source, dict[str, Audit]] = {}
    for path in dict.fromkeys(paths):
        try:
            answers[project.read(path)] = {}
        except NotAuditedError as error:
            yield ModuleResult(project.name(project.cwd / path), errors=(str(error),))
    if not auditors:
        yield from (ModuleResult(source.name, errors=("no auditor ran",)) for source in answers)
    for auditor in auditors:
        leads = {source: _leads(heard.values(), settings) for source, heard in answers.items()}
        for answer in _ask(auditor, leads, project):
            answers[answer.source][auditor.name] = answer
            if auditor is auditors[-1]:
                yield _judge(answer.source, answers[answer.source], project, settings)


def _leads(answers: Iterable[Audit], settings: Settings) -> list[Finding]:
    found = (finding for answer in answers for finding in answer.findings if finding.lead)
    return [lead for lead in apply_levels(found, settings) if lead.severity is Severity.WARNING]


def _ask(auditor: Auditor, leads: Leads, project: Project) -> Iterator[Audit]:
    """Exactly one answer for each source, whatever the auditor does."""
    unanswered = dict.fromkeys(leads)
    more = {"leads": leads} if getattr(auditor, "verifies_leads", False) else {}
    cause = "the auditor gave no answer"
    try:
        for answer in auditor.audit(list(leads), project, **more):
            if answer.source in unanswered:
                del unanswered[answer.source]
                yield answer
    except UsageError:
        raise
    except NotAuditedError as error:
        cause = str(error)
    except Exception as error:
        cause = f"the auditor crashed: {type(error).__name__}: {error}"
    yield from (Audit(source, errors=[cause]) for source in unanswered)


def _judge(
    source: Source, answers: dict[str, Audit], project: Project, settings: Settings
) -> ModuleResult:
    advisory = {name for name, each in settings.auditors.items() if not each.gate}
    # An advisory auditor's failure matters only when no other auditor read the code.
    audited = any(name not in advisory or not each.errors for name, each in answers.items())
    findings: list[Finding] = []
    errors: list[str] = []
    notes: list[str] = []
    for name, answer in answers.items():
        found = apply_levels(answer.findings, settings)
        if name in advisory:
            found = (replace(finding, severity=Severity.WARNING) for finding in found)
        findings += found
        speaker = f"{name}: " if len(answers) > 1 else ""
        causes = [speaker + error.removeprefix(f"{source.name}: ") for error in answer.errors]
        (notes if name in advisory and audited else errors).extend(causes)
        notes += [speaker + note for note in answer.notes]

    merged = sorted(merge(findings), key=reading_order)
    standing, waived = waive(merged, waivers_near(merged, project))
    transcript = tuple(call for answer in answers.values() for call in answer.transcript)
    readers = [answer for answer in answers.values() if not answer.errors]
    return ModuleResult(
        source.name,
        standing,
        tuple(errors),
        waived,
        notes=tuple(notes),
        transcript=transcript,
        coverage=next((each.coverage for each in readers if each.coverage), Coverage()),
        checked=any(each.coverage is None or each.coverage.trades for each in readers),
    )
