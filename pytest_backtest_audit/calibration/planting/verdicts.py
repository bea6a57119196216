"""What the gate made of a plant, beside what it made of the untouched code."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pytest_backtest_audit.calibration.log import Answer
from pytest_backtest_audit.findings import Evidence, Finding, ModuleResult, Severity
from pytest_backtest_audit.secrets import mask_secrets


class Outcome(StrEnum):
    BLOCKED = "blocked"
    WARNED = "warned"
    SILENT = "silent"
    NOT_AUDITED = "not audited"


@dataclass(frozen=True)
class Remark:
    """As much of a finding as tells it from another. `line` to `end_line` are its origin."""

    flaw: str
    rule: str
    blocks: bool
    lead: bool
    message: str
    path: str
    cell: int | None
    line: int
    end_line: int

    @classmethod
    def of(cls, finding: Finding, keys: Sequence[str]) -> Remark:
        origin = finding.evidence[0] if finding.evidence else Evidence("", 0, 0, "")
        blocks, message = finding.severity is Severity.ERROR, mask_secrets(finding.message, keys)
        where = origin.path, origin.cell, origin.line, origin.end_line
        return cls(finding.flaw.value, finding.rule, blocks, finding.lead, message, *where)

    def repeats(self, old: Remark) -> bool:
        """A warning that has become an error is news."""
        return (
            (self.flaw, self.path, self.cell) == (old.flaw, old.path, old.cell)
            and self.line <= old.end_line
            and old.line <= self.end_line
            and self.blocks <= old.blocks
        )


@dataclass(frozen=True)
class Reading:
    """One audit of one backtest. It is `cut_short` if it failed for want of a model's reply."""

    path: str
    remarks: tuple[Remark, ...]
    checked: bool
    error: str
    cut_short: bool

    @classmethod
    def of(cls, module: ModuleResult, keys: Sequence[str]) -> Reading:
        # A waiver was written for the untouched code, and says nothing of what the auditor sees.
        findings = [*module.findings, *(each.finding for each in module.waived)]
        remarks = tuple(Remark.of(finding, keys) for finding in findings)
        error = mask_secrets(module.errors[0], keys) if module.errors else ""
        unheard = Answer(errors=module.errors, transcript=module.transcript).cut_short
        return cls(module.path, remarks, module.checked, error, unheard)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Reading:
        remarks = tuple(Remark(**each) for each in data["remarks"])
        return cls(data["path"], remarks, data["checked"], data["error"], data["cut_short"])


@dataclass(frozen=True)
class Verdict:
    """`remark` is the gravest new finding, and `error` says why the plant was not audited."""

    outcome: Outcome
    remark: Remark | None = None
    error: str = ""
    cut_short: bool = False

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Verdict:
        remark = Remark(**data["remark"]) if data["remark"] else None
        return cls(Outcome(data["outcome"]), remark, data["error"], data["cut_short"])


def judge(readings: Iterable[Reading], untouched: Sequence[Remark]) -> Verdict:
    """Reads no further than the first backtest that the plant makes fail."""
    warnings, failures = [], []
    for reading in readings:
        if reading.error:
            failures.append(reading)
            continue
        for remark in reading.remarks:
            if not any(map(remark.repeats, untouched)):
                if remark.blocks:
                    return Verdict(Outcome.BLOCKED, remark)
                warnings.append(remark)
    if failures:  # the audit that failed might have blocked it
        unheard = any(each.cut_short for each in failures)
        return Verdict(
            Outcome.NOT_AUDITED, None, f"{failures[0].path}: {failures[0].error}", unheard
        )
    return Verdict(Outcome.WARNED, warnings[0]) if warnings else Verdict(Outcome.SILENT)
