"""What a project's settings tell the analyzer."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Conventions:
    """`excluded` are imported modules that get no audit of their own."""

    cutoffs: Mapping[str, datetime.date] = field(default_factory=dict)
    order_functions: tuple[str, ...] = ()
    same_close_fills: str = "warn"
    excluded: tuple[Path, ...] = ()
