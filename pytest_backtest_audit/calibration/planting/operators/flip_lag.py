"""`shift(5)` becomes `shift(-5)`, and `close[i - 1]` becomes `close[i + 1]`."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.lags import lag_at
from pytest_backtest_audit.calibration.planting.operators.operator import Operator
from pytest_backtest_audit.calibration.planting.vocabulary import POSITIONS, RETURNS, words
from pytest_backtest_audit.sources.sites import Site


def edit(site: Site) -> cst.CSTNode | str | None:
    if not (lag := lag_at(site)):
        return None
    # One bar's return is mostly what a position earns, and may rightly be the next bar's.
    if lag.bars == 1 and words(site.purpose) & RETURNS and not words(site.text) & POSITIONS:
        return None
    return lag.by(-lag.bars if isinstance(lag.bars, int) else f"-{lag.bars}")


OPERATOR = Operator("flip-lag", edit)
