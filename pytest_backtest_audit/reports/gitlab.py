"""GitLab's Code Quality report."""

from __future__ import annotations

from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports.alerts import alerts, digest, inert_prose, remarks
from pytest_backtest_audit.reports.escaping import inert_json
from pytest_backtest_audit.reports.locations import Location, Locations
from pytest_backtest_audit.reports.masking import masked
from pytest_backtest_audit.reports.wording import Rank

_SEVERITIES = {
    Rank.ERROR: "critical",
    Rank.NEW_WAIVER: "minor",
    Rank.WARNING: "minor",
    Rank.LEAD: "info",
}


def render(run: Run) -> str:
    run = masked(run)
    locations = Locations(run.project)
    issues = [
        _issue(
            each.finding.rule,
            each.headline,
            _SEVERITIES[each.rank],
            each.fingerprint,
            each.location,
        )
        for each in alerts(run, locations)
    ]
    for kind, message, where, fails in remarks(run, locations):
        if where and fails:
            issues.append(_issue(kind, message, "major", digest(message), where))
        elif where and kind == "unchecked":
            issues.append(_issue(kind, f"{kind}: {message}", "info", digest((kind, where)), where))
    return inert_json(issues)


def _issue(check: str, text: str, severity: str, fingerprint: str, where: Location) -> object:
    return {
        "check_name": check,
        "description": inert_prose(text),
        "severity": severity,
        "fingerprint": fingerprint,
        "location": {"path": where.path, "lines": {"begin": where.line, "end": where.end_line}},
    }
