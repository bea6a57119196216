"""Each way of planting a leak, or a harmless edit, is one file here."""

from pytest_backtest_audit.calibration.planting.operators import (
    backward_fill,
    centre_window,
    drop_lag,
    fit_on_all,
    flip_lag,
    larger_margin,
    lengthen_slice,
    longer_lag,
    other_window,
    remove_gap,
    setting,
    shuffle_split,
    whole_sample,
    zero_cost,
)

IN_CODE = (
    drop_lag.OPERATOR,
    flip_lag.OPERATOR,
    centre_window.OPERATOR,
    backward_fill.OPERATOR,
    whole_sample.OPERATOR,
    lengthen_slice.OPERATOR,
    fit_on_all.OPERATOR,
    shuffle_split.OPERATOR,
    remove_gap.OPERATOR,
    zero_cost.OPERATOR,
    longer_lag.OPERATOR,
    other_window.OPERATOR,
    larger_margin.OPERATOR,
)
NAMES = (*(operator.name for operator in IN_CODE), setting.LEAK, setting.CONTROL)
