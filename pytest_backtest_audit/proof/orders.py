"""Whether a resting order, and not a leak, changed the position within a bar.

Both do so when the bar moves far. But an order fills at its own price, and a leak trades at the
price from before the move. Each test reads what the bar earned when drawn another way.
"""

from __future__ import annotations

import numpy as np

from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.proof.payoffs import COSTS, ENDS, NO_COSTS, STILL, Payoff

_STRAIGHT = 0.004  # of the position. A wrong convention bends the line by twice this, or more.
_SAME_POSITION = 0.25


def straightened(payoff: Payoff, moves: Array, profits: Array) -> Payoff | None:
    """With only the conventions under which larger moves earn on the same two lines, if any.

    Over a move of 12%, simple and log returns part by as much as an order's distance.
    """
    kept = []
    for convention in payoff.conventions:
        one = payoff._replace(conventions=(convention,))
        for move, (near, far) in one.readings(payoff.profits[ENDS], profits):
            for positions, _ in one.lines():
                chords = (far - near) / (move(moves) - move(payoff.moves[ENDS]))
                bend = np.abs(chords - positions[ENDS]).max()
                kept += [convention] * bool(bend < _STRAIGHT * np.abs(positions[ENDS]).max())
    return payoff._replace(conventions=tuple(kept)) if kept else None


def only_pays_to_trade(payoff: Payoff, move: float, profit: float) -> bool:
    """What looked like a position on the slight move was the step up to a trade's cost."""
    chord = (payoff.profits[STILL] - profit) / (payoff.moves[STILL] - move)
    position = payoff.positions[STILL]
    is_alone = not payoff.is_exposed and abs(position) > 0.05 * payoff.usual_position
    return bool(is_alone and abs(chord - position) > _SAME_POSITION * abs(position))


def gets_a_better_price(payoff: Payoff) -> bool:
    """As a limit order does. Costs, or costs saved, never add to what a new position earns."""

    def is_better(positions: Array, rests: Array) -> bool:
        gains = np.minimum(rests[ENDS], rests[ENDS] - rests[STILL])
        changes = np.abs(positions[ENDS] - positions[STILL])
        is_new = changes > 0.05 * payoff.usual_position
        return bool((is_new & (gains > 2 * NO_COSTS * payoff.full_move * changes)).any())

    return all(is_better(*line) for line in payoff.lines())


def fills_on_the_way(payoff: Payoff, back: Array) -> bool:
    """The bar came back, but the position stayed as on the large move, and kept its fill price."""
    positions, moves, profits = payoff.positions, payoff.moves, payoff.profits
    changes = positions[ENDS] - positions[STILL]
    chords = (profits[ENDS] - back) / (moves[ENDS] - moves[STILL])
    sizes = np.maximum(np.abs(positions[ENDS]), np.abs(changes) / 4)
    stayed = np.abs(chords - positions[ENDS]) <= _SAME_POSITION * sizes
    extra = back - profits[STILL]
    price = np.minimum(np.abs(extra), np.abs(extra - changes * moves[STILL]))
    is_paid = price > COSTS * payoff.full_move * np.abs(changes)
    return bool((stayed & is_paid & (np.abs(changes) > 0.05 * payoff.usual_position)).any())


def fills_at_the_open(payoff: Payoff, without_wicks: Array) -> bool:
    """An order that the open jumped over fills there, and one on the other side only in a wick."""
    moves = payoff.moves[ENDS]
    before, after = np.ptp(payoff.profits[ENDS] / moves), np.ptp(without_wicks / moves)
    return bool(before > 0.05 * payoff.usual_position and after < before / 2)
