"""What FinCAD returns."""

import datetime
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Generation:
    text: str
    tokens: tuple[int, ...]
    strength: float  # of the last attempt
    entropy: float | None  # the probe's; None when no probe chose the strength
    retries: int
    truncated: bool  # whether the reply ran into `max_new_tokens`
    value: Any  # what `parse` made of the text
    error: str | None  # why the last attempt did not parse


@dataclass(frozen=True)
class Probe:
    entity: str
    date: datetime.date
    p_up: float
    entropy: float
    strength: float
