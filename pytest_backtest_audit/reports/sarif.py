"""SARIF 2.1.0, within the limits of GitHub's code scanning."""

from __future__ import annotations

import os
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from pytest_backtest_audit.analysis.rules import RULES
from pytest_backtest_audit.findings import Edit, Evidence, Finding
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports.alerts import Alert, Remark, alerts, inert_prose, remarks
from pytest_backtest_audit.reports.escaping import inert_json
from pytest_backtest_audit.reports.locations import Location, Locations
from pytest_backtest_audit.reports.masking import masked
from pytest_backtest_audit.reports.wording import CHANGES_RETURNS, Rank
from pytest_backtest_audit.secrets import MASK
from pytest_backtest_audit.sources import Project
from pytest_backtest_audit.sources.project import absolute

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_MOST_RESULTS = 25_000
_MOST_FLOWS = 10
_LONGEST_DESCRIPTION = 1024

Json = dict[str, Any]


def render(run: Run) -> str:
    run = masked(run)
    locations = Locations(run.project)
    found = alerts(run, locations)[:_MOST_RESULTS]
    examples = {_rule_id(alert.finding): alert.finding for alert in found}
    rule_ids = sorted(examples)
    driver = {
        "name": "audit-backtests",
        "version": version("pytest-backtest-audit"),
        "rules": [_rule(examples[rule_id]) for rule_id in rule_ids],
    }
    invocation = {
        # False would make GitHub reject the upload, and with it every other module's findings.
        "executionSuccessful": True,
        "exitCode": run.exit_status,
        "toolExecutionNotifications": list(map(_notification, remarks(run, locations))),
    }
    report = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [
            _result(alert, rule_ids, locations) | _fixes(alert.finding, run.project, locations)
            for alert in found
        ],
        "properties": {"summary": run.counts._asdict()},
    }
    return inert_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [report]})


def _rule_id(finding: Finding) -> str:
    """One rule of a model's may stand for any class, and each class needs its own help."""
    own = finding.rule in RULES or finding.rule == finding.flaw
    return finding.rule if own else f"{finding.rule}/{finding.flaw}"


def _rule(finding: Finding) -> Json:
    if rule := RULES.get(finding.rule):
        summary, explanation, level = rule.summary, rule.explanation, rule.severity
        text = f"{explanation}\n\nFix: {rule.fix}"
        examples = {"Flawed": rule.flawed, "Repaired": rule.repaired}
    else:
        summary, level = finding.flaw.meaning, finding.severity
        explanation = f"{finding.flaw}: {summary}."
        text = f"{explanation}\n\nRun `audit-backtests explain {finding.flaw}` for examples."
        examples = {}
    shown = (f"\n\n{title}:\n\n```python\n{code.strip()}\n```" for title, code in examples.items())
    return {
        "id": _rule_id(finding),
        "shortDescription": {"text": summary[:_LONGEST_DESCRIPTION]},
        "fullDescription": {"text": explanation[:_LONGEST_DESCRIPTION]},
        "help": {"text": text, "markdown": text + "".join(shown)},
        "defaultConfiguration": {"level": level},
        "properties": {"tags": ["correctness", finding.flaw]},
    }


def _result(alert: Alert, rule_ids: list[str], locations: Locations) -> Json:
    finding = alert.finding
    paths = [path for path in (finding.evidence, *finding.other_paths) if path][:_MOST_FLOWS]
    flows = [[{"location": _step(span, locations)} for span in path] for path in paths]
    return {
        "ruleId": _rule_id(finding),
        "ruleIndex": rule_ids.index(_rule_id(finding)),
        "level": finding.severity,
        "message": _message(alert.headline, *alert.details()),
        "locations": [_location(alert.location)],
        # The only key that GitHub reads.
        "partialFingerprints": {"primaryLocationLineHash": alert.fingerprint},
        "codeFlows": [{"threadFlows": [{"locations": steps}]} for steps in flows],
        "properties": {
            "flaw": finding.flaw,
            "confidence": finding.confidence,
            "lead": alert.rank is Rank.LEAD,
            "newWaiver": alert.rank is Rank.NEW_WAIVER,
        },
    }


def _fixes(finding: Finding, project: Project, locations: Locations) -> Json:
    """A fix is applied as it stands, so it is given whole and exact, or not at all."""
    if not (repair := finding.repair) or not repair.edits:
        return {}
    by_file: dict[str, list[Json]] = {}
    for edit in repair.edits:
        if not (replacement := _replacement(edit, project)):
            return {}
        by_file.setdefault(locations.path(edit.path), []).append(replacement)
    changes = [{"artifactLocation": _artifact(p), "replacements": r} for p, r in by_file.items()]
    description = _message(repair.summary, CHANGES_RETURNS)
    return {"fixes": [{"description": description, "artifactChanges": changes}]}


def _replacement(edit: Edit, project: Project) -> Json | None:
    """None for a cell, whose lines are not the file's, and for text that was masked."""
    if edit.cell is not None or any(MASK in line for line in edit.new):
        return None
    data = project.read_bytes(absolute(project.cwd / edit.path)) or b""
    newline = "\r\n" if b"\r\n" in data else "\n"
    after = edit.line + len(edit.old)
    if edit.old and edit.new:  # a region without columns leaves out its last line break
        region, text = {"startLine": edit.line, "endLine": after - 1}, newline.join(edit.new)
    elif after <= data.count(b"\n") + 1:
        region = {"startLine": edit.line, "startColumn": 1, "endLine": after, "endColumn": 1}
        text = "".join(line + newline for line in edit.new)
    else:
        return None
    return {"deletedRegion": region, "insertedContent": {"text": text}}


def _step(span: Evidence, locations: Locations) -> Json:
    cell = "" if span.cell is None else f"cell {span.cell}, line {span.line}: "
    return _location(locations.of(span)) | {"message": _message(cell + span.label or "cited")}


def _notification(remark: Remark) -> Json:
    return {
        "level": "error" if remark.fails else "note",
        "message": _message(f"{remark.kind}: {remark.message}"),
        "locations": [_location(remark.location)] if remark.location else [],
    }


def _location(where: Location) -> Json:
    region = {"startLine": where.line, "endLine": where.end_line}
    if where.column and where.end_column:
        region |= {"startColumn": where.column, "endColumn": where.end_column}
    return {"physicalLocation": {"artifactLocation": _artifact(where.path), "region": region}}


def _artifact(path: str) -> Json:
    return {"uri": quote(os.fsencode(path)), "uriBaseId": "%SRCROOT%"}


def _message(*lines: str) -> Json:
    """SARIF keeps single braces for placeholders."""
    return {"text": "\n".join(map(inert_prose, lines)).replace("{", "{{").replace("}", "}}")}
