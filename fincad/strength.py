"""From the probe's confidence to a strength: Eqs. 7 to 13."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

CALIBRATION_DATES = tuple(
    datetime.date.fromisoformat(date)
    for date in (
        *("2006-03-31", "2007-06-30", "2008-09-30", "2009-03-31", "2010-06-30", "2011-09-30"),
        *("2012-03-31", "2013-06-30", "2014-03-31", "2014-09-30", "2015-03-31", "2015-09-30"),
    )
)
DEFAULT_CAP = 4.0
PROFILED_ALPHA_MAX = 4.0


def binary_entropy(p: float) -> float:
    """In bits: 0 is certainty and 1 is a coin toss."""
    return min(1.0, sum(-q * math.log2(q) for q in (p, 1 - p) if q > 0))


@dataclass(frozen=True)
class EntityStatistics:
    mean: float
    sigma: float

    @classmethod
    def of(cls, entropies: Sequence[float]) -> "EntityStatistics":
        return cls(fmean(entropies), pstdev(entropies))


@dataclass(frozen=True)
class StrengthRule:
    """The defaults serve a model that has no profile."""

    sigma_ref: float = 0.08
    delta_range: float = 0.10
    alpha_max: float = 3.0
    alpha_min: float = 0.0
    alpha_cap: float = DEFAULT_CAP

    def __call__(self, entropy: float, entity: EntityStatistics) -> float:
        date_variance = min(1.0, entity.sigma / self.sigma_ref)
        excess_confidence = max(0.0, (entity.mean - entropy) / self.delta_range)
        strength = self.alpha_max * date_variance * excess_confidence
        return max(self.alpha_min, min(strength, self.alpha_cap))
