"""`signal.shift(1)` becomes `signal`, `signal[i - 1]` becomes `signal[i]`, a named lag 0."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.amounts import amount_at, zero
from pytest_backtest_audit.calibration.planting.operators.lags import lag_at
from pytest_backtest_audit.calibration.planting.operators.operator import Operator
from pytest_backtest_audit.calibration.planting.vocabulary import Safeguard
from pytest_backtest_audit.sources.sites import Site, called, code


def edit(site: Site) -> cst.CSTNode | str | None:
    if number := amount_at(site, Safeguard.LAG):
        return zero(number)
    if not (lag := lag_at(site)) or not lag.is_a_delay:
        return None
    series = code(lag.series)
    # Groups are no series without their `shift`, and a call on a line of its own keeps that line.
    can_go = "group" not in series and series.count("\n") == site.text.count("\n")
    return lag.series if called(site.node) == "shift" and can_go else lag.by(0)


OPERATOR = Operator("drop-lag", edit)
