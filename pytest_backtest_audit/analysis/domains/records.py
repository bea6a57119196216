"""Bases for what the analyzer makes, copies and hashes for nearly every expression."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, Self

import msgspec


class Label(Enum):
    """An enumeration that is hashed without a Python call."""

    __hash__ = object.__hash__


class Record(msgspec.Struct, frozen=True):
    """Like a named tuple, but made and copied without a Python call."""

    if TYPE_CHECKING:

        def _replace(self, **changes: object) -> Self: ...

    else:
        _replace = msgspec.Struct.__replace__
