"""Typed reading of TOML tables, with errors that say how to put a setting right."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar, overload

from pytest_backtest_audit.findings import UsageError

T = TypeVar("T")

_KINDS: dict[type, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list of strings",
    dict: "a table",
}


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """A message that suggests the nearest known name, or else lists them all."""
    from difflib import get_close_matches

    names = sorted(map(str, known))
    nearest = get_close_matches(name.lower(), names, n=1)
    hint = f"did you mean `{nearest[0]}`?" if nearest else f"choose from {', '.join(names)}"
    return f"unknown {what} `{name}`; {hint}"


class Table:
    """Read each setting that you know, then call `finish` to refuse the rest."""

    def __init__(self, values: Mapping[str, Any], where: str, known: Iterable[str] = ()) -> None:
        self.values = values
        self.where = where
        self._known = set(known)

    def error(self, message: str) -> UsageError:
        return UsageError(f"[{self.where}]: {message}")

    @overload
    def get(self, key: str, kind: type[T]) -> T | None: ...
    @overload
    def get(self, key: str, kind: type[T], default: T) -> T: ...
    def get(self, key: str, kind: type[Any], default: Any = None) -> Any:
        self._known.add(key)
        if key not in self.values:
            return default
        value = self.values[key]
        if kind is float and type(value) is int:
            return float(value)
        if type(value) is not kind:
            raise self.error(f"`{key}` must be {_KINDS[kind]}, not {value!r}")
        return value

    def strings(self, key: str) -> tuple[str, ...]:
        values = self.get(key, list, [])
        if not all(isinstance(value, str) for value in values):
            raise self.error(f"`{key}` must be {_KINDS[list]}, not {values!r}")
        return tuple(values)

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        value = self.get(key, str, default)
        if value not in choices:
            raise self.error(unknown(f"value for `{key}`,", value, choices))
        return value

    def table(self, key: str) -> Table:
        return Table(self.get(key, dict, {}), f"{self.where}.{key}")

    def finish(self) -> None:
        for key in self.values:
            if key not in self._known:
                raise self.error(unknown("setting", key, self._known))
