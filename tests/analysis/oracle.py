"""Whether code reads ahead, found by running it again with other values in the later rows."""

import textwrap
import warnings
from functools import cache

import numpy as np
import pandas as pd

from pytest_backtest_audit.findings import Flaw, Severity
from tests.analysis.support import findings, with_imports

LOAD = 'bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)\n'
_COLUMNS = 'close, sparse = bars["close"], bars["sparse"]\n'
_TRADE = """
signal = pd.Series(feature, index=bars.index) > bars["open"]
pnl = signal.shift(1) * close.pct_change()
"""

_ROWS = 130
# The last unchanged rows: on every weekday, and both inside and outside the gaps of `sparse`.
_CUTS = (40, 51, 57, 68, 79, 86, 97, 103)


def _market(seed):
    random = np.random.default_rng(seed)
    dates = pd.bdate_range("2021-01-04", periods=_ROWS, name="date")
    walks = 100 + random.normal(size=(_ROWS, 3)).cumsum(axis=0)
    bars = pd.DataFrame(walks, index=dates, columns=["open", "close", "sparse"])
    bars["sparse"] = bars["sparse"].where(np.arange(_ROWS) % 7 == 0)
    return bars


@cache
def _histories():
    """The market, and copies of it that jump far up or far down after each cut."""
    bars = _market(0)
    changed = []
    for turn, cut in enumerate(_CUTS):
        other = _market(cut) * (2.0 if turn % 2 else 0.5)
        changed.append((cut, pd.concat([bars.iloc[: cut + 1], other.iloc[cut + 1 :]])))
    return bars, changed


def reads_ahead(code):
    """Whether the `feature` that the code makes from `bars` depends on any later row."""
    program = compile(with_imports(code), "<example>", "exec")

    def feature(bars):
        names = {"bars": bars.copy()}
        with warnings.catch_warnings(action="ignore"):
            exec(program, names)
        values = np.asarray(names["feature"], dtype=float)
        assert values.shape == (_ROWS,)
        return values

    bars, changed = _histories()
    original = feature(bars)
    assert np.isfinite(original[: _CUTS[-1]]).any(), "nothing to compare"
    return not all(
        np.allclose(original[: cut + 1], feature(other)[: cut + 1], 1e-9, 1e-9, equal_nan=True)
        for cut, other in changed
    )


def says_it_reads_ahead(backtest):
    """The analyzer's answer. A warning is no answer: every call in these examples is modelled."""
    flaws = (Flaw.LOOKAHEAD_BIAS, Flaw.FULL_SAMPLE_LEAKAGE)
    levels = {finding.severity for finding in findings(backtest) if finding.flaw in flaws}
    assert levels != {Severity.WARNING}, "only a warning"
    return bool(levels)


def assert_agrees(code):
    """The code makes `feature` from `bars`, or from its columns `close` and `sparse`."""
    code = _COLUMNS + textwrap.dedent(code)
    assert_same(reads_ahead(code), says_it_reads_ahead(LOAD + code + _TRADE))


def assert_same(really, said):
    assert said == really, "a miss" if really else "a false alarm"
