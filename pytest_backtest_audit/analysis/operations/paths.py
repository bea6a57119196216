"""Paths. An open file and the text that is read from it stand for their path too."""

from __future__ import annotations

from collections.abc import Iterable

from pytest_backtest_audit.analysis.values import HOLE, PATH, Const, Data, Value, text_of


def held(value: Value | None) -> Const | None:
    path = value.members.get(PATH) if isinstance(value, Data) else None
    return path if isinstance(path, Const) else None


def spelling(value: Value | None) -> Const:
    """Of an unknown path there is only the name that it goes by."""
    if isinstance(value, Const) and text_of(value):
        return value
    raw = value.facts.raw if isinstance(value, Data) else None
    name = (isinstance(value, Data) and value.name) or (raw.symbol.name if raw else "")
    return held(value) or Const(f"{HOLE}{name}{HOLE}")


def at(result: Data, text: str, *sources: Const) -> Data:
    fallback = any(source.fallback for source in sources)
    result.members = {PATH: Const(text, fallback=fallback)}
    return result


def joined(result: Data, parts: Iterable[Value]) -> Data:
    spelt = list(map(spelling, parts))
    text = ""
    for part in spelt:
        text = part.value if not text or part.value.startswith("/") else f"{text}/{part.value}"
    return at(result, text or ".", *spelt)
