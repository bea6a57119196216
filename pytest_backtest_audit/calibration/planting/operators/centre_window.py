"""`rolling(20)` becomes `rolling(20, center=True)`."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import Operator
from pytest_backtest_audit.calibration.planting.operators.windows import window_at
from pytest_backtest_audit.sources.sites import Site, integer, with_keyword

_SHORTEST = 3  # centred, a window of two bars still ends at its own row


def edit(site: Site) -> cst.CSTNode | None:
    if not (window := window_at(site)):
        return None
    call, length = window
    too_short = (integer(length) or _SHORTEST) < _SHORTEST
    return None if too_short else with_keyword(call, "center", "True")


OPERATOR = Operator("centre-window", edit)
