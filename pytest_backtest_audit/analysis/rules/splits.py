"""The split law: a training label must be known before the first test row."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.linear import ROW, THIS_ROW, Linear
from pytest_backtest_audit.analysis.domains.time import Phase, Reach
from pytest_backtest_audit.analysis.ledger import Validation


def horizon(validation: Validation) -> tuple[Linear, Reach] | None:
    """How many bars after its features a label is known, if it looks ahead at all."""
    reads = [r for r in validation.label.reach if r.time.weight(ROW) and r.trail]
    if not reads or any(root.thinned for root in validation.label.roots):
        return None
    reach = max(reads, key=lambda r: r.time.nominal)
    bars = reach.time - THIS_ROW - validation.features_lead - (reach.phase is Phase.OPEN)
    return (bars, reach) if bars.sign == 1 else None
