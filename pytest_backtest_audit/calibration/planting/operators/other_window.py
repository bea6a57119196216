"""A control: `rolling(20)` becomes `rolling(25)`."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import Operator
from pytest_backtest_audit.calibration.planting.operators.windows import window_at
from pytest_backtest_audit.sources import sites

_MORE_BARS = 5


def edit(site: sites.Site) -> cst.CSTNode | None:
    if not (window := window_at(site)) or isinstance(window[1], cst.BaseString):
        return None
    call, length = window
    bars = sites.integer(length)
    longer = str(bars + _MORE_BARS) if bars else f"{sites.operand(length)} + {_MORE_BARS}"
    return sites.with_argument(call, length, longer)


OPERATOR = Operator("other-window", edit, leak=False)
