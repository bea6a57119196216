"""GitLab's Code Quality report."""

from __future__ import annotations

from pytest_backtest_audit.findings import Severity
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports.alerts import alerts, digest, inert_prose, remarks
from pytest_backtest_audit.reports.escaping import inert_json
from pytest_backtest_audit.reports.locations import Location, Locations

_SEVERITIES = {Severity.ERROR: "critical", Severity.WARNING: "minor"}


def render(run: Run) -> str:
    locations = Locations(run.project)
    issues = [
        _issue(
            each.finding.rule,
            each.headline,
            _SEVERITIES[each.finding.severity],
            each.fingerprint,
            each.location,
        )
        for each in alerts(run, locations)
    ]
    issues += [
        _issue(each.kind, each.message, "major", digest(each.message), each.location)
        for each in remarks(run, locations)
        if each.fails and each.location
    ]
    return inert_json(issues)


def _issue(check: str, text: str, severity: str, fingerprint: str, where: Location) -> object:
    return {
        "check_name": check,
        "description": inert_prose(text),
        "severity": severity,
        "fingerprint": fingerprint,
        "location": {"path": where.path, "lines": {"begin": where.line, "end": where.end_line}},
    }
