"""The figures as tables of text, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pytest_backtest_audit.calibration.results import Result, labelled
from pytest_backtest_audit.calibration.scorer import PENALTIES, Outcome, Rate, Score

NOTHING = "-"
Part = TypeVar("Part", bound=str)


@dataclass(frozen=True)
class Table:
    """The first `text_columns` hold words and the rest figures."""

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1


def scores(results: Sequence[Result]) -> dict[str, Score]:
    """The main suite's score for each run that has one, by its label."""
    return {label: score for label, result in labelled(results).items() if (score := result.score)}


def tables(results: Sequence[Result]) -> Iterator[Table]:
    yield _runs(results)
    if scored := scores(results):
        groups = {
            f"{label} [{name}]": score
            for label, result in labelled(results).items()
            for name, score in result.groups.items()
        }
        yield _detection(scored | groups)
        yield _quality(scored)
        yield _utility(scored)
        yield _breakdown("By class", scored, Score.by_class)
        yield _breakdown("By difficulty", scored, Score.by_difficulty)
        yield _confidence(scored)


def _runs(results: Sequence[Result]) -> Table:
    places = {
        label: {
            "model": r.condition.identity.get("model"),
            **r.condition.axes,
            "items": _coverage(r),
        }
        for label, r in labelled(results).items()
    }
    columns = [
        column
        for column in ("model", "prompt", "surface", "persona", "strength", "items")
        if any(place[column] is not None for place in places.values())
    ]
    rows = [
        [label, *(NOTHING if place[column] is None else str(place[column]) for column in columns)]
        for label, place in places.items()
    ]
    return Table("Runs", "", ["Run", *map(str.title, columns)], rows, 1 + len(columns))


def _coverage(result: Result) -> str:
    if not result.condition.applicable:
        return "not applicable"
    pairs = result.score.recall.total if result.score else 0
    sampled = ", a sample" if result.condition.sample else ""
    return f"{pairs} pairs{sampled}{'' if result.complete else ', unfinished'}"


def _detection(scored: Mapping[str, Score]) -> Table:
    return Table(
        "Detection",
        "Rates are percentages with 95% Wilson intervals. A failed audit counts as FN or FP. "
        "Threads are needless reviews for 100 clean submissions.",
        ["Run", "TP/FN", "FP/TN", "Recall", "FPR", "Threads", "Failed"],
        [
            [
                label,
                *(f"{rate.count}/{rate.total - rate.count}" for rate in (score.recall, score.fpr)),
                *map(percent, (score.recall, score.fpr)),
                f"{score.threads:.1f}",
                str(sum(mark.outcome is Outcome.FAILED for mark in score.marks)),
            ]
            for label, score in scored.items()
        ],
    )


def _quality(scored: Mapping[str, Score]) -> Table:
    return Table(
        "Evidence and fixes",
        "Shares of the flawed items. All three: one finding has the class, the lines and the fix. "
        "Parsed is a share of all audits.",
        ["Run", "Evidence", "Fix", "All three", "Parsed"],
        [
            [label, *map(percent, (score.evidence, score.fix, score.all_three, score.parse_rate))]
            for label, score in scored.items()
        ],
    )


def _utility(scored: Mapping[str, Score]) -> Table:
    return Table(
        "Utility",
        "U(w) is macro recall less w times FPR. Confidence is the mean over accused items. "
        "Alias only: detections that named the class by a synonym.",
        ["Run", "Macro recall", *(f"U({w})" for w in PENALTIES), "Confidence", "Alias only"],
        [
            [
                label,
                f"{100 * score.macro_recall:.1f}",
                *(f"{score.utility(penalty):z.2f}" for penalty in PENALTIES),
                NOTHING if score.mean_confidence is None else f"{score.mean_confidence:.3f}",
                percent(score.alias_only),
            ]
            for label, score in scored.items()
        ],
    )


def _breakdown(
    title: str, scored: Mapping[str, Score], split: Callable[[Score], Mapping[Part, Score]]
) -> Table:
    columns = [split(score) for score in scored.values()]
    names = dict.fromkeys(name for column in columns for name in column)
    return Table(
        title,
        "Flaws found, and in brackets the false positives on their clean twins.",
        ["", *scored],
        [[name, *(_found(column.get(name)) for column in columns)] for name in names],
    )


def _found(part: Score | None) -> str:
    return f"{part.recall.count}/{part.recall.total} ({part.fpr.count})" if part else NOTHING


def _confidence(scored: Mapping[str, Score]) -> Table:
    bins = {label: score.by_confidence() for label, score in scored.items()}
    return Table(
        "False positives by confidence",
        "Of the items accused at each stated confidence, those that were clean.",
        ["Run", *(f"{low:g}-{high:g}" for low, high in next(iter(bins.values())))],
        [
            [label, *(str(rate) if rate.total else NOTHING for rate in rates.values())]
            for label, rates in bins.items()
        ],
    )


def percent(rate: Rate) -> str:
    if rate.interval is None:
        return NOTHING
    low, high = rate.interval
    return f"{100 * rate.count / rate.total:.1f} ({100 * low:.1f}-{100 * high:.1f})"
