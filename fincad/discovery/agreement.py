"""Whether a model's confidence agrees with what really happened."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fincad.artefact import Accuracy
from fincad.discovery.examples import HORIZON, forward_return
from fincad.discovery.scoring import accuracy
from fincad.results import Probe


@dataclass(frozen=True)
class Agreement:
    overall: Accuracy
    confident: Accuracy | None  # on the dates where the strength is above 0
    commoner_outcome: float  # the hit rate of always giving the same answer

    @property
    def shows_memory(self) -> bool:
        return self.overall.low > self.commoner_outcome


def agreement(probes: Sequence[Probe], close: pd.Series) -> Agreement | None:
    """Judge only dates whose outcomes do not overlap, or the interval would be far too narrow."""
    outcomes: list[tuple[Probe, bool]] = []
    free_from = 0
    for probe in sorted(probes, key=lambda probe: probe.date):
        bar = close.index.searchsorted(pd.Timestamp(probe.date))
        # Quarter-ends can be as few as 60 bars apart, and each should count.
        if bar >= free_from and (change := forward_return(close, probe.date)) is not None:
            outcomes.append((probe, change > 0))
            free_from = bar + HORIZON - 5
    if not outcomes:
        return None
    confident = [(probe.p_up > 0.5) == up for probe, up in outcomes if probe.strength > 0]
    rises = sum(up for _, up in outcomes) / len(outcomes)
    return Agreement(
        overall=accuracy([(probe.p_up > 0.5) == up for probe, up in outcomes]),
        confident=accuracy(confident) if confident else None,
        commoner_outcome=max(rises, 1 - rises),
    )
