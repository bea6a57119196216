"""A recorded series as profits, step by step, and the statistics that people print of one."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from pytest_backtest_audit.causality.clock import DAY
from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.proof.jobs import Series

_YEAR = 365.25 * DAY
_BARS_A_YEAR = (252, 12, 52, 365)


class Shape(Enum):
    FLOWS = auto()  # returns, or profits in money
    FACTORS = auto()  # one plus each return
    EQUITY = auto()
    RUNNING_TOTAL = auto()


class Statistic(NamedTuple):
    """A printed figure is a multiple of it, plus perhaps a multiple of `offset`."""

    name: str
    offset: str | None = None


SHARPE, RETURN, TOTAL, DRAWDOWN = "Sharpe ratio", "return", "total", "drawdown"


def shapes_of(series: Series) -> list[Shape]:
    values = series.values[np.isfinite(series.values)]
    if len(values) < 3:
        return []
    roughness = np.diff(values).var() / (values.var() or 1)
    wanders = roughness < 0.6
    if values.min() > 0:
        if wanders:
            return [Shape.EQUITY]
        # A leak may never lose.
        return [Shape.FACTORS] if abs(np.median(values) - 1) < 0.1 else [Shape.FLOWS, Shape.EQUITY]
    # Returns that overlap wander too.
    return [Shape.FLOWS] * bool(roughness > 0.02) + [Shape.RUNNING_TOTAL] * bool(wanders)


def steps_of(series: Series, shape: Shape) -> Array:
    """What was gained at each element; zero where nothing is known."""
    values = series.values
    with np.errstate(all="ignore"):
        steps = values - (shape is Shape.FACTORS)
        if shape in (Shape.EQUITY, Shape.RUNNING_TOTAL):
            latest = np.maximum.accumulate(np.where(np.isfinite(values), np.arange(len(values)), 0))
            before = np.append(np.nan, values[latest][:-1])
            steps = (values - before) / (np.abs(before) if shape is Shape.EQUITY else 1)
    steps = np.nan_to_num(steps, posinf=0, neginf=0)
    # Cash and shares that change places leave a rounding error behind.
    return np.where(np.abs(steps) < 1e-12 * max(np.abs(steps).max(initial=0), 1), 0, steps)


def statistics(series: Series, shape: Shape) -> list[tuple[Statistic, float, float]]:
    """Each with its value and its offset, in the same order for every series of a shape."""
    values = series.values[np.isfinite(series.values)]
    values = values if len(values) > 2 else np.full(3, np.nan)
    steps = steps_of(Series(values, None), shape)
    steps = steps[shape in (Shape.EQUITY, Shape.RUNNING_TOTAL) :]
    years = len(steps) / 252 if series.stamps is None else np.ptp(series.stamps) / _YEAR
    found: list[tuple[Statistic, float, float]] = []

    def add(name: str, value: float, offset: tuple[str, float] | None = None) -> None:
        found.append((Statistic(name, offset and offset[0]), value, offset[1] if offset else 0))

    def sharpe(gain: float, flows: Array) -> None:
        add(SHARPE, gain / flows.std())
        add(SHARPE, gain / flows.std(), ("cash", 1 / flows.std()))

    def compounded(logs: Array) -> None:
        growth = np.exp(logs.sum())
        add(RETURN, growth - 1)
        add(RETURN, growth)
        for span in (years, *(len(steps) / count for count in _BARS_A_YEAR)):
            add(RETURN, growth ** (1 / span) - 1)
        for span in (years, len(steps) / 252, len(steps) / 12):
            yearly = growth ** (1 / span) - 1
            add(SHARPE, yearly / steps.std())
            add(SHARPE, yearly / steps.std(), ("yearly cash", 1 / steps.std()))
        path = np.cumsum(logs)
        add(DRAWDOWN, 1 - np.exp((path - np.maximum.accumulate(path)).min()))

    with np.errstate(all="ignore"):
        traded = steps[steps != 0] if steps.any() else steps
        for flows in (steps, traded, np.log1p(steps)):
            sharpe(flows.mean(), flows)
        # The number of trades varies from run to run, so the degrees of freedom show.
        for flows in (steps, traded):
            for deviation in (flows.std(), flows.std(ddof=int(len(flows) > 1))):
                add(SHARPE, flows.mean() / deviation)
                add(SHARPE, flows.mean() / deviation * np.sqrt(len(flows)))
                add(SHARPE, flows.mean() / deviation * np.sqrt(len(flows) / years))
        compounded(np.log1p(steps))
        if shape is Shape.FLOWS:  # they may be log returns
            compounded(steps)
            add(TOTAL, traded.mean())
        else:
            sharpe(np.diff(values).mean(), np.diff(values))
        add(TOTAL, steps.mean())
        total = values.sum() if shape is Shape.FLOWS else values[-1]
        add(TOTAL, total)
        add(TOTAL, total, ("capital", 1))
    return found
