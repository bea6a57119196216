"""What the analyzer believes of each polars expression, against what polars does."""

import pytest

from tests.analysis.oracle import assert_same, reads_ahead, says_it_reads_ahead

EXPRESSIONS = """
close.shift()
close.shift(2)
close.shift(-1)
close.shift(n=-2).shift(2)
close.diff()
close.diff(-1)
close.pct_change(3)
close.pct_change(n=-3)
close.rolling_mean(5)
close.rolling_std(window_size=5)
close.rolling_max(5, center=True)
close.rolling_mean(5, center=True).shift(1)
close.rolling_mean(5, center=True).shift(2)
close.rolling_quantile(0.8, window_size=5)
close.rolling_quantile(0.5, window_size=9, center=True)
close.rolling_mean_by("date", "10d")
close.ewm_mean(span=5)
close.cum_sum()
close.cum_max()
close.cum_sum(reverse=True)
close.cum_min(reverse=True)
(close / 100).cum_prod(reverse=True)
close.reverse().cum_sum().reverse()
close.reverse().shift(-1).reverse()
sparse.forward_fill()
sparse.backward_fill()
sparse.interpolate()
sparse.fill_null(0)
sparse.fill_null(close)
sparse.fill_null(sparse.mean())
sparse.fill_null(strategy="forward")
sparse.fill_null(strategy="backward")
sparse.fill_null(strategy="mean")
sparse.fill_null(strategy="zero")
close - close.mean()
close / close.std()
close - close.median()
close - close.max()
close - close.quantile(0.8)
close - close.first()
close - close.last()
close - pl.mean("close")
close.rank()
close.clip(95, 105)
close.mean().over("date")
close.rank().over("date")
close.mean().over(month)
close.max().over(month)
close.last().over(month)
close.first().over(month)
close.cum_max().over(month)
close.shift(1).over(month)
close.shift(-1).over(month)
pl.max_horizontal(close, pl.col("open"))
pl.mean_horizontal(close, close.shift(-1))
pl.when(close > close.shift(1)).then(1).otherwise(0)
pl.when(close > close.shift(-1)).then(1).otherwise(0)
pl.when(close > 0).then(close.shift(-1)).otherwise(0)
"""

NAMES = """
close, sparse = pl.col("close"), pl.col("sparse")
month = pl.col("date").dt.truncate("1mo")
"""
TRADE = """
table = table.with_columns(signal=(pl.col("feature") > pl.col("open")).cast(pl.Int8))
table = table.with_columns(pnl=pl.col("signal").shift(1) * close.pct_change())
"""


def assert_agrees(code):
    """The code gives `table` a column named `feature`."""
    real = f'table = pl.from_pandas(bars.reset_index()){NAMES}{code}\nfeature = table["feature"]'
    backtest = f'table = pl.read_csv("prices.csv", try_parse_dates=True){NAMES}{code}{TRADE}'
    assert_same(reads_ahead(real), says_it_reads_ahead(backtest))


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().splitlines())
def test_an_expression(expression):
    assert_agrees(f"table = table.with_columns(feature={expression})")


@pytest.mark.parametrize("strategy", ["backward", "forward", "nearest"])
def test_an_as_of_join(strategy):
    assert_agrees(
        'readings = table.select("date", feature=sparse).drop_nulls()\n'
        f'table = table.join_asof(readings, on="date", strategy="{strategy}")'
    )


@pytest.mark.parametrize("label", ["left", "right"])
def test_coarse_bars_joined_onto_fine_ones(label):
    assert_agrees(
        f'weeks = table.group_by_dynamic("date", every="1w", label="{label}")\n'
        'table = table.join_asof(weeks.agg(close.last().alias("feature")), on="date")'
    )


@pytest.mark.parametrize("descending", [False, True])
def test_a_window_after_sorting(descending):
    assert_agrees(
        f'table = table.sort("date", descending={descending})\n'
        'table = table.with_columns(feature=close.rolling_mean(5)).sort("date")'
    )
