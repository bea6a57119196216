"""`x.expanding().mean()` becomes `x.mean()`, as does a rolling statistic that scales something."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import (
    Operator,
    is_of_results,
    may_decide,
)
from pytest_backtest_audit.calibration.planting.syntax import (
    Site,
    called,
    code,
    next_call,
    receiver,
)

_STATISTICS = ("mean", "std", "var", "median", "quantile", "min", "max", "rank")


def edit(site: Site) -> cst.CSTNode | None:
    # One number has no rows to shift, so a lag after the statistic goes with the window.
    statistic = receiver(site.node) if called(site.node) == "shift" else site.node
    if not isinstance(statistic, cst.Call) or called(statistic) not in _STATISTICS:
        return None
    window = receiver(statistic)
    series = receiver(window)
    if called(window) not in ("expanding", "rolling") or series is None or next_call(site):
        return None
    if "group" in code(series) or is_of_results(series) or not may_decide(site):
        return None
    if called(window) == "rolling" and not _takes_one_number(site):
        return None
    return statistic.with_changes(func=statistic.func.with_changes(value=series))


def _takes_one_number(site: Site) -> bool:
    """Whether it is one side of a sum or comparison whose other side still has rows."""
    match site.around:
        case cst.BinaryOperation(left=other, right=right) if right is site.node:
            return not isinstance(other, cst.BaseNumber)
        case cst.ComparisonTarget():
            return True
    return False


OPERATOR = Operator("whole-sample", edit)
