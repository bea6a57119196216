"""The report for a terminal: a diagnostic for each finding, then a summary."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from pytest_backtest_audit.findings import Finding, Severity, place
from pytest_backtest_audit.gate.verdict import ExitStatus, Run
from pytest_backtest_audit.reports.colour import Paint, plain
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.excerpt import Excerpt
from pytest_backtest_audit.sources import Project

_MODULES_NAMED = 3
_SINGULAR = {"calls": "call", "cache hits": "cache hit"}  # a plugin's counters stay as named


def render(run: Run, paint: Paint = plain, *, errors_in_full: bool = True) -> str:
    """pytest has already shown each error in full, as a failure, and wants only a line for it."""
    blocks, headlines = [], []
    for finding, modules in run.distinct_findings().items():
        if errors_in_full or finding.severity is Severity.WARNING:
            blocks.append(diagnostic(finding, run.project, paint, reached_from=modules))
        else:
            origins = [place(span.path, span.cell, span.line) for span in finding.evidence[:1]]
            headlines.append(": ".join([*map(printable, origins), _headline(finding, paint)]))
    return "\n\n".join([*blocks, "\n".join([*headlines, summary(run, paint)])]) + "\n"


def _headline(finding: Finding, paint: Paint) -> str:
    title = paint(f"{finding.severity}[{finding.flaw}]", finding.severity)
    return f"{title}: {paint(printable(finding.message), 'strong')}"


def diagnostic(
    finding: Finding, project: Project, paint: Paint = plain, *, reached_from: Sequence[str] = ()
) -> str:
    """With `reached_from`, the audited modules that lead to the finding, it says how to replay."""
    excerpt = Excerpt(finding.evidence, project, paint, accent=finding.severity)
    lines = [_headline(finding, paint), *excerpt.lines()]
    for heading, text in _footnotes(finding, reached_from):
        first, *rest = map(printable, text.rstrip().split("\n"))
        lines.append(f"{excerpt.gutter} {paint('=', 'frame')} {paint(heading, 'strong')}: {first}")
        lines += [f"{excerpt.gutter}     {line}".rstrip() for line in rest]
    return "\n".join(lines)


def _footnotes(finding: Finding, modules: Sequence[str]) -> Iterator[tuple[str, str]]:
    confidence = finding.confidence
    grade = "high" if confidence >= 0.85 else "medium" if confidence >= 0.6 else "low"
    yield "confidence", f"{grade} ({confidence:.2f})"
    if finding.also_found_by or finding.auditor != "static":
        yield "found by", ", ".join((finding.auditor, *finding.also_found_by))
    if finding.fix:
        yield "help", finding.fix
    yield from (("note", note) for note in finding.notes)
    if set(modules) - {span.path for span in finding.evidence} or len(modules) > 1:
        more = len(modules) - _MODULES_NAMED
        named = ", ".join(map(printable, modules[:_MODULES_NAMED]))
        yield "reached from", named + (f" and {more} more" if more > 0 else "")
    topic = finding.rule if finding.auditor == "static" else finding.flaw
    yield "docs", f"audit-backtests explain {topic}"
    if modules:
        path = f"./{modules[0]}" if modules[0].startswith("-") else modules[0]
        yield "replay", printable(f"audit-backtests check {shlex.quote(path)}")


def summary(run: Run, paint: Paint = plain) -> str:
    return "\n".join([*_remarks(run, paint), _totals(run, paint)])


def _remarks(run: Run, paint: Paint) -> Iterator[str]:
    for module in run.modules:
        for error in module.errors:
            yield f"{paint('not audited', 'error')}: {printable(f'{module.path}: {error}')}"
        for note in module.notes:
            yield f"{paint('note', 'strong')}: {printable(f'{module.path}: {note}')}"
    for notice in run.notices:
        heading = paint("error", "error") if notice.fails else paint("note", "warning")
        yield f"{heading}: {printable(str(notice))}"
    yield from map(printable, usage_lines(run))


def usage_lines(run: Run) -> Iterator[str]:
    for auditor, counters in run.usage.items():
        spent = [
            f"{count:,} {_SINGULAR.get(what, what) if count == 1 else what}"
            for what, count in counters.items()
        ]
        if spent:
            yield f"{auditor}: {', '.join(spent)}"


def _totals(run: Run, paint: Paint) -> str:
    counts = run.counts
    parts = [
        f"{counts.audited} audited",
        f"{counts.failed} failed",
        f"{counts.warned} warned",
        f"{counts.waived} waived",
        *([f"{counts.known} in the baseline"] if counts.known else []),
        f"{counts.not_audited} not audited",
    ]
    return paint(", ".join(parts), "passed" if run.exit_status is ExitStatus.PASSED else "error")
