"""Findings as a reader counts them: one for each place that must be mended."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pytest_backtest_audit.findings import Evidence, Finding, Severity
from pytest_backtest_audit.sources import Project

Sighting = tuple[Finding, str]  # with the module whose audit made it


class Group(NamedTuple):
    """The strongest finding from one origin, the modules that reach it, and the other findings."""

    finding: Finding
    modules: Sequence[str]
    others: Sequence[Finding] = ()


def is_lead(finding: Finding) -> bool:
    """One that the settings raise to an error is a lead no longer."""
    return finding.lead and finding.severity is Severity.WARNING


def identity(finding: Finding) -> object:
    """The same rule, origin and decision make the same finding, whichever module led to it."""
    ends = (*finding.evidence[:1], *finding.evidence[-1:])
    spans = tuple((span.path, span.cell, span.line, span.column) for span in ends)
    return finding.flaw, finding.rule, spans or finding.message


def distinct(sightings: Iterable[Sighting]) -> list[Group]:
    """One for each origin and decision."""
    alike: dict[object, list[Sighting]] = {}
    for sighting in sightings:
        alike.setdefault(identity(sighting[0]), []).append(sighting)
    return [_group(seen)._replace(others=()) for seen in alike.values()]


def by_origin(
    sightings: Iterable[Sighting], originals: Mapping[str, str], project: Project
) -> list[Group]:
    """One for each rule and origin. A lead joins a finding of its class that starts there."""
    twins = {**{path: path for path in originals.values()}, **originals}

    def origin(span: Evidence) -> object:
        if span.path not in twins:
            return span.path, span.cell, span.line, span.column
        return twins[span.path], _place_in_any_format(span, project)

    places: dict[object, dict[str, list[Sighting]]] = {}
    for finding, module in sorted(sightings, key=lambda s: (is_lead(s[0]), s[1] in originals)):
        where = origin(finding.evidence[0]) if finding.evidence else finding.message
        rules = places.setdefault((finding.flaw, where), {})
        joins = is_lead(finding) and finding.rule not in rules
        rule = next(iter(rules), finding.rule) if joins else finding.rule
        rules.setdefault(rule, []).append((finding, module))
    return [_group(seen) for rules in places.values() for seen in rules.values()]


def _place_in_any_format(span: Evidence, project: Project) -> object:
    """The line's code, how often that came before, and the column within it."""
    lines: list[str] = []
    for cell in project.read(span.path).cells:
        lines += cell.lines[: span.line] if cell.number == span.cell else cell.lines
        if cell.number == span.cell:
            break
    *before, code = (line.strip() for line in lines)
    indent = len(lines[-1]) - len(lines[-1].lstrip())
    return code, before.count(code), span.column and span.column - indent


def _group(seen: Sequence[Sighting]) -> Group:
    (finding, _), *weaker = ranked = sorted(seen, key=lambda sighting: _weakness(sighting[0]))
    modules = list(dict.fromkeys(module for _, module in ranked))
    return Group(finding, modules, [other for other, _ in weaker])


def _weakness(finding: Finding) -> tuple[bool, bool, bool, float]:
    is_warning = finding.severity is Severity.WARNING
    return is_warning, is_lead(finding), finding.repair is None, -finding.confidence
