"""From the finished reviews of a module's parts to its audit."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_backtest_audit.auditors.model.aliases import classify
from pytest_backtest_audit.auditors.model.evidence import Span
from pytest_backtest_audit.auditors.model.replies import Claim
from pytest_backtest_audit.auditors.model.review import Review
from pytest_backtest_audit.auditors.protocol import Audit
from pytest_backtest_audit.findings import Evidence, Finding, Flaw, Severity, place
from pytest_backtest_audit.sources import Source


def conclude(
    source: Source, reviews: Sequence[Review], auditor: str, min_confidence: float
) -> Audit:
    findings: list[Finding] = []
    unclassified, doubted = [], 0
    for claim, spans in (each for review in reviews for each in review.verified):
        flaw, _ = classify(claim.flaw)
        if claim.confidence < min_confidence:
            doubted += 1
        elif flaw is None:
            line = spans[0][0]
            unclassified.append(
                f"the model reports `{claim.flaw}` at {place(line.name, line.cell, line.number)}, "
                f"which is no known class: {claim.explanation}"
            )
        else:
            finding = _finding(flaw, claim, spans, auditor)
            if not any(_repeats(finding, earlier) for earlier in findings):
                findings.append(finding)

    errors = [review.error for review in reviews if review.error]
    notes: list[str] = []
    (notes if findings else errors).extend(unclassified)
    if len(reviews) > 1:
        notes.append(f"read in {len(reviews)} parts, so a flaw that spans two may be missed")
    if invented := sum(review.invented for review in reviews if not review.error):
        notes.append(f"findings dropped because their quotes are not in the source: {invented}")
    if doubted:
        notes.append(f"findings dropped for being below `min-confidence`: {doubted}")
    transcript = tuple(record for review in reviews for record in review.transcript)
    return Audit(source, findings, list(dict.fromkeys(errors)), notes, transcript)


def _finding(flaw: Flaw, claim: Claim, spans: Sequence[Span], auditor: str) -> Finding:
    return Finding(
        flaw=flaw,
        rule=flaw.value,
        severity=Severity.ERROR,
        confidence=claim.confidence,
        auditor=auditor,
        message=claim.explanation or flaw.meaning,
        fix=claim.fix,
        evidence=tuple(
            Evidence(first.name, first.number, last.number, "quoted by the model", first.cell)
            for first, last in spans
        ),
    )


def _repeats(finding: Finding, earlier: Finding) -> bool:
    """Parts share lines, and a model that is asked again repeats itself."""
    one, other = finding.evidence[0], earlier.evidence[0]
    return (finding.flaw, one.path, one.cell) == (earlier.flaw, other.path, other.cell) and (
        one.line <= other.end_line and other.line <= one.end_line
    )
