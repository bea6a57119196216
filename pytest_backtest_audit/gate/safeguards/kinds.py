"""The kinds of safeguard, and what their detectors report."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from pytest_backtest_audit.findings import Flaw

Constants = Mapping[str, object]


class Safeguard(NamedTuple):
    """One that is `traceable` is about timing, which the analyzer judges on each value it follows.

    One that is `movable` does its work on any line between the data and the result. `rules`
    report its absence, though they may cite other lines than the one that lost it.
    """

    name: str
    flaw: Flaw
    risk: str
    traceable: bool = False
    movable: bool = False
    rules: tuple[str, ...] = ()


_AHEAD, _OVERLAP = Flaw.LOOKAHEAD_BIAS, Flaw.OVERLAPPING_LABEL_LEAKAGE

LAG = Safeguard(
    "a lag",
    _AHEAD,
    "a trade may use its own bar",
    traceable=True,
    movable=True,
    rules=("same-bar-return", "same-close-fill", "signal-after-fill"),
)
WINDOW = Safeguard("a trailing window", _AHEAD, "it may read later bars", traceable=True)
HISTORY = WINDOW._replace(movable=True)  # a slice that ends at the present bar
PAST_ROWS = Safeguard(
    "a trailing window",
    Flaw.FULL_SAMPLE_LEAKAGE,
    "it may read the whole sample",
    traceable=True,
    movable=True,
)
HOLDOUT = Safeguard(
    "a holdout",
    Flaw.FULL_SAMPLE_LEAKAGE,
    "the test rows may be among those that are fitted on",
    traceable=True,
    movable=True,
)
FILL = Safeguard("a forward fill", _AHEAD, "gaps may take later values", traceable=True)
ORDERED_SPLIT = Safeguard(
    "an unshuffled split",
    _OVERLAP,
    "training may follow testing in time",
    rules=("shuffled-labels",),
)
GAP = Safeguard(
    "a gap",
    _OVERLAP,
    "training labels may reach into the test rows",
    movable=True,
    rules=("missing-gap",),
)
COST = Safeguard(
    "a cost",
    Flaw.UNREALISTIC_FILLS_COSTS,
    "trades may be free",
    movable=True,
    rules=("zero-costs", "uncharged-costs", "no-costs"),
)


class Use(NamedTuple):
    """A place where a statement has a safeguard, or could have it and does not.

    A safeguard is removed when a `subject` goes from safe to unsafe. Some have no unsafe form, and
    are simply gone: their subject is a `Term`.
    """

    safeguard: Safeguard
    subject: Hashable
    safe: bool = True


class Term(NamedTuple):
    """Something that is added or subtracted, or else a `keyword` that is passed to `callee`."""

    callee: str = ""
    keyword: str = ""
