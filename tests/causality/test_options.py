import datetime
import functools
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pytest_backtest_audit import InconclusiveError, assert_causal
from pytest_backtest_audit.findings import FindingError, Flaw
from tests.causality import markets

PRICES = markets.daily()


def momentum(df):
    return df["close"].diff(3)


def peek(df, bars=1):
    return df["close"].shift(-bars)


def finding_of(*arguments, **options):
    with pytest.raises(FindingError) as caught:
        assert_causal(*arguments, **options)
    return caught.value.findings[0]


def test_without_data_it_makes_seeded_bars():
    seen = []
    for _ in range(2):
        assert_causal(lambda df: seen.append(df) or momentum(df), runs=8)
    assert list(seen[0]) == ["open", "high", "low", "close", "volume"]
    assert all(one.equals(other) for one, other in zip(seen[:8], seen[8:], strict=True))
    assert finding_of(peek).flaw is Flaw.LOOKAHEAD_BIAS


def test_an_error_on_the_default_bars_names_their_columns():
    with pytest.raises(KeyError, match="columns open, high, low, close and volume"):
        assert_causal(lambda df: df["Close"])


def test_an_ignored_key_need_not_have_rows_or_dates():
    def backtest(df):
        return {"signal": momentum(df), "summary": df.close.describe(), "best": df.close.max()}

    assert_causal(backtest, PRICES, ignore=["summary", "best"])
    with pytest.raises(InconclusiveError, match="name `summary` in ignore="):
        assert_causal(backtest, PRICES)


def test_a_function_annotated_for_polars_gets_polars():
    def signal(df: pl.DataFrame):
        return df.select(pl.col("close").diff())

    assert_causal(signal)


@pytest.mark.parametrize("runs", [8, 21, 64])
def test_a_pass_stays_within_its_budget(runs):
    calls = []

    def closes_out(df):
        calls.append(1)
        return momentum(df).mask(df.index == df.index[-1], 0)

    assert_causal(closes_out, PRICES, runs=runs)
    assert len(calls) == runs


@pytest.mark.parametrize("row", [0, 17, 38])
def test_twice_as_many_runs_as_bars_tries_every_cut(row):
    def one_row(df):
        return df.close + 0.01 * df.close.shift(-1).where(df.index == PRICES.index[row], 0)

    assert str(PRICES.index[row].date()) in finding_of(one_row, PRICES[:40], runs=80).message


def test_the_same_seed_gives_the_same_finding():
    assert finding_of(peek, PRICES) == finding_of(peek, PRICES) != finding_of(peek, PRICES, seed=1)


def test_tolerance_sets_what_counts_as_noise():
    def faint(df):
        return df.close + 1e-9 * df.close.shift(-1).fillna(0)

    assert_causal(faint, PRICES)
    assert finding_of(faint, PRICES, tolerance=1e-13)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rounding_in_sums_is_not_a_leak(dtype):
    def centred_rolling_sum(close):
        sums = np.cumsum(close - close.mean())
        return np.r_[np.full(5, np.nan, dtype), sums[5:] - sums[:-5]] + 5 * close.mean()

    assert_causal(centred_rolling_sum, markets.array().astype(dtype))


def test_a_leak_in_tiny_numbers_is_not_noise():
    assert finding_of(lambda df: peek(df) * 1e-15, PRICES)


def test_a_longer_lag_says_how_much_is_missing():
    finding = finding_of(lambda df: df.close.shift(1), PRICES, lag=3)
    assert (finding.rule, finding.fix) == ("misses-lag", "shift the output by 2 more")
    assert_causal(lambda df: df.close.shift(3), PRICES, lag=3)


def test_a_daily_signal_from_hourly_bars_is_due_at_the_end_of_its_day():
    def daily(df):
        return df.close.resample("D").last().dropna()

    assert_causal(daily, markets.hourly(zone="America/New_York"))
    assert "2021-" in finding_of(lambda df: daily(df).shift(-1), markets.hourly()).message


def test_weekly_bars_stamped_at_their_start_are_recognised_by_their_closes():
    weeks = PRICES.resample("W-MON", label="left", closed="left").last()
    data = {"days": PRICES, "weeks": weeks}

    def joined(data, wait):
        return data["weeks"].close.shift(wait).reindex(data["days"].index, method="ffill")

    assert_causal(lambda data: data["weeks"].close.diff(), data)
    assert_causal(functools.partial(joined, wait=1), data)
    assert "sees 4 bars" in finding_of(functools.partial(joined, wait=0), data).message


def test_time_can_name_a_column_of_the_output():
    def trades(df):
        dips = np.flatnonzero(df.close.pct_change()[:-3] < -0.015)
        gain = df.close.to_numpy()[dips + 3] - df.close.to_numpy()[dips]
        return pd.DataFrame({"opened": df.index[dips], "closed": df.index[dips + 3], "gain": gain})

    assert_causal(trades, PRICES, time="closed")
    assert "sees 3 bars" in finding_of(trades, PRICES, time="opened").message


@pytest.mark.parametrize(
    ("data", "options", "says"),
    [
        (PRICES, {"ignore": "labl"}, "unknown output column `labl`; did you mean `label`"),
        (PRICES, {"time": "when"}, "no column or index level named 'when'"),
        (PRICES, {"lag": -1}, "lag must be a whole number"),
        (PRICES, {"runs": 3}, "runs must be a whole number of at least 8"),
        (PRICES, {"tolerance": float("nan")}, "tolerance must be"),
        (PRICES, {"delay": {"cpi": datetime.timedelta(1)}}, "no dated table by that key"),
        ({"cpi": PRICES}, {"delay": {"cpi": 3}}, "must be a timedelta"),
        (PRICES[:5], {}, "has 5 bars"),
        (PRICES[:0], {}, "has 0 bars"),
        ("prices.csv", {}, "not str"),
        (PRICES.reset_index().assign(date="31/01/2020"), {}, "not an ISO date"),
        (PRICES.reset_index().shift(1), {}, "has empty values"),
        (PRICES.reset_index(names="a").assign(b=lambda df: df.a), {}, "pass time="),
        ({"a": np.arange(20.0), "b": np.arange(30.0)}, {}, "different lengths need dates"),
    ],
)
def test_bad_input_gets_a_clear_error(data, options, says):
    with pytest.raises((ValueError, TypeError), match=says):
        assert_causal(lambda df: {"label": peek(df), "signal": momentum(df)}, data, **options)


def run_python(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def test_importing_the_package_and_plugin_loads_no_array_library():
    run_python(
        "import sys, pytest_backtest_audit.plugin\n"
        "assert not {'numpy', 'pandas', 'polars', 'libcst'} & set(sys.modules)"
    )


def test_it_works_with_numpy_alone():
    run_python(
        "import sys; sys.modules.update(pandas=None, polars=None)\n"
        "import numpy as np, pytest_backtest_audit as audit\n"
        "audit.assert_causal(lambda bars: np.cumsum(bars['close']))"
    )
