"""How far ahead a proved leak sees."""

from __future__ import annotations

from pytest_backtest_audit.causality.experiment import Change, Experiment, FunctionError
from pytest_backtest_audit.causality.futures import Turn
from pytest_backtest_audit.causality.sample import Probe
from pytest_backtest_audit.causality.search import Leak


def bars_ahead(experiment: Experiment, leak: Leak) -> int | None:
    """The furthest that the output was seen to read past its own bar; None for the whole sample."""
    change, count = leak.changes[0], len(experiment.clock)
    late = count - 1 - max(1, count // 10)
    bar = _earliest_change(experiment, change, late)
    if bar is not None and late - bar > count / 3:
        return None
    felt = leak.probe.cut
    bar = experiment.clock.bar(change.cell.stamp)
    if (sooner := _earliest_change(experiment, change, felt)) is not None:
        bar = min(bar, sooner)
    # Move the cut later, in doubling and then halving steps, for as long as `bar` still changes.
    unfelt, step = count - 1, 1
    while unfelt - felt > 1:
        cut = min(felt + step, (felt + unfelt) // 2)
        earliest = _earliest_change(experiment, change, cut)
        if earliest is not None and earliest <= bar:
            felt, step = cut, step * 2
        else:
            unfelt = cut
    return None if felt >= late and felt - bar > count / 3 else felt + 1 - bar


def _earliest_change(experiment: Experiment, like: Change, cut: int) -> int | None:
    bars = []
    for turn in (Turn.WILD_AGAINST, Turn.WILD_WITH):
        probe = Probe(cut, turn)
        try:
            changes = experiment.changes(probe, experiment.run(probe))
        except FunctionError:
            continue
        bars += [experiment.clock.bar(c.cell.stamp) for c in changes if c.name == like.name]
    return min(bars, default=None)
