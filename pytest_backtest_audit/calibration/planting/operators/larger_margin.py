"""A control: a cost or a gap is doubled."""

from __future__ import annotations

from pytest_backtest_audit.calibration.planting.operators.amounts import amount_at, doubled
from pytest_backtest_audit.calibration.planting.operators.operator import Operator
from pytest_backtest_audit.calibration.planting.vocabulary import Safeguard
from pytest_backtest_audit.sources.sites import Site


def edit(site: Site) -> str | None:
    number = amount_at(site, Safeguard.COST) or amount_at(site, Safeguard.GAP)
    return number and doubled(number)


OPERATOR = Operator("larger-margin", edit, leak=False)
