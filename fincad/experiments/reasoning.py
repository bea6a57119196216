"""What a fixed strength costs on questions that have nothing to do with the future."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scipy import stats

from fincad.experiments.benchmarks import Problem

if TYPE_CHECKING:
    from fincad import FinCAD

_PROBLEMS_AT_ONCE = 32


@dataclass(frozen=True)
class Answer:
    reply: str
    correct: bool
    truncated: bool


@dataclass(frozen=True)
class Comparison:
    """Accuracies as fractions."""

    problems: int
    baseline: float
    fincad: float
    change: float
    interval: tuple[float, float]
    """95%, for the change."""
    gained: int
    lost: int
    p_value: float
    """McNemar's exact test, two-sided."""


def answer(
    cad: "FinCAD",
    problems: Sequence[Problem],
    strength: float,
    max_new_tokens: int,
    progress: Callable[[int, int], None],
) -> list[tuple[Answer, Answer]]:
    """Each problem's greedy answer without FinCAD and with it, from one decoding loop."""
    answers: list[Answer] = []
    progress(0, len(problems))
    for start in range(0, len(problems), _PROBLEMS_AT_ONCE):
        twice = [problem for problem in problems[start : start + _PROBLEMS_AT_ONCE] for _ in "01"]
        generations = cad.generate(
            [f"{problem.question}\n\n{problem.task}" for problem in twice],
            prior=[f"{cad.instruction}\n\n{problem.task}" for problem in twice],
            strength=[0.0, strength] * (len(twice) // 2),
            max_new_tokens=max_new_tokens,
        )
        answers += [
            Answer(generation.text, problem.is_correct(generation.text), generation.truncated)
            for problem, generation in zip(twice, generations, strict=True)
        ]
        progress(len(answers) // 2, len(problems))
    return list(zip(answers[::2], answers[1::2], strict=True))


def compare(pairs: Sequence[tuple[bool, bool]]) -> Comparison:
    """From whether each problem was solved without FinCAD, and with it."""
    count = len(pairs)
    gained, lost = pairs.count((False, True)), pairs.count((True, False))
    # Bonett and Price's interval, which keeps a width when no answer changed.
    gain, loss = (gained + 1) / (count + 2), (lost + 1) / (count + 2)
    margin = stats.norm.ppf(0.975) * math.sqrt((gain + loss - (gain - loss) ** 2) / (count + 2))
    return Comparison(
        problems=count,
        baseline=sum(without for without, _ in pairs) / count,
        fincad=sum(with_fincad for _, with_fincad in pairs) / count,
        change=(gained - lost) / count,
        interval=(max(-1.0, float(gain - loss - margin)), min(1.0, float(gain - loss + margin))),
        gained=gained,
        lost=lost,
        p_value=float(stats.binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0,
    )
