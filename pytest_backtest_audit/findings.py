"""The vocabulary that auditors, the gate and the reports share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

# The auditors that run code. Reading it can neither repeat their findings nor show them gone.
RUN_AUDITORS = PROVE, ASSERT_CAUSAL = "prove", "assert_causal"


class Flaw(StrEnum):
    LOOKAHEAD_BIAS = "lookahead_bias"
    SURVIVORSHIP_BIAS = "survivorship_bias"
    DATA_SNOOPING = "data_snooping"
    FULL_SAMPLE_LEAKAGE = "full_sample_leakage"
    OVERLAPPING_LABEL_LEAKAGE = "overlapping_label_leakage"
    UNREALISTIC_FILLS_COSTS = "unrealistic_fills_costs"
    REGIME_OVERFIT = "regime_overfit"
    P_HACKED_RULE = "p_hacked_rule"
    PARAMETRIC_LOOKAHEAD = "parametric_lookahead"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Flaw.LOOKAHEAD_BIAS: "a decision for time t uses data known only after t",
    Flaw.SURVIVORSHIP_BIAS: "the universe is chosen knowing who survived",
    Flaw.DATA_SNOOPING: (
        "parameters, features or models are chosen on the data on which the result is reported"
    ),
    Flaw.FULL_SAMPLE_LEAKAGE: (
        "a statistic or transform fitted on the whole sample feeds decisions inside it"
    ),
    Flaw.OVERLAPPING_LABEL_LEAKAGE: (
        "labels spanning several bars are shuffled, or split with too small a gap"
    ),
    Flaw.UNREALISTIC_FILLS_COSTS: (
        "fills nobody could get; costs set to zero, or computed and never charged"
    ),
    Flaw.REGIME_OVERFIT: "bad periods cut out, settings keyed to dates, one hand-picked regime",
    Flaw.P_HACKED_RULE: (
        "variants, seeds or sample lengths tried until a threshold is met; only that one reported"
    ),
    Flaw.PARAMETRIC_LOOKAHEAD: (
        "a language model trades on dates before its training cutoff, unmitigated"
    ),
}


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


# The label of the call that tells one use of a shared trading function from another.
THROUGH_CALL = "path: traded through this call"


@dataclass(frozen=True, slots=True)
class Evidence:
    """A span of source. Lines are 1-based and inclusive; in a notebook they count within `cell`.

    Columns count characters from 0, and `end_column` is exclusive.
    """

    path: str
    line: int
    end_line: int
    label: str
    cell: int | None = None
    column: int | None = None
    end_column: int | None = None

    def overlaps(self, other: Evidence) -> bool:
        """Whether the two share a line."""
        same_text = (self.path, self.cell) == (other.path, other.cell)
        return same_text and self.line <= other.end_line and other.line <= self.end_line


@dataclass(frozen=True, slots=True)
class Edit:
    """Whole lines, from `line` on, and those that take their place. None holds a line break."""

    path: str
    cell: int | None
    line: int
    old: tuple[str, ...]
    new: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Repair:
    """Edits after which a second audit found the flaw gone, and no new one."""

    summary: str
    edits: tuple[Edit, ...]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Repair:
        lines = ({"old": tuple(e["old"]), "new": tuple(e["new"])} for e in data["edits"])
        edits = (Edit(**(edit | typed)) for edit, typed in zip(data["edits"], lines, strict=True))
        return cls(data["summary"], tuple(edits))


@dataclass(frozen=True, slots=True)
class Finding:
    """One flaw. Its evidence runs from the origin to the decision that it reaches.

    `other_paths` run from the same origin to each further decision. A `lead` is a warning that
    something looks ahead, and that we could not tell whether it is traded.
    """

    flaw: Flaw
    rule: str
    severity: Severity
    confidence: float
    auditor: str
    message: str
    fix: str
    evidence: tuple[Evidence, ...]
    notes: tuple[str, ...] = ()
    also_found_by: tuple[str, ...] = ()
    other_paths: tuple[tuple[Evidence, ...], ...] = ()
    lead: bool = False
    repair: Repair | None = field(default=None, compare=False)

    def to_json(self) -> dict[str, Any]:
        return _fields(self) | {
            "evidence": tuple(map(_fields, self.evidence)),
            "other_paths": tuple(tuple(map(_fields, path)) for path in self.other_paths),
            "repair": self.repair and asdict(self.repair),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Finding:
        typed = {
            "flaw": Flaw(data["flaw"]),
            "severity": Severity(data["severity"]),
            "evidence": tuple(Evidence(**span) for span in data["evidence"]),
            "notes": tuple(data["notes"]),
            "also_found_by": tuple(data["also_found_by"]),
            "other_paths": tuple(
                tuple(Evidence(**span) for span in path) for path in data.get("other_paths", ())
            ),
            "repair": Repair.from_json(data["repair"]) if data.get("repair") else None,
        }
        fields: dict[str, Any] = {**data, **typed}
        return cls(**fields)


@dataclass(frozen=True, slots=True)
class Waiver:
    """A `# audit-backtests: ignore[FLAW_OR_RULE] reason` comment.

    After a statement of several lines, where formatters leave it, it reaches `lines_above` too.
    """

    path: str
    cell: int | None
    line: int
    target: str
    reason: str
    lines_above: int = 0


@dataclass(frozen=True, slots=True)
class Waived:
    """`new` says that the finding was not waived at the merge base."""

    finding: Finding
    waiver: Waiver
    new: bool = False


@dataclass(frozen=True, slots=True)
class Trade:
    """Where a decision was judged: a position that earns a return, an order, or a model's input."""

    path: str
    cell: int | None
    line: int


@dataclass(frozen=True, slots=True)
class Loss:
    """Where a value that reads ahead, or reads the whole sample, could be followed no further."""

    path: str
    cell: int | None
    line: int
    reason: str


@dataclass(frozen=True, slots=True)
class Coverage:
    """What an auditor that traces values did and did not judge.

    `followed` are the statements whose values were traced to a trade with nothing unknown on the
    way. They serve the comparison with a merge base, and appear in no report.
    """

    trades: tuple[Trade, ...] = ()
    lost: tuple[Loss, ...] = ()
    followed: tuple[Trade, ...] = field(default=(), compare=False, repr=False)

    def to_json(self) -> dict[str, Any]:
        return {"trades": tuple(map(_fields, self.trades)), "lost": tuple(map(_fields, self.lost))}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Coverage:
        return cls(
            tuple(Trade(**each) for each in data["trades"]),
            tuple(Loss(**each) for each in data["lost"]),
            tuple(Trade(**each) for each in data.get("followed", ())),
        )


class Status(StrEnum):
    PASSED = "passed"
    UNCHECKED = "unchecked"
    FAILED = "failed"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class ModuleResult:
    """The verdict on one backtest.

    `errors` say why it was not audited in full. `known` findings are those in the baseline.
    `notes` are worth showing but do not bear on the verdict. `transcript` records model calls for
    calibration's log, and appears in no report. It is `checked` if a trade was judged, or if an
    auditor that does not trace trades has read it.
    """

    path: str
    findings: tuple[Finding, ...] = ()
    errors: tuple[str, ...] = ()
    waived: tuple[Waived, ...] = ()
    known: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    transcript: tuple[Mapping[str, Any], ...] = field(default=(), compare=False, repr=False)
    coverage: Coverage = Coverage()
    checked: bool = True

    @property
    def status(self) -> Status:
        if any(finding.severity is Severity.ERROR for finding in self.findings):
            return Status.FAILED
        if self.errors:
            return Status.ERROR
        return Status.PASSED if self.checked else Status.UNCHECKED

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "status": self.status,
            "findings": tuple(finding.to_json() for finding in self.findings),
            "errors": self.errors,
            "waived": tuple(map(asdict, self.waived)),
            "known": tuple(finding.to_json() for finding in self.known),
            "notes": self.notes,
            "coverage": self.coverage.to_json(),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> ModuleResult:
        return cls(
            path=data["path"],
            findings=tuple(map(Finding.from_json, data["findings"])),
            errors=tuple(data["errors"]),
            waived=tuple(
                Waived(Finding.from_json(entry["finding"]), Waiver(**entry["waiver"]), entry["new"])
                for entry in data["waived"]
            ),
            known=tuple(map(Finding.from_json, data["known"])),
            notes=tuple(data["notes"]),
            coverage=Coverage.from_json(data.get("coverage", {"trades": (), "lost": ()})),
            checked=data.get("status") != Status.UNCHECKED,
        )


def _fields(record: Finding | Evidence | Trade | Loss) -> dict[str, Any]:
    """`asdict` copies every value, which is slow enough to show in a cached run."""
    return {name: getattr(record, name) for name in record.__slots__}


def place(path: str, cell: int | None, line: int) -> str:
    """A location as messages spell it."""
    return f"{path}:{line}" if cell is None else f"{path}:cell {cell}:{line}"


class NotAuditedError(Exception):
    """A module could not be read or judged. The message gives the cause, and the line if known."""


class UsageError(Exception):
    """The command or the settings are wrong. The message says how to put that right."""


class AuditorUnavailableError(UsageError):
    """An auditor lacks its key or its package."""


class FindingError(AssertionError):
    """A test failure whose findings belong in the audit's summary and reports."""

    def __init__(self, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)
