"""`close[i - 20 : i]` takes in the bar after `i`, and `prices.loc[:today]` runs to the end."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import (
    Operator,
    is_of_results,
    may_decide,
)
from pytest_backtest_audit.calibration.planting.vocabulary import words
from pytest_backtest_audit.sources.sites import Site, code, offset

_NOW = words("i t idx bar now today current asof")
_END_OF_TRAINING = words("train split cutoff formation")
_PAIRED = words("x y feature label target")


def edit(site: Site) -> cst.CSTNode | None:
    rows = site.node
    if not isinstance(rows, cst.Subscript) or not isinstance(cut := rows.slice[0].slice, cst.Slice):
        return None
    clock, step = offset(cut.upper) or ("", 0)
    written = isinstance(site.around, cst.AssignTarget | cst.AugAssign | cst.Del)
    if not clock or step > 1 or written or not may_decide(site) or is_of_results(rows.value):
        return None
    said, series = words(clock), code(rows.value)
    if words(series) <= {"date", "index", "self"} and words(series):
        return None
    if (
        words(site.purpose) & {"test", "val", "valid", "oos"}
        or "test" in said
        or _has_a_twin(site, cut)
    ):
        return None
    is_now = clock in site.clocks or clock.rpartition(".")[2] in _NOW
    if is_now and not series.endswith(".loc"):
        # One more bar would be the present one, which may well be known.
        return rows.with_deep_changes(cut, upper=cst.parse_expression(f"{clock} + 2"))
    if is_now or said & _END_OF_TRAINING or (series.endswith(".loc") and said & _NOW):
        return rows.with_deep_changes(cut, upper=None)
    return None


def _has_a_twin(site: Site, cut: cst.Slice) -> bool:
    """Features and labels are cut alike, and a model refuses them if only one grows."""
    if not (words(site.text) | words(site.purpose)) & _PAIRED:
        return False
    return site.scope.text.count(f"[{code(cut)}") > 1


OPERATOR = Operator("lengthen-slice", edit)
