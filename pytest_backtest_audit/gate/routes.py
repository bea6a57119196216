"""A finding has one route from its origin to each trade, and each is excused on its own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_backtest_audit.findings import THROUGH_CALL, Evidence, Finding, Severity

Route = tuple[Evidence, ...]


def routes(finding: Finding) -> tuple[Route, ...]:
    return (finding.evidence, *finding.other_paths)


def call_of(route: Route) -> Evidence | None:
    """A function's trade is another trade each time that the program calls it."""
    return next((span for span in route if span.label == THROUGH_CALL), None)


def along(finding: Finding, kept: Sequence[Route], notes: Iterable[str] = ()) -> Finding:
    """The finding as if it had only the routes that are `kept`."""
    return replace(
        finding, evidence=kept[0], other_paths=tuple(kept[1:]), notes=(*finding.notes, *notes)
    )


def reading_order(finding: Finding) -> tuple[bool, list[tuple[str, int, int]], str]:
    spans = [(span.path, span.cell or 0, span.line) for span in finding.evidence]
    return finding.severity is Severity.WARNING, spans, finding.rule
