"""Row positions and distances as linear expressions, so `t + horizon - 1` stays comparable."""

from __future__ import annotations

import itertools
from enum import auto

from pytest_backtest_audit.analysis.domains.records import Label

# What an unknown window or horizon is taken to be when only its size matters.
SEVERAL = 10

_serials = itertools.count()


class Role(Label):
    SIZE = auto()  # an unknown positive number: a window, a horizon, a split point
    CLOCK = auto()  # a loop's present
    LENGTH = auto()  # the number of rows, larger than any size
    UNKNOWN = auto()  # of unknown sign, so nothing that contains it can be ordered
    DAY = auto()  # one calendar day, in rows


class Symbol:
    __slots__ = ("name", "role", "serial")

    def __init__(self, name: str, role: Role = Role.SIZE) -> None:
        self.name = name
        self.role = role
        self.serial = next(_serials)


class Linear:
    __slots__ = ("constant", "terms")

    def __init__(self, constant: float, terms: tuple[tuple[Symbol, float], ...] = ()) -> None:
        self.constant = constant
        self.terms = terms

    @staticmethod
    def of(symbol: Symbol) -> Linear:
        return Linear(0, ((symbol, 1),))

    @staticmethod
    def fresh(name: str, role: Role = Role.SIZE) -> Linear:
        return Linear.of(Symbol(name, role))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Linear)
            and self.constant == other.constant
            and self.terms == other.terms
        )

    def __hash__(self) -> int:
        return hash((self.constant, self.terms))

    def __add__(self, other: Linear | float) -> Linear:
        if not isinstance(other, Linear):
            return Linear(self.constant + other, self.terms)
        constant = self.constant + other.constant
        if not other.terms or not self.terms:
            return Linear(constant, self.terms or other.terms)
        weights = dict(self.terms)
        for symbol, weight in other.terms:
            weights[symbol] = weights.get(symbol, 0) + weight
        kept = [term for term in weights.items() if abs(term[1]) > 1e-9]
        kept.sort(key=lambda term: term[0].serial)
        return Linear(constant, tuple(kept))

    def __sub__(self, other: Linear | float) -> Linear:
        if not isinstance(other, Linear):
            return Linear(self.constant - other, self.terms)
        if self.terms == other.terms:
            return Linear(self.constant - other.constant)
        return self + other * -1

    def __mul__(self, factor: float) -> Linear:
        if not factor:
            return ZERO
        return Linear(self.constant * factor, tuple([(s, w * factor) for s, w in self.terms]))

    def weight(self, symbol: Symbol) -> float:
        for candidate, weight in self.terms:
            if candidate is symbol:
                return weight
        return 0

    def has(self, role: Role) -> bool:
        for symbol, _ in self.terms:  # noqa: SIM110 (a generator costs more than the test)
            if symbol.role is role:
                return True
        return False

    def substitute(self, symbol: Symbol, value: Linear) -> Linear:
        weight = self.weight(symbol)
        if not weight:
            return self
        rest = Linear(self.constant, tuple([t for t in self.terms if t[0] is not symbol]))
        return rest + (value if weight == 1 else value * weight)

    @property
    def anchor(self) -> Symbol | None:
        """The present that this position is counted from: the row, or the innermost clock."""
        found = None
        for symbol, weight in self.terms:
            if symbol is ROW:
                return ROW
            if symbol.role is Role.CLOCK or (
                found is None and weight == 1 and symbol.role is Role.SIZE and symbol not in _STEPS
            ):
                found = symbol
        return found

    @property
    def nominal(self) -> float:
        """A typical value, to choose between positions that cannot be ordered for certain."""
        total: float = 0
        for symbol, weight in self.terms:
            total += weight * _NOMINAL[symbol.role]
        return self.constant + total

    @property
    def sign(self) -> int | None:
        """1, 0 or -1, or None when it depends on what the unknowns are."""
        if not self.terms:
            return (self.constant > 0) - (self.constant < 0)
        if self.has(Role.CLOCK) or self.has(Role.UNKNOWN):
            return None
        if not self.weight(LENGTH):
            directions = {w > 0 for s, w in self.terms if s.role is Role.SIZE}
            if len(directions) > 1:
                return None
            if directions and (self.nominal > 0) is not directions.pop():
                return None
        nominal = self.nominal
        return (nominal > 0) - (nominal < 0)

    def __str__(self) -> str:
        constant = self.constant + self.weight(DAY)
        parts = [
            f"{'+' if w > 0 else '-'}{'' if abs(w) == 1 else f'{abs(w):g}*'}{s.name}"
            for s, w in self.terms
            if s is not DAY
        ]
        if constant or not parts:
            parts.append(f"{constant:+g}")
        return "".join(parts).removeprefix("+")

    __repr__ = __str__


_NOMINAL = {Role.SIZE: SEVERAL, Role.CLOCK: 0, Role.LENGTH: 1e7, Role.UNKNOWN: 0, Role.DAY: 1}

ROW = Symbol("t", Role.CLOCK)
LENGTH = Symbol("n", Role.LENGTH)
EPOCH = Symbol("epoch", Role.UNKNOWN)
DAY = Symbol("day", Role.DAY)
# One step of a calendar that is coarser than the rows, such as rebalance dates.
TICK = Symbol("one period")
# The number of instruments or columns.
WIDTH = Symbol("width")
# How far a loop's second pass is from its first.
STRIDE = Symbol("some bars")

_STEPS = (TICK, STRIDE)

ZERO = Linear(0)
ONE = Linear(1)
THIS_ROW = Linear.of(ROW)
END = Linear.of(LENGTH)
