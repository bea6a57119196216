"""`commission=0.001` becomes `commission=0.0`."""

from __future__ import annotations

from pytest_backtest_audit.calibration.planting.operators.amounts import amount_at, zero
from pytest_backtest_audit.calibration.planting.operators.operator import Operator
from pytest_backtest_audit.calibration.planting.vocabulary import Safeguard
from pytest_backtest_audit.sources.sites import Site


def edit(site: Site) -> str | None:
    number = amount_at(site, Safeguard.COST)
    return number and zero(number)


OPERATOR = Operator("zero-cost", edit)
