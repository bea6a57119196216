"""Safeguards that a change switches off in a settings file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pytest_backtest_audit.findings import Evidence
from pytest_backtest_audit.gate.safeguards.amounts import named
from pytest_backtest_audit.gate.safeguards.kinds import ORDERED_SPLIT, WINDOW, Safeguard
from pytest_backtest_audit.sources import Source
from pytest_backtest_audit.sources.settings_formats import Entry, SettingsFile

_UNSAFE_WHEN_ON = {"shuffle": ORDERED_SPLIT, "center": WINDOW, "centered": WINDOW}
_SWITCHES = {"true": 1, "yes": 1, "on": 1, "false": 0, "no": 0, "off": 0}


class SwitchedOff(NamedTuple):
    safeguard: Safeguard
    key: str
    span: Evidence


def switched_off(old: Source, new: Source) -> Iterator[SwitchedOff]:
    """Raises `NotAuditedError` if either is malformed."""
    before, file = dict(_scalars(SettingsFile(old).root)), SettingsFile(new)
    for keys, entry in _scalars(file.root):
        if not keys or keys not in before:
            continue
        key, was, now = keys[-1], _number(before[keys]), _number(entry)
        if was is None or now is None:
            continue
        if was > 0 >= now:
            # `costs: {bps: 0}` names its safeguard in the section.
            safeguard = named(key) or (named("_".join(keys[-2:])) if len(key) < 8 else None)
        else:
            safeguard = _UNSAFE_WHEN_ON.get(key.lower()) if now > 0 == was else None
        if safeguard:
            label = f"changed: this was `{before[keys].value}`"
            yield SwitchedOff(safeguard, key, file.locate(entry, label))


def _scalars(entry: Entry, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Entry]]:
    if not isinstance(entry.value, dict | list):
        yield keys, entry
        return
    inner = entry.value.items() if isinstance(entry.value, dict) else enumerate(entry.value)
    for key, each in inner:
        yield from _scalars(each, (*keys, str(key)))


def _number(entry: Entry) -> float | None:
    text = str(entry.value).lower()
    try:
        return float(_SWITCHES.get(text, text))
    except ValueError:
        return None
