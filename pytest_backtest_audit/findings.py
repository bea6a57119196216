"""The vocabulary that auditors, the gate and the reports share."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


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


@dataclass(frozen=True, slots=True)
class Finding:
    """One flaw. Its evidence runs from the origin to the decision that it reaches."""

    flaw: Flaw
    rule: str
    severity: Severity
    confidence: float
    auditor: str
    message: str
    fix: str
    evidence: tuple[Evidence, ...]
    notes: tuple[str, ...] = ()


class NotAuditedError(Exception):
    """A module could not be read or judged. The message gives the cause, and the line if known."""


class UsageError(Exception):
    """The command or the settings are wrong. The message says how to put that right."""
