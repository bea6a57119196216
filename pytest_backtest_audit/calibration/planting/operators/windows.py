"""Trailing windows, for the operators that centre, resize and do away with one."""

from __future__ import annotations

import re

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import is_of_results, may_decide
from pytest_backtest_audit.sources.sites import Site, argument, called, receiver

_ROLLING = re.compile(r"rolling(?:_(?:mean|std|var|sum|min|max|median))?")


def window_at(site: Site) -> tuple[cst.Call, cst.BaseExpression] | None:
    """The call that makes a window, in pandas or Polars, and the window's length."""
    call = site.node
    if not isinstance(call, cst.Call) or not _ROLLING.fullmatch(called(call)):
        return None
    series, length = receiver(call), argument(call, 0, "window", "window_size")
    if series is None or length is None or sum(not each.keyword for each in call.args) > 2:
        return None
    # The project's own `rolling_mean(close, 20)` takes the series as an argument.
    if called(call) != "rolling" and "polars" not in site.module.imports:
        return None
    return (call, length) if may_decide(site) and not is_of_results(series) else None
