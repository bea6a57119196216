"""One cut: three runs in which a bar moves differently, and the bars after it are all different."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count, cycle

from pytest_backtest_audit.causality.steering import Course
from pytest_backtest_audit.proof.cuts import Family, families_for, held_family
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.jobs import Run
from pytest_backtest_audit.proof.payoffs import ENDS, STILL
from pytest_backtest_audit.proof.results import Result

# Shares of the full move. They are uneven, or a position that shrinks either way would hide.
_MOVES = ((1.0, 0.02, -0.45), (0.45, 0.02, -1.0))
_MOVES_FOR_TRADES = ((1.0, 0.02, -1.0),)
_NUDGES = (0.02, 0.005, -0.02)
_FUTURES = ((0.8, 1.0), (0.0, 0.5), (-0.8, 1.8))  # drift and loudness
_GOLDEN_RATIO = 0.6180339887
FURTHER, NEARER = 1.3, 0.6


class Variant(Enum):
    """Other ways to draw the moved bar, which tell a resting order from a leak."""

    FURTHER = auto()  # a larger move, and another future
    NEARER = auto()  # the slight move, made slighter; this is one run, and the others are two
    BACK = auto()  # the bar goes as far, and comes back to close where it hardly moved
    NO_WICKS = auto()  # after a gap, the bar never trades near the previous close


@dataclass(eq=False)
class Trial:
    bar: int
    courses: list[Course]
    family: Family
    runs: list[Run] = field(default_factory=list)
    nudged: list[Run] = field(default_factory=list)
    varied: dict[Variant, list[Run]] = field(default_factory=dict)

    @property
    def nudges(self) -> list[Course]:
        return [c._replace(move=c.move + n) for c, n in zip(self.courses, _NUDGES, strict=True)]

    def variants(self, has_ranges: bool) -> dict[Variant, list[Course]]:
        still, ends = self.courses[STILL], [self.courses[end] for end in ENDS]
        found = {Variant.FURTHER: [still._replace(move=end.move * FURTHER) for end in ends]}
        found[Variant.NEARER] = [still._replace(move=still.move * NEARER)]
        if has_ranges or still.at_open:
            found[Variant.BACK] = [still._replace(turns_at=end.move) for end in ends]
        if has_ranges and still.at_open:
            found[Variant.NO_WICKS] = [end._replace(no_wicks=True) for end in ends]
        return found


class Planner:
    """Trials for one result, without end. `numbers` is shared, so no two have the same futures."""

    def __init__(self, result: Result, market: Market, numbers: Iterator[int]) -> None:
        self._market, self._numbers = market, numbers
        families = families_for(result, market)
        self._families = cycle(families)
        self.entries, self.held = families[0], held_family(result, market)
        self._shares = ((0.3 + step * _GOLDEN_RATIO) % 1 for step in count())
        self._moves = _MOVES if result.timing or result.is_regular else _MOVES_FOR_TRADES
        self._grid = result.timing.grid if result.timing else None

    def next(self, like: Trial | None = None, family: Family | None = None) -> Trial:
        """With `like`, the same moves at another bar of its kind, or else of `family`."""
        if family is None:
            family = like.family if like and len(like.family.bars) > 1 else next(self._families)
        number, market = next(self._numbers), self._market
        bar = int(family.bars[int(next(self._shares) * len(family.bars))])
        several = len(market.assets) > 1 or market.sample.futures[0].lengths.size > 1
        course = family.course._replace(bar=bar, split=(number + 1) * (several and number % 4 != 1))
        if self._grid is not None:  # calm up to the result's next bar
            following = self._grid[self._grid > bar][:1]
            course = course._replace(calm_after=int(following.sum()) - bar if len(following) else 1)
        choices = _MOVES if family is self.held else self._moves
        moves = [each.move for each in like.courses] if like else choices[number % len(choices)]
        courses = [
            course._replace(
                seed=100 + 3 * number + at,
                move=move,
                drift=drift,
                loudness=loudness * course.loudness,
            )
            for at, (move, (drift, loudness)) in enumerate(zip(moves, _FUTURES, strict=True))
        ]
        return Trial(bar, courses, family)
