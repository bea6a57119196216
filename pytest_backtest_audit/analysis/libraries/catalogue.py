"""Importing this registers every library."""

from pytest_backtest_audit.analysis.libraries import (  # noqa: F401
    calendars,
    concurrency,
    containers,
    estimators,
    indicators,
    language_models,
    market_data,
    numpy_arrays,
    numpy_reductions,
    numpy_time,
    pandas_frames,
    pandas_groups,
    pandas_joins,
    pandas_rows,
    pandas_time,
    pandas_windows,
    polars_frames,
    python,
    reflection,
    standard_library,
    statistics,
)
from pytest_backtest_audit.analysis.libraries.engines import (  # noqa: F401
    backtesting_py,
    backtrader_lines,
    event_driven,
    freqtrade_strategies,
    gym_environments,
    vectorised,
)
