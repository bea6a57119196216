"""JoinQuant: its history ends yesterday, but `get_price` gives all of any day that is asked for."""

from __future__ import annotations

from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.rows import Rows, unknown_rows
from pytest_backtest_audit.analysis.libraries.engines.common import JOINQUANT
from pytest_backtest_audit.analysis.libraries.table import Call, function
from pytest_backtest_audit.analysis.operations import dates, timing
from pytest_backtest_audit.analysis.operations.inputs import column, new_input
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    NONE,
    Const,
    Data,
    Function,
    Value,
    constant,
    members_of,
    number_of,
    text_of,
)

_KNOWN_AT_THE_CLOSE = ("close", "high", "low", "volume", "money", "avg")
_MORNING = ("open", "before_open", "every_bar", "morning")
_PLATFORM = "joinquant"


@function(JOINQUANT, "set_option")
def _option(call: Call) -> Value:
    call.run.engine_settings |= {_PLATFORM: NONE, text_of(call.arg(0)): call.arg(1) or NONE}
    return NONE


@function(JOINQUANT, "run_daily run_weekly run_monthly")
def _schedule(call: Call) -> Value | None:
    if not isinstance(task := call.arg(0, "func"), Function):
        return None
    time = call.arg(1 if call.name == "run_daily" else 2, "time") or Const("open")
    call.run.engine_settings |= {_PLATFORM: NONE, f"time of {task.name}": time}
    return NONE


def _is_morning(run: Run) -> bool:
    unscheduled = Const("open") if run.callback in ("handle_data", "before_trading_start") else None
    time = run.engine_settings.get(f"time of {run.callback}", unscheduled)
    text = text_of(time)
    return text.startswith(_MORNING) or (text[:1].isdigit() and dates.may_be_morning(time))


@function(JOINQUANT, "get_price")
def _prices(call: Call) -> Value | None:
    run, settings = call.run, call.run.engine_settings
    if not run.callback:
        return None
    past = new_input(rows=unknown_rows())
    end = number_of(call.arg(2, "end_date"))
    daily = call.option(3, "frequency", default="daily") in ("daily", "1d")
    hosted = _PLATFORM in settings or "jqdata" in run.ledger.libraries
    # With this option the platform refuses such a request.
    if end is None or not (daily and hosted) or constant(settings.get("avoid_future_data")):
        return past
    last_closed = run.engine_clock - _is_morning(run)
    if (end - last_closed).sign != 1:
        return past
    stop = run.engine_clock + (end - last_closed) + 1
    bars, rows = new_input(), Rows(stop - Linear.fresh("count"), stop)
    asked = [text_of(field) for field in members_of(call.arg(4, "fields"))]
    return Data(
        past.facts,
        {
            name: timing.take(run, column(run, bars, name), rows)
            for name in _KNOWN_AT_THE_CLOSE
            if name in asked or not asked
        },
    )
