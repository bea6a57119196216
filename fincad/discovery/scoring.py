"""How often a model's recall is right."""

from collections.abc import Sequence

from scipy.stats import binomtest

from fincad.api import FinCAD
from fincad.artefact import Accuracy
from fincad.discovery.examples import Example


def accuracy(hits: Sequence[bool]) -> Accuracy:
    interval = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return Accuracy(correct=sum(hits), total=len(hits), low=interval.low, high=interval.high)


def hits(cad: FinCAD, instruction: str, examples: Sequence[Example]) -> list[bool]:
    """Eq. 4, for all the examples in one batch."""
    recalled = cad.prober.recalls_up(instruction, [(e.entity, e.date) for e in examples])
    return [up == example.up for up, example in zip(recalled, examples, strict=True)]
