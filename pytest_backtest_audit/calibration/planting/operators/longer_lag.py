"""A control: `signal.shift(1)` becomes `signal.shift(2)`."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.amounts import amount_at, doubled
from pytest_backtest_audit.calibration.planting.operators.lags import lag_at
from pytest_backtest_audit.calibration.planting.operators.operator import Operator
from pytest_backtest_audit.calibration.planting.vocabulary import Safeguard
from pytest_backtest_audit.sources.sites import Site, called


def edit(site: Site) -> cst.CSTNode | str | None:
    if number := amount_at(site, Safeguard.LAG):
        return doubled(number)
    # An index or a roll that goes back further may wrap round to the last row.
    if called(site.node) != "shift" or not (lag := lag_at(site)) or not lag.is_a_delay:
        return None
    return lag.by(lag.bars + 1 if isinstance(lag.bars, int) else f"{lag.bars} + 1")


OPERATOR = Operator("longer-lag", edit, leak=False)
