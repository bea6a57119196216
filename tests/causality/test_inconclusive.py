"""What is neither a pass nor a leak."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pytest_backtest_audit import InconclusiveError, assert_causal
from pytest_backtest_audit.findings import FindingError
from tests.causality import markets

PRICES = markets.daily()


def needs_history(df):
    if len(df) < 300:
        raise ValueError("too few bars")
    return df.close.diff()


def refuses_other_data(df):
    if not df.close.equals(PRICES.close[: len(df)]):
        raise KeyError("unknown prices")
    return df.close.diff()


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda df: df.close * 0, "constant"),
        (lambda df: df.close.rolling(20).mean() * 0 + 1, "constant"),
        (lambda df: df.assign(signal=df.close < 0), "constant"),
        (lambda df: df.close[df.close < 0], "empty"),
        (lambda df: pd.DataFrame(), "empty"),
        (lambda df: [], "empty"),
        (lambda df: df.close.rolling(900).mean(), "all NaN"),
        (lambda df: df.assign(slow=df.close.rolling(900).mean()), "all NaN"),
        (lambda df: None, "returned None"),
        (lambda df: df.close.mean(), "no rows to compare"),
        (lambda df: np.diff(df.close), "499 rows without dates for 500"),
        (lambda df: df.close + np.random.default_rng().normal(size=len(df)), "not deterministic"),
        (lambda df: PRICES.close.shift(-1), "in place of its argument"),
        (lambda df: PRICES.close.shift(-1).reindex(df.index), "in place of its argument"),
        (needs_history, r"raises on short input: ValueError\('too few bars'\).*min_bars=3\d\d"),
        (refuses_other_data, "raises when later rows hold other values: KeyError"),
    ],
)
def test_it_is_reported_as_what_it_is(function, says):
    with pytest.raises(InconclusiveError, match=says):
        assert_causal(function, PRICES)


def test_state_that_builds_up_over_calls_is_not_called_a_leak():
    calls = itertools.count()
    with pytest.raises(InconclusiveError, match="not deterministic"):
        assert_causal(lambda df: df.close + (next(calls) > 5), PRICES)


def test_a_single_glitch_is_not_called_a_leak():
    calls = itertools.count()
    with pytest.raises(InconclusiveError, match="not deterministic"):
        assert_causal(lambda df: df.close + (next(calls) == 6), PRICES)


def test_min_bars_spares_a_function_that_needs_history():
    assert_causal(needs_history, PRICES, min_bars=300)


def test_a_leak_is_found_although_short_input_raises():
    with pytest.raises(FindingError):
        assert_causal(lambda df: needs_history(df).shift(-1), PRICES)


def test_a_constant_that_comes_from_the_whole_sample_is_a_leak():
    with pytest.raises(FindingError, match="whole sample"):
        assert_causal(lambda df: pd.Series(df.close.mean(), df.index), PRICES)


def test_an_error_on_the_real_data_is_the_users_own():
    with pytest.raises(KeyError, match="adjusted"):
        assert_causal(lambda df: df["adjusted"], PRICES)


def test_an_error_on_default_data_says_when_pandas_is_missing():
    code = (
        "import sys; sys.modules.update(pandas=None, polars=None)\n"
        "from pytest_backtest_audit import assert_causal\n"
        "assert_causal(lambda prices: prices['close'].shift())"
    )
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "a dict of numpy arrays; for a pandas frame, run: " in ran.stderr
    assert "pip install pandas" in ran.stderr


def test_reordered_rows_without_dates_are_not_accused():
    def momentum(df):
        return df.sort_values(["ticker", "date"]).groupby("ticker").close.diff().to_numpy()

    with pytest.raises(InconclusiveError, match="another order"):
        assert_causal(momentum, markets.panel())


def test_ignoring_every_column_is_not_a_pass():
    with pytest.raises(InconclusiveError):
        assert_causal(lambda df: {"label": df.close.shift(-1)}, PRICES, ignore="label")


def test_ignoring_every_result_beside_the_input_is_not_a_pass():
    with pytest.raises(InconclusiveError):
        assert_causal(lambda df: df.assign(label=df.close.shift(-1)), PRICES, ignore="label")
