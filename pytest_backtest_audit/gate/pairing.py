"""Pair what was recorded with what is found today, each with at most one of the other."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pytest_backtest_audit.findings import Severity
from pytest_backtest_audit.gate.baseline_file import Entry, Site
from pytest_backtest_audit.gate.fingerprints import essence, head

T = TypeVar("T")
Likeness = Callable[[T, T], bool]

_NUMBER = re.compile(r"(?<![\w.])\d[\d._]*(?:e-?\d+)?")
_TARGET = re.compile(r"^(?:return |[^=(]+? [-+*/]?= )")
_SHORTEST_EXPRESSION = 8


def pair(old: Sequence[T], new: Sequence[T], likenesses: Iterable[Likeness[T]]) -> dict[int, int]:
    """Indices of `new` to indices of `old`.

    `likenesses` run from the surest to the loosest, so that of two alike the added one is left.
    """
    paired: dict[int, int] = {}
    free = dict(enumerate(old))
    for alike in likenesses:
        for index, each in enumerate(new):
            if index not in paired:
                found = next((i for i, other in free.items() if alike(other, each)), None)
                if found is not None:
                    paired[index] = found
                    del free[found]
    return paired


def pair_entries(
    old: Sequence[Entry], new: Sequence[Entry], *, any_origin: bool = False
) -> dict[int, int]:
    likenesses = [*_SAME_ORIGIN, _share_a_trade] if any_origin else _SAME_ORIGIN
    return pair(old, new, map(_if_it_excuses, likenesses))


def pair_trades(old: Sequence[Site], new: Sequence[Site]) -> dict[int, int]:
    return pair(old, new, _SAME_TRADE)


def _if_it_excuses(alike: Likeness[Entry]) -> Likeness[Entry]:
    """A warning that has grown into an error is new, and so is a lead that has become a flaw."""
    return lambda old, new: (
        old.flaw is new.flaw
        and old.severity in (new.severity, Severity.ERROR)
        and (new.lead or not old.lead)
        and alike(old, new)
    )


def _same_place(old: Entry, new: Entry) -> bool:
    same = (old.file, old.origin.scope, old.rule) == (new.file, new.origin.scope, new.rule)
    return same and old.origin.essence == new.origin.essence


def _share_a_trade(old: Entry, new: Entry) -> bool:
    return old.trades == new.trades or bool(pair_trades(old.trades or (), new.trades or ()))


def _value(code: str) -> str:
    return _NUMBER.sub("0", essence(_TARGET.sub("", code)))


def _one_holds_the_other(old: str, new: str) -> bool:
    shorter, longer = sorted((_value(old), _value(new)), key=len)
    return len(shorter) >= _SHORTEST_EXPRESSION and shorter in longer


def _same_code(old: Site, new: Site) -> bool:
    return essence(old.code) == essence(new.code)


def _same_head(old: Site, new: Site) -> bool:
    return (old.scope, head(old.code)) == (new.scope, head(new.code))


def _same_setting(old: Site, new: Site) -> bool:
    return (essence(old.when), essence(old.call)) == (essence(new.when), essence(new.call))


_SAME_ORIGIN: list[Likeness[Entry]] = [
    lambda old, new: _same_place(old, new) and _share_a_trade(old, new),
    _same_place,
    lambda old, new: old.origin.essence == new.origin.essence,
    # A model may cite a few lines more or fewer the next time.
    lambda old, new: not set(old.origin.essence).isdisjoint(new.origin.essence),
]
_SAME_TRADE: list[Likeness[Site]] = [
    lambda old, new: _same_code(old, new) and _same_setting(old, new) and old.scope == new.scope,
    lambda old, new: _same_code(old, new) and _same_setting(old, new),
    lambda old, new: _same_head(old, new) and _one_holds_the_other(old.call, new.call),
    _same_code,
    # Its cost or size is edited.
    _same_head,
    # Its result is renamed, or a cost moves to or from a line of its own.
    lambda old, new: _one_holds_the_other(old.code, new.code),
]
