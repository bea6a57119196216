"""Find the rows that a function treats unlike the rest, as a leak in a single row does.

Only a cut at that very row would show such a leak. But slide the values a few rows against their
dates, and the output slides with them, except where the function singles out a row or a date. This
is never evidence: it only says where to cut.
"""

from __future__ import annotations

import numpy as np

from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.causality.cuts import prominence
from pytest_backtest_audit.causality.differences import unequal
from pytest_backtest_audit.causality.errors import InconclusiveError
from pytest_backtest_audit.causality.experiment import Experiment, FunctionError
from pytest_backtest_audit.causality.sample import Probe
from pytest_backtest_audit.causality.tables import missing

# Several, because a position that is long or short may come out right by chance.
_SLIDES = (1, 2, 3, 5)
_LEAST_PROMINENCE = 0.1


def oddness(experiment: Experiment) -> Array:
    """For each bar, how far the output there stands out by failing to slide."""
    scores = np.zeros(len(experiment.clock))
    for slide in _SLIDES:
        try:
            output = experiment.run(Probe(len(experiment.clock) - 1, slide=slide))
        except (FunctionError, InconclusiveError):
            continue
        for path, table in experiment.baseline.items():
            slid = output.get(path)
            if slid is None or len(table) <= slide or not slid.has_rows_of(table):
                continue
            order, starts = table.histories()
            bars, instrument = experiment.clock.bars(table.stamps[order]), np.cumsum(starts)
            for name in (name for name in table.columns if name in slid.columns):
                expected, found = table.columns[name][order], slid.columns[name][order]
                misfit = _misfit(expected[slide:], found[:-slide], experiment.tolerance)
                misfit[instrument[slide:] != instrument[:-slide]] = 0
                rows = np.flatnonzero(misfit > _LEAST_PROMINENCE)
                # The odd row may be that of either run. Only the true one recurs in every slide.
                np.add.at(scores, bars[rows], misfit[rows])
                np.add.at(scores, bars[rows + slide], misfit[rows])
    scores[: 2 * max(_SLIDES)] /= 4  # in most functions the warm-up is odd too
    return scores


def _misfit(expected: Array, found: Array, tolerance: float) -> Array:
    differs = unequal(expected, found, tolerance, expected)
    differs &= ~(missing(expected) | missing(found))
    gaps = differs.astype(float)
    if not differs.any():
        return gaps
    if expected.dtype.kind == found.dtype.kind == "f":
        with np.errstate(all="ignore"):
            gaps[differs] = np.nan_to_num(found[differs] - expected[differs], posinf=0, neginf=0)
    # A long memory of the first rows leaves a gap everywhere, but one that changes smoothly.
    return prominence(np.abs(np.diff(gaps, prepend=0))) * differs
