"""Cheaper forms of two standard operations that the analyzer does for nearly every expression."""

from __future__ import annotations

from enum import Enum
from typing import Any


class Label(Enum):
    """An enumeration that is hashed without a Python call."""

    __hash__ = object.__hash__


def replace_by_index(*named_tuples: Any) -> None:
    """Give each a `_replace` that visits only the changed fields, where the standard visits all."""
    for cls in named_tuples:
        cls._replace = _replacer(cls, {name: place for place, name in enumerate(cls._fields)})


def _replacer(cls: Any, places: dict[str, int]) -> Any:
    new = tuple.__new__

    def replace(record: tuple[object, ...], /, **changes: object) -> object:
        values = [*record]
        for name in changes:
            values[places[name]] = changes[name]
        return new(cls, values)

    return replace
