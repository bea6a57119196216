"""GitHub Actions annotations. The runner shows only the first ten of each level."""

from __future__ import annotations

from pytest_backtest_audit.findings import Severity
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports.alerts import Alert, Remark, alerts, inert_prose, remarks
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.locations import Location, Locations
from pytest_backtest_audit.reports.masking import masked
from pytest_backtest_audit.reports.wording import Rank, totals

_LONGEST_MESSAGE = 4000
_PREFIXES = {Rank.NEW_WAIVER: "new waiver of ", Rank.LEAD: "lead: "}
_TITLES = {"not-audited": "not audited", "unchecked": "unchecked", "note": "audit-backtests"}


def render(run: Run) -> str:
    run = masked(run)
    locations = Locations(run.project)
    found, said = alerts(run, locations), remarks(run, locations)
    commands = [
        *(_annotate(each) for each in found if each.finding.severity is Severity.ERROR),
        *(_remark(each) for each in said if each.fails),
        *(_annotate(each) for each in found if each.finding.severity is Severity.WARNING),
        # The count goes first, as only a few of the modules' own notices will be shown.
        *([command("notice", _TITLES["note"], [totals(run)])] if run.unchecked else []),
        *(_remark(each) for each in said if not each.fails),
    ]
    return "".join(commands)


def _annotate(alert: Alert) -> str:
    finding = alert.finding
    title = f"{_PREFIXES.get(alert.rank, '')}{finding.flaw} ({finding.rule})"
    return command(finding.severity, title, [alert.headline, *alert.details()], alert.location)


def _remark(remark: Remark) -> str:
    title = _TITLES[remark.kind]
    return command("error" if remark.fails else "notice", title, [remark.message], remark.location)


def command(level: str, title: str, lines: list[str], where: Location | None = None) -> str:
    properties: dict[str, object] = {}
    if where:
        properties = {"file": where.path, "line": where.line, "endLine": where.end_line}
        if where.column and where.line == where.end_line:
            properties |= {"col": where.column, "endColumn": where.end_column}
    properties["title"] = title
    listed = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items())
    message = "\n".join(map(inert_prose, lines))[:_LONGEST_MESSAGE]
    return f"::{level} {listed}::{_data(message)}\n"


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(printable(text)).replace(":", "%3A").replace(",", "%2C")
