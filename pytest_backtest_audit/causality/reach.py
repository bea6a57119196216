"""How far ahead a proved leak sees."""

from __future__ import annotations

import numpy as np

from pytest_backtest_audit.causality.experiment import Change, Experiment, FunctionError
from pytest_backtest_audit.causality.futures import WILD_TURNS
from pytest_backtest_audit.causality.sample import Probe
from pytest_backtest_audit.causality.search import Leak

_LATE_CUTS = 6


def bars_ahead(experiment: Experiment, leak: Leak) -> int | None:
    """The furthest that the output was seen to read past its own bar; None for the whole sample."""
    change, clock = leak.changes[0], experiment.clock
    bars = clock.bars(experiment.baseline.get(change.path, experiment.sample.rows(None)[0]).stamps)
    # The sample is the stretch that the output covers, unless that is only a small part.
    covers_most = len(bars) and np.ptp(bars) > len(clock) / 2
    first, last = (int(bars.min()), int(bars.max())) if covers_most else (0, len(clock) - 1)
    tenth, third = max((last - first) // 10, 1), (last - first) / 3
    felt, bar = leak.probe.cut, clock.bar(change.cell.stamp)
    late_cuts = np.linspace(last - 2 * tenth, last - tenth, _LATE_CUTS).astype(int).tolist()
    for cut in dict.fromkeys([*reversed(late_cuts), felt]):
        earliest = _earliest_change(experiment, change, cut)
        if earliest is not None and cut - earliest > felt - bar:
            felt, bar = cut, earliest
        if earliest is not None and cut in late_cuts and cut - earliest > third:
            return None
    # Move the cut later, in doubling and then halving steps, for as long as `bar` still changes.
    unfelt, step = len(clock) - 1, 1
    while unfelt - felt > 1:
        cut = min(felt + step, (felt + unfelt) // 2)
        earliest = _earliest_change(experiment, change, cut)
        if earliest is not None and earliest <= bar:
            felt, step = cut, step * 2
        else:
            unfelt = cut
    return None if felt >= late_cuts[0] and felt - bar > third else felt + 1 - bar


def _earliest_change(experiment: Experiment, like: Change, cut: int) -> int | None:
    bars = []
    for turn in WILD_TURNS:
        probe = Probe(cut, turn)
        try:
            changes = experiment.changes(probe, experiment.run(probe))
        except FunctionError:
            continue
        bars += [experiment.clock.bar(c.cell.stamp) for c in changes if c.name == like.name]
    return min(bars, default=None)
