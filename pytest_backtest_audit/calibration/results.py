"""A scored cell of the grid, the limits that it is held to, and its JSON form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_backtest_audit.calibration.cases import Suite
from pytest_backtest_audit.calibration.flags import Request
from pytest_backtest_audit.calibration.log import Answer, Condition
from pytest_backtest_audit.calibration.record import Entry
from pytest_backtest_audit.calibration.scorer import PENALTIES, Mark, Outcome, Rate, Score, mark
from pytest_backtest_audit.config import Settings

JSON_VERSION = 1
_OVER_A_LIMIT, _NOT_MEASURED = 1, 3
NONE_APPLIES = "no run applies to these items, so the limits cannot be checked"


@dataclass(frozen=True)
class Result:
    """`marks` cover whole pairs. They are fewer than `expected` if the run did not finish."""

    condition: Condition
    suite: Suite
    marks: tuple[Mark, ...]
    expected: int

    @classmethod
    def of(cls, condition: Condition, suite: Suite, answers: Mapping[str, Answer]) -> Result:
        items = condition.select(suite)
        unfinished = {item.case for item in items if item.key not in answers}
        marks = (mark(item, answers[item.key]) for item in items if item.case not in unfinished)
        return cls(condition, suite, tuple(marks), len(items))

    @property
    def complete(self) -> bool:
        return len(self.marks) == self.expected

    @property
    def score(self) -> Score | None:
        """Of the main suite, if any of it was audited."""
        main = tuple(mark for mark in self.marks if not mark.item.case.group)
        return Score(main) if main else None

    @property
    def groups(self) -> dict[str, Score]:
        names = sorted({mark.item.case.group for mark in self.marks} - {""})
        return {n: Score(tuple(m for m in self.marks if m.item.case.group == n)) for n in names}

    @property
    def shortfall(self) -> str | None:
        """Why this is not a measurement of the auditor, if it is not."""
        if not self.complete:
            return f"only {len(self.marks)} of {self.expected} items were audited"
        if self.marks and not any(mark.answer.usable for mark in self.marks):
            return f"every audit failed, the first with: {self.marks[0].answer.errors[0]}"
        return None

    def breaches(self, request: Request, settings: Settings) -> list[str]:
        """Unless a limit is asked for, a model auditor is held to the one that governs its gate."""
        if (score := self.score) is None:
            return []
        min_recall, max_fpr = request.min_recall, request.max_fpr
        own = settings.auditors.get(self.condition.auditor)
        if max_fpr is None and own and self.condition.identity:
            max_fpr = settings.fpr_limit(own)
        recall, fpr, found = score.recall, score.fpr, []
        if min_recall is not None and recall.count / recall.total < min_recall:
            found.append(f"recall {recall} is below {min_recall:.1%}")
        if max_fpr is not None and fpr.count / fpr.total > max_fpr:
            found.append(f"false-positive rate {fpr} is above {max_fpr:.1%}")
        return found

    def entry(self) -> Entry:
        score, condition = self.score, self.condition
        assert score is not None and score.fpr.interval is not None
        low, high = score.fpr.interval
        return Entry(
            auditor=condition.auditor,
            identity=condition.identity,
            classes=condition.classes,
            items=condition.items,
            items_digest=self.suite.digest,
            flawed=score.recall.total,
            true_positives=score.recall.count,
            clean=score.fpr.total,
            false_positives=score.fpr.count,
            fpr_ci=(round(low, 4), round(high, 4)),
        )


def exit_status(over_a_limit: bool, unmeasured: bool) -> int:
    return _OVER_A_LIMIT if over_a_limit else _NOT_MEASURED if unmeasured else 0


def labels(conditions: Sequence[Condition]) -> list[str]:
    """A short name for each: its auditor, and the axes on which that auditor's runs differ."""
    places = [condition.axes for condition in conditions]
    names = []
    for place in places:
        siblings = [other for other in places if other["auditor"] == place["auditor"]]
        differing = [
            f"strength {value}" if axis == "strength" else str(value)
            for axis, value in place.items()
            if any(other[axis] != value for other in siblings)
        ]
        names.append(" ".join([place["auditor"], *differing]))
    # A log may hold runs that differ only in their settings.
    return [
        f"{name} #{names[:position].count(name) + 1}" if names.count(name) > 1 else name
        for position, name in enumerate(names)
    ]


def labelled(results: Sequence[Result]) -> dict[str, Result]:
    return dict(zip(labels([result.condition for result in results]), results, strict=True))


def to_json(results: Sequence[Result]) -> dict[str, Any]:
    return {"version": JSON_VERSION, "runs": [_run(result) for result in results]}


def _run(result: Result) -> dict[str, Any]:
    condition, score = result.condition, result.score
    unscored = {"flawed": 0, "clean": 0} | dict.fromkeys(
        ("recall", "fpr", "fpr_ci", "evidence", "fix", "all_three")
    )
    return {
        **condition.axes,
        "model": condition.identity.get("model"),
        "applicable": condition.applicable,
        "complete": result.complete,
        "items_digest": result.suite.digest,
        **(_figures(score) if score else unscored),
        "groups": {name: _figures(group) for name, group in result.groups.items()},
    }


def _figures(score: Score) -> dict[str, Any]:
    flawed, clean = (Counter(m.outcome for m in side) for side in (score.flawed, score.clean))
    return {
        **_detection(score),
        "macro_recall": score.macro_recall,
        "threads_per_100": score.threads,
        **rates(evidence=score.evidence, fix=score.fix, all_three=score.all_three),
        **rates(parse_rate=score.parse_rate, alias_only=score.alias_only),
        "utility": {str(penalty): score.utility(penalty) for penalty in PENALTIES},
        "mean_confidence": score.mean_confidence,
        "failed_audits": {"flawed": flawed[Outcome.FAILED], "clean": clean[Outcome.FAILED]},
        "by_class": {flaw: _detection(part) for flaw, part in score.by_class().items()},
        "by_difficulty": {level: _detection(part) for level, part in score.by_difficulty().items()},
        "by_confidence": [
            {"above": low, "up_to": high, "accused": rate.total, "false_positives": rate.count}
            | rates(share=rate)
            for (low, high), rate in score.by_confidence().items()
        ],
        "wrong": [
            {"case": m.item.case.name, "side": m.item.side, "outcome": m.outcome, "said": m.said}
            for m in score.marks
            if not m.correct
        ],
    }


def _detection(score: Score) -> dict[str, Any]:
    return {
        "flawed": score.recall.total,
        "clean": score.fpr.total,
        "true_positives": score.recall.count,
        "false_positives": score.fpr.count,
        **rates(recall=score.recall, fpr=score.fpr),
    }


def rates(**named: Rate) -> dict[str, Any]:
    return {
        key: figure
        for name, rate in named.items()
        for key, figure in ((name, rate.value), (f"{name}_ci", rate.interval))
    }
