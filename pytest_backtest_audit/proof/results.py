"""Find a script's results: the series whose statistics are what it prints, on any data."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.causality.steering import Course
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.figures import Figure, Place, figures_in
from pytest_backtest_audit.proof.jobs import BEST, ENGINE, Key, Run
from pytest_backtest_audit.proof.series import (
    DRAWDOWN,
    SHARPE,
    TOTAL,
    Shape,
    Statistic,
    shapes_of,
    statistics,
    steps_of,
)
from pytest_backtest_audit.proof.timing import Timing, Track, timing_by_moves, timing_of

_PROFIT = re.compile(
    r"ret(urn)?s?\b|p&?n?l\b|p/l|profit|equity|value|final|end|total|wealth|capital|balance|nav\b"
    r"|gain|growth|cagr|annual|cum|net\b|strategy|portfolio|expectancy|sharpe",
    re.I,
)
_MOST_FIGURES = 300
_LOOSENESS = 2e-3  # of a figure: a first row left out, or another count of degrees of freedom
_PASSIVE, _STATIC = 0.997, 0.99
_MOST_WEIGHTS = 100
_SURE_PROFIT = 4  # standard errors
_HIGHEST_CASH_RATE = {"cash": 0.01, "yearly cash": 0.12}


@dataclass(eq=False)
class Result:
    """One series, under all the keys at which it was seen. The first key is where it arose."""

    keys: list[Key]
    shape: Shape
    finder: Finder = field(repr=False)

    @property
    def key(self) -> Key:
        return self.keys[0]

    @property
    def names(self) -> list[str]:
        real = self.finder.runs[0]
        named = [(real.names.get(key.site, "backtrader"), key.column) for key in self.keys]
        return [f"{name}[{column!r}]" if column else name for name, column in named]

    @property
    def name(self) -> str:
        return min(self.names, key=lambda name: ("(" in name or " " in name, len(name) > 40))[:60]

    @property
    def of_engine(self) -> bool:
        return any(k.site == ENGINE or self.finder.runs[0].series[k].of_engine for k in self.keys)

    def track(self, run: Run) -> Track | None:
        series = run.series.get(self.key)
        return None if series is None else Track(steps_of(series, self.shape), series.stamps)

    @cached_property
    def tracks(self) -> list[Track]:
        """On the real data, and then on noise."""
        return [track for run in self.finder.runs if (track := self.track(run)) is not None]

    @cached_property
    def timing(self) -> Timing | None:
        market = self.finder.market
        tracks, grids = self.tracks[1:], market.grids
        echoed = timing_of(tracks, self.finder.loudness, grids, market.clock)
        return echoed or timing_by_moves(tracks, self.finder.moves, grids[0], market.clock)

    @cached_property
    def is_regular(self) -> bool:
        """Whether it has an element for each period, rather than for each trade."""
        same_length = np.ptp([len(track.steps) for track in self.tracks]) == 0
        return bool(same_length and np.mean([np.mean(t.steps != 0) for t in self.tracks]) > 0.3)

    @cached_property
    def is_passive(self) -> bool:
        """Whether it only holds one instrument, or all alike, as a benchmark does."""
        clock, likeness = self.finder.market.clock, []
        for track, logs in zip(self.tracks[1:], self.finder.returns, strict=True):
            if self.timing:
                likeness.append(
                    _likeness(self.timing.profits(track, clock), logs[:, self.timing.grid])
                )
            elif track.stamps is not None:  # each period may be stamped at its start or its end
                periods = np.diff(logs.cumsum(axis=1)[:, clock.bars(track.stamps)])
                ways = [_likeness(steps, periods) for steps in (track.steps[1:], track.steps[:-1])]
                likeness.append(np.maximum(*ways))
        return bool(likeness and np.min(likeness, axis=0).max() > _PASSIVE)

    @cached_property
    def is_static(self) -> bool:
        """Whether it holds much the same weights throughout, and the same in every run."""
        returns, clock = self.finder.returns, self.finder.market.clock
        if self.is_passive or self.timing is None or not 1 < len(returns[0]) <= _MOST_WEIGHTS:
            return self.is_passive
        profits = np.concatenate([self.timing.profits(track, clock) for track in self.tracks[1:]])
        held = np.expm1(np.hstack([logs[:, self.timing.grid] for logs in returns])).T
        traded = profits != 0
        fitted = held[traded] @ np.linalg.lstsq(held[traded], profits[traded], None)[0]
        always = np.count_nonzero(self.tracks[0].steps) > 0.95 * len(self.tracks[0].steps)
        return bool(always and np.linalg.norm(fitted) > _STATIC * np.linalg.norm(profits))

    @cached_property
    def earns_on_noise(self) -> bool:
        """Interest and deposits do so honestly. So does nearly every leak."""
        steps = [track.steps for track in self.tracks[1:]]
        scores = [each.sum() / (each.std() * np.sqrt(len(each)) or np.inf) for each in steps]
        return bool(min(scores) > _SURE_PROFIT)

    def growth(self, runs: Sequence[Run]) -> Array:
        tracks = [self.track(run) for run in runs]
        with np.errstate(all="ignore"):
            return np.array([np.log1p(t.steps).sum() if t else np.nan for t in tracks])

    def gains_and_loses(self) -> bool:
        """A cost, a count or an exposure does not. Nor may a leak, but that earns its bars."""
        steps = np.concatenate([track.steps for track in self.tracks])
        varied = len(np.unique(steps)) > 8 or (
            steps.min() < 0 < steps.max() and not steps.round().any()
        )
        return bool(varied and (steps.min() < 0 < steps.max() or self.timing is not None))


@dataclass(eq=False)
class Claim:
    """A printed figure, and the results of which it is a statistic. The best fit comes first."""

    place: Place | None
    figure: Figure | None
    kind: str
    results: list[Result]

    @property
    def words(self) -> str:
        return self.figure.label if self.figure else ""

    @property
    def line(self) -> str:
        return self.figure.line if self.figure else ""

    def __str__(self) -> str:
        if self.figure is None:
            return f"`{self.results[0].name}`"
        return f"`{self.figure.label[-50:] or self.kind} {self.figure.text}`"


class Finder:
    """`runs` are one on the real data and then one for each of `noises`."""

    def __init__(self, market: Market, runs: Sequence[Run], noises: Sequence[Course]) -> None:
        self.market, self.runs, self._noises = market, runs, noises
        self.loudness = [noise.loudness_of_bars(len(market.clock)) for noise in noises]
        self.printed = figures_in(runs[0].printed)
        same: dict[tuple[int, ...], list[Key]] = defaultdict(list)
        for key in runs[0].series:
            if all(key in run.series for run in runs):
                same[tuple(id(run.series[key]) for run in runs)].append(key)
        self.results = [
            Result(sorted(keys, key=lambda key: key.turn == BEST), shape, self)
            for keys in same.values()
            for shape in shapes_of(runs[0].series[keys[0]])
        ]

    @cached_property
    def returns(self) -> list[Array]:
        return [self.market.returns(noise) for noise in self._noises]

    @cached_property
    def moves(self) -> list[Array]:
        return [self.market.moves(noise) for noise in self._noises]

    def varying(self, runs: Sequence[Run]) -> tuple[list[Place], Array, Array]:
        """The figures that follow the data, their values in each run, and how exact those are."""
        printed = [figures_in(run.printed) for run in runs]
        places = list(printed[0])
        values = np.array([[p[at].value if at in p else np.nan for p in printed] for at in places])
        units = np.array([[p[at].unit if at in p else np.nan for p in printed] for at in places])
        if not places:
            return [], values, units
        middle = np.nanmedian(values, axis=1, keepdims=True)
        usual_gap = np.nanmean(np.abs(values - middle), axis=1, keepdims=True)
        loose = _LOOSENESS * np.minimum(np.abs(values), 5 * usual_gap)
        slack = 0.5 * np.fmin(units, units[:, :1] * 10) + loose
        spread = np.nanmax(values - 2 * slack, axis=1) - np.nanmin(values + 2 * slack, axis=1)
        enough = np.isfinite(values).sum(axis=1) >= max(len(self.runs), len(runs) * 2 // 3)
        kept = np.flatnonzero((spread > 0) & enough)[-_MOST_FIGURES:]
        return [places[at] for at in kept], values[kept], slack[kept]

    def claims(self, runs: Sequence[Run], among: Sequence[Result]) -> list[Claim]:
        """In the order printed. A few runs propose a match, and later ones must bear it out."""
        places, values, slack = self.varying(runs)
        found: dict[int, dict[Result, tuple[float, str]]] = defaultdict(dict)
        for result in among if places else ():
            for at, kind, misfit in _matches(result, runs, values, slack):
                is_profit = kind != TOTAL or _PROFIT.search(self.printed[places[at]].label)
                if is_profit and result.gains_and_loses():
                    found[at][result] = min((misfit, kind), found[at].get(result, (np.inf, "")))
        return [
            Claim(
                places[at],
                self.printed[places[at]],
                min(fits.values())[1],
                sorted(fits, key=lambda result: round(fits[result][0], 1)),
            )
            for at, fits in sorted(found.items())
        ]

    def finest(self, result: Result) -> Result:
        """The bar-by-bar series behind a monthly one or a list of trades, if it was recorded."""
        if result.timing or not np.isfinite(growth := result.growth(self.runs)).all():
            return result
        alike = (
            other
            for other in self.results
            if np.allclose(other.growth(self.runs), growth, rtol=0, atol=np.ptp(growth) / 50)
        )
        return next((other for other in alike if other.timing), result)

    def named(self, name: str) -> list[Result]:
        """By a variable, an attribute or a column. Whole names outrank their last parts."""

        def plain(text: str) -> str:
            return re.sub(r"\W+", ".", text).strip(".")

        wanted = plain(name)
        for matches in (wanted.__eq__, lambda text: text.endswith(f".{wanted}")):
            if found := [r for r in self.results if any(matches(plain(n)) for n in r.names)]:
                return found
        return [
            r
            for r in self.results
            if any(plain(n).startswith(f"{wanted}.") and "(" not in n for n in r.names)
        ]


def _likeness(profits: Array, logs: Array) -> Array:
    """The cosine between the profits and each instrument's returns, and then their average."""
    traded = np.flatnonzero(profits)
    span = slice(traded[0], traded[-1] + 1) if len(traded) else slice(None)
    ways, counts = (np.expm1(logs[:, span]), logs[:, span]), (logs[:, span] != 0).sum(0)
    held = np.vstack([*ways, *(way.sum(0) / np.maximum(counts, 1) for way in ways)])
    sizes = np.linalg.norm(held, axis=1) * np.linalg.norm(profits[span])
    cosines: Array = held @ profits[span] / np.where(sizes > 0, sizes, 1)
    return cosines


def _matches(
    result: Result, runs: Sequence[Run], printed: Array, slack: Array
) -> Iterator[tuple[int, str, float]]:
    """Each figure that is a multiple of one of the result's statistics, and how ill it fits."""
    present = [at for at, run in enumerate(runs) if result.key in run.series]
    rows = [statistics(runs[at].series[result.key], result.shape) for at in present]
    kinds: list[Statistic] = [each[0] for each in rows[0]]
    table = np.array(
        [[each[1:] for each in row] for row in rows]
    )  # run, statistic, (value, offset)
    with np.errstate(all="ignore"):
        # Figure, statistic, run. Divided by its slack, every residual should be within 1.
        weight = 1 / slack[:, None, present]
        x, u = table[:, :, 0].T * weight, table[:, :, 1].T * weight
        y = np.broadcast_to(printed[:, None, present] * weight, x.shape)
        known = np.isfinite(x + u + y)
        x, u, y = (np.where(known, each, 0) for each in (x, u, y))
        xx, uu, xu, xy, uy = ((a * b).sum(-1) for a, b in ((x, x), (u, u), (x, u), (x, y), (u, y)))
        offset = np.where(uu > 0, (xx * uy - xu * xy) / (xx * uu - xu**2), 0)
        scale = (xy - offset * xu) / xx
        residuals = np.abs(y - scale[..., None] * x - offset[..., None] * u)
    count = known.sum(-1)
    fits = (
        np.isfinite(scale)
        & ((residuals > 1.5).sum(-1) <= count // 12)
        & (count >= max(4, len(runs) // 2))
    )
    for at, number in zip(*np.nonzero(fits), strict=True):
        kind, times, plus = kinds[number], scale[at, number], offset[at, number]
        highest = _HIGHEST_CASH_RATE.get(kind.offset or "")
        is_rate = highest is None or (times > 0 and 0 < -plus / times < highest)
        is_scale = 0.01 < times < 2000 if kind.name == SHARPE else times > 0
        if is_rate and (is_scale or kind.name == DRAWDOWN):
            yield int(at), kind.name, residuals[at, number].mean() + bool(kind.offset) / 2
