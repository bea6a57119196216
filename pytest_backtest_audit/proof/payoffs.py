"""What a bar earned when it was moved up, hardly at all, and down.

A position that was fixed before the bar earns in proportion to the move. Options and stops do not,
but they pay for their choice: with a premium, or with the distance to the strike or the stop. Only
a position that knows the move gets to choose for nothing, from the previous price.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import product
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import Array

UP, STILL, DOWN = range(3)
ENDS = [UP, DOWN]
# As shares of the full move, for each unit of position that changes.
COSTS, NO_COSTS = 0.03, 0.0025
_ALIKE = 0.08
LARGEST_POSITION = 100  # times the usual. Beyond it, a nudge swapped one trade for another.
_UNLIKE = 0.45  # a tax or a fee on gains changes the position by less than this

Curve = Callable[[Array], Array]
_MOVES: tuple[Curve, ...] = (
    np.positive,
    np.log1p,
    lambda moves: np.sign(moves) * np.log1p(np.abs(moves)),
    lambda moves: -np.sign(moves) * np.log1p(-np.abs(moves)),
)
_PROFITS: tuple[Curve, ...] = (np.positive, np.expm1, np.log1p)


class Form(Enum):
    LINEAR = auto()
    FREE = auto()  # the position changed with the move, at no price
    PAID = auto()
    CURVED = auto()  # an option's value, or a position sized by the move: it takes a trace to tell


class Payoff(NamedTuple):
    """`nudged` are the profits for slightly larger moves, which show the position in each run."""

    moves: Array
    profits: Array
    usual_position: float
    full_move: float
    deviation: float  # of the return over the period that a profit covers
    nudges: Array | None = None
    nudged: Array | None = None
    conventions: tuple[tuple[Curve, Curve], ...] = tuple(product(_PROFITS, _MOVES))

    def readings(self, *profits: Array) -> Iterator[tuple[Curve, list[Array]]]:
        """Under each convention: simple or log profits, and simple or log moves."""
        for profit, move in self.conventions:
            with np.errstate(all="ignore"):
                read = [profit(each) for each in profits]
            is_possible = self.usual_position < 20 or profit is np.positive  # it may be money
            if is_possible and np.isfinite(np.concatenate(read)).all():
                yield move, read

    @property
    def is_exposed(self) -> bool:
        return bool(np.ptp(self.profits) > 0.05 * self.usual_position * self.full_move)

    @property
    def is_held(self) -> bool:
        """In a list of trades, profits may differ only because they are those of other trades."""
        if self.nudged is None:
            return self.is_exposed
        sizes = np.abs(self.positions) / (self.usual_position or np.inf)
        return bool(((sizes > 0.05) & (sizes < LARGEST_POSITION)).any())

    @property
    def loses(self) -> bool:
        """More than costs. A stop does, on its way out; a position that knows its bar need not."""
        return bool(self.profits[ENDS].min() < -2 * COSTS * self.full_move * self.usual_position)

    @property
    def looks_linear(self) -> bool:
        small, middle = self.usual_position * self.moves[STILL], self.profits[STILL]
        if not self.is_exposed:  # unless it is in the market only when nothing much happens
            return bool(np.abs(middle - self.profits[ENDS]).min() <= 0.1 * abs(small))
        for move, (profits,) in self.readings(self.profits):
            moves = move(self.moves)
            up, down = (profits[ENDS] - profits[STILL]) / (moves[ENDS] - moves[STILL])
            if abs(up - down) <= _ALIKE * max(abs(up), abs(down), self.usual_position / 3):
                return True
        return False

    def lines(self) -> Iterator[tuple[Array, Array]]:
        """The position in each run, and what is left of its profit once the move is paid out."""
        assert self.nudges is not None and self.nudged is not None
        for move, (profits, nudged) in self.readings(self.profits, self.nudged):
            positions = (nudged - profits) / (move(self.nudges) - move(self.moves))
            yield positions, profits - positions * move(self.moves)

    @property
    def positions(self) -> Array:
        return next(self.lines())[0]

    def form(self) -> Form:
        if self.nudged is None:
            return Form.LINEAR
        forms = {self._form(positions, rests) for positions, rests in self.lines()}
        return next(form for form in Form if form in forms)

    def _form(self, positions: Array, rests: Array) -> Form:
        # The run that hardly moves says little, unless both of the others are out of the market.
        runs = [UP, STILL, DOWN] if not self.is_exposed else ENDS
        change, largest = float(np.ptp(positions[runs])), float(np.abs(positions[runs]).max())
        rest, still = np.abs(rests[runs]), abs(self.profits[STILL])
        costs = COSTS * self.full_move
        if change <= _ALIKE * max(largest, self.usual_position / 3):
            is_costs = np.ptp(rests[ENDS]) <= 2 * costs * max(largest, self.usual_position)
            if is_costs or largest < 1e-3 * self.usual_position:
                return Form.LINEAR if is_costs else Form.PAID
        is_near = max(rest.max(), still - largest * abs(self.moves[STILL])) <= costs * change
        if is_near and change >= max(_UNLIKE * largest, 0.1 * self.usual_position):
            # Some run keeps the old position and pays nothing. A premium is paid in every run.
            # Only a run with little or nothing at stake shows that, whatever the convention.
            is_plain = np.abs(positions * self.moves) <= largest * self.moves[STILL] * 1.5
            least = np.abs(rests[is_plain]).min(initial=np.inf)
            pays_nothing = least <= NO_COSTS * self.full_move * change
            highest = max(rest.max(), min(least, still + largest * self.moves[STILL]))
            is_free = pays_nothing or highest <= 0.1 * self.deviation * change
            return Form.FREE if is_free else Form.PAID
        is_stopped = (np.abs(positions[ENDS]) < 1e-4 * largest) & (
            np.abs(rests[ENDS]) > costs * largest
        )
        size = np.abs(self.profits[ENDS] / self.moves[ENDS]).max()
        has_kink = rest.max() <= NO_COSTS * self.full_move * largest
        if is_stopped.any() or has_kink or still > (costs + abs(self.moves[STILL])) * 2 * size:
            return Form.PAID
        return Form.CURVED

    def took_position(self, taker: int, giver: int, profit: float) -> bool:
        """Whether `profit` is what the position of run `giver` earns on the move of run `taker`."""
        for move, (profits, found) in self.readings(self.profits, np.full(3, profit)):
            moves = move(self.moves)
            expected = profits[giver] / moves[giver] * moves[taker]
            gap = abs(expected - profits[taker])
            is_clear = gap > _ALIKE * max(abs(expected), abs(profits[taker]))
            if is_clear and abs(found[0] - expected) <= 0.2 * gap:
                return True
        return False
