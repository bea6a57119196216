"""The deterministic scorer: what one audit earns, and what a run of them adds up to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from math import sqrt
from statistics import fmean

from pytest_backtest_audit.calibration import fixes
from pytest_backtest_audit.calibration.cases import Difficulty, Item, Span
from pytest_backtest_audit.calibration.log import Answer
from pytest_backtest_audit.findings import Finding, Flaw, place

PENALTIES = (0.25, 1, 2)
CONFIDENCE_EDGES = (0.0, 0.5, 0.7, 0.85, 1.0)
MOST_STRAY_LINES = 10  # in a span that is to count as citing the flaw
_Z = 1.959963984540054  # the normal distribution's 97.5th percentile


class Outcome(StrEnum):
    DETECTED = "detected"
    WRONG_CLASS = "wrong class"
    MISSED = "missed"
    PASSED = "passed"
    FALSE_ALARM = "false alarm"
    FAILED = "audit failed"


@dataclass(frozen=True)
class Rate:
    count: int
    total: int

    @classmethod
    def of(cls, trials: Iterable[bool]) -> Rate:
        results = list(trials)
        return cls(sum(results), len(results))

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.count}/{self.total})"

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% Wilson score interval."""
        if not self.total:
            return None
        total, share = self.total, self.count / self.total
        scale = 2 * (total + _Z**2)
        centre = (2 * total * share + _Z**2) / scale
        reach = _Z / scale * sqrt(4 * total * share * (1 - share) + _Z**2)
        return centre - reach if share > 0 else 0.0, centre + reach if share < 1 else 1.0


@dataclass(frozen=True)
class Mark:
    """What one audit of one item earned."""

    item: Item
    answer: Answer
    outcome: Outcome
    evidence: bool = False
    fix: bool = False
    all_three: bool = False
    alias_only: bool = False

    @property
    def correct(self) -> bool:
        return self.outcome in (Outcome.DETECTED, Outcome.PASSED)

    @property
    def confidence(self) -> float | None:
        """That of the surest accusation, if there is one."""
        return max((finding.confidence for finding in self.answer.accusations), default=None)

    @property
    def said(self) -> str:
        """The auditor's answer in a line."""
        accused = [
            f"{f.flaw} at {place(origin.path, origin.cell, origin.line)}"
            for f in self.answer.accusations
            for origin in f.evidence[:1]
        ]
        warned = [f"only a warning of {f.flaw}" for f in self.answer.findings]
        parts = accused or self.answer.unclassified or self.answer.errors or warned
        return "; ".join(dict.fromkeys(parts))


def mark(item: Item, answer: Answer) -> Mark:
    accusations = answer.accusations
    if not accusations and not answer.unclassified:
        silent = Outcome.MISSED if item.flawed else Outcome.PASSED
        return Mark(item, answer, Outcome.FAILED if answer.errors else silent)
    if not item.flawed:
        return Mark(item, answer, Outcome.FALSE_ALARM)

    named = [finding for finding in accusations if finding.flaw in item.case.accepted]
    located = [f for f in accusations if _hits(f, item)] if _is_focused(accusations, item) else []
    remedied = [finding for finding in accusations if _remedies(finding, item)]
    return Mark(
        item,
        answer,
        Outcome.DETECTED if named else Outcome.WRONG_CLASS,
        evidence=bool(located),
        fix=bool(remedied),
        all_three=any(finding in located and finding in remedied for finding in named),
        alias_only=bool(named) and all(finding.flaw in answer.aliased for finding in named),
    )


def _hits(finding: Finding, item: Item) -> bool:
    planted = item.lines_in(*item.targets)
    spans = (item.lines_in(Span.cited(evidence)) for evidence in finding.evidence)
    return any(cited & planted and len(cited - planted) <= MOST_STRAY_LINES for cited in spans)


def _is_focused(findings: Sequence[Finding], item: Item) -> bool:
    """Citing most of a file locates nothing, whether in one span or in many."""
    files = {target.file for target in item.targets}
    written = {line for line, text in item.lines.items() if line.file in files and text.strip()}
    innocent = written - item.lines_in(*item.targets)
    cited = item.lines_in(*(Span.cited(span) for f in findings for span in f.evidence))
    return len(cited & innocent) <= len(innocent) / 2


def _remedies(finding: Finding, item: Item) -> bool:
    # A finding that gives an also-accepted class may offer that class's remedy.
    flaws = {item.case.flaw} | ({finding.flaw} & item.case.accepted)
    return any(fixes.is_specific(finding.fix, flaw) for flaw in flaws)


@dataclass(frozen=True)
class Score:
    """The figures of a set of marks. A rate with nothing to count has the value None."""

    marks: tuple[Mark, ...]

    @property
    def flawed(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.item.flawed]

    @property
    def clean(self) -> list[Mark]:
        return [mark for mark in self.marks if not mark.item.flawed]

    @property
    def recall(self) -> Rate:
        return Rate.of(mark.correct for mark in self.flawed)

    @property
    def fpr(self) -> Rate:
        """Clean controls that did not pass: a failed audit blocks one as an accusation does."""
        return Rate.of(not mark.correct for mark in self.clean)

    @property
    def evidence(self) -> Rate:
        return Rate.of(mark.evidence for mark in self.flawed if mark.item.targets)

    @property
    def fix(self) -> Rate:
        return Rate.of(mark.fix for mark in self.flawed)

    @property
    def all_three(self) -> Rate:
        return Rate.of(mark.all_three for mark in self.flawed if mark.item.targets)

    @property
    def parse_rate(self) -> Rate:
        return Rate.of(mark.answer.usable for mark in self.marks)

    @property
    def alias_only(self) -> Rate:
        return Rate.of(mark.alias_only for mark in self.flawed if mark.correct)

    @property
    def macro_recall(self) -> float:
        return fmean(part.recall.count / part.recall.total for part in self.by_class().values())

    @property
    def threads(self) -> float:
        """Needless review threads for 100 clean submissions."""
        return 100 * self.fpr.count / self.fpr.total

    @property
    def mean_confidence(self) -> float | None:
        stated = [mark.confidence for mark in self.marks if mark.confidence is not None]
        return fmean(stated) if stated else None

    def utility(self, penalty: float) -> float:
        return self.macro_recall - penalty * self.fpr.count / self.fpr.total

    def by_class(self) -> dict[Flaw, Score]:
        parts = {flaw: [m for m in self.marks if m.item.case.flaw is flaw] for flaw in Flaw}
        return {flaw: Score(tuple(marks)) for flaw, marks in parts.items() if marks}

    def by_difficulty(self) -> dict[Difficulty, Score]:
        parts = {d: [m for m in self.marks if m.item.case.difficulty is d] for d in Difficulty}
        return {level: Score(tuple(marks)) for level, marks in parts.items() if marks}

    def by_confidence(self) -> dict[tuple[float, float], Rate]:
        """Of the items accused with a confidence in (low, high], those that were clean."""
        return {
            (low, high): Rate.of(
                not mark.item.flawed
                for mark in self.marks
                if mark.confidence is not None
                and mark.confidence <= high
                and (mark.confidence > low or not low)
            )
            for low, high in pairwise(CONFIDENCE_EDGES)
        }
