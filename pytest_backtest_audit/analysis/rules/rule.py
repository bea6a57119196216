"""What a rule is: documentation, three examples, and a question put to the ledger."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pytest_backtest_audit.analysis.domains.trails import Step, Trail
from pytest_backtest_audit.analysis.ledger import Decision, Ledger
from pytest_backtest_audit.findings import Flaw, Severity


class Verdict(NamedTuple):
    message: str
    trail: Trail
    hedge: str = ""  # why this is only a warning
    unknown_call: Step | None = None
    uncalled: bool = False
    trade: Decision | None = None  # what the flaw reaches, if that is a decision
    level: Severity | None = None  # in place of the rule's own
    lost_at: Step | None = None  # where the value could be followed no further, and why

    def severity(self, rule: Rule) -> Severity:
        return Severity.WARNING if self.hedge else self.level or rule.severity


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    flaw: Flaw
    summary: str
    explanation: str
    fix: str
    flawed: str
    repaired: str
    lookalike: str
    check: Callable[[Ledger], Iterable[Verdict]]
    severity: Severity = Severity.ERROR
    inferred: bool = False  # it reads intent from the shape of code, and so is less sure
    follows_up: bool = False  # it asks about the origins that no other rule has cited
