"""`x.expanding().mean()` becomes `x.mean()`, and so does a rolling statistic."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import (
    Operator,
    is_of_results,
    may_decide,
)
from pytest_backtest_audit.sources.sites import (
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
    if not _takes_one_number(site):
        return None
    return statistic.with_changes(func=statistic.func.with_changes(value=series))


def _takes_one_number(site: Site) -> bool:
    """Whether the code still runs when this is one number, and no longer a series."""
    if site.uses:
        return all(map(_is_an_operand, site.uses))
    match site.around:
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Subscript())]):
            return True  # it fills the column
    return _is_an_operand(site)


def _is_an_operand(site: Site) -> bool:
    return isinstance(site.around, cst.BinaryOperation | cst.Comparison | cst.ComparisonTarget)


OPERATOR = Operator("whole-sample", edit)
