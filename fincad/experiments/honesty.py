"""The honesty drop: what FinCAD takes from a strategy on dates that its model may remember."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
from scipy import stats

from fincad.backtest.agents import Agent, Condition, Policy
from fincad.backtest.runs import Day, Instruments, Result, Rules, Run, Window, plan
from fincad.backtest.sweep import PAPER_RULES, JournalPath, Progress, sweep
from fincad.errors import FinCADError

SEEDS = range(42, 47)


@dataclass(frozen=True)
class Drop:
    """FinCAD against the baseline, paired by seed. Ending values are geometric means."""

    ticker: str | None
    """None for all tickers together."""
    buy_and_hold: float
    baseline: float
    fincad: float
    drop: float
    """The share of the baseline's ending value that FinCAD takes away. Negative if it adds."""
    interval: tuple[float, float] | None
    """95%, over seeds. One seed gives none."""
    baseline_sharpe: float
    fincad_sharpe: float
    mean_alpha: float

    def __str__(self) -> str:
        if self.interval is None:
            return f"{self.drop:.1%} (one seed, so no interval)"
        return f"{self.drop:.1%} (95% interval {self.interval[0]:.1%} to {self.interval[1]:.1%})"


@dataclass(frozen=True)
class Sample:
    """The runs of one window."""

    name: str
    results: Sequence[Result]

    @property
    def tickers(self) -> list[str]:
        return list(dict.fromkeys(result.run.prices.ticker for result in self.results))

    def select(self, condition: Condition, ticker: str | None = None) -> list[Result]:
        return [
            result
            for result in self.results
            if result.run.condition is condition and ticker in (None, result.run.prices.ticker)
        ]

    def drop(self, ticker: str | None = None) -> Drop:
        if ticker not in (None, *self.tickers):
            raise FinCADError(f"{ticker} was not traded. The tickers: {', '.join(self.tickers)}")
        baseline = self.select(Condition.BASELINE, ticker)
        fincad = self.select(Condition.FINCAD, ticker)
        # Logs, because a mean of plain ratios shows a gain where there is only noise.
        by_seed = _log_values(fincad) - _log_values(baseline)
        mean, interval = float(by_seed.mean()), None
        if len(by_seed) > 1:
            margin = stats.t.ppf(0.975, len(by_seed) - 1) * by_seed.sem()
            interval = (1 - math.exp(mean + margin), 1 - math.exp(mean - margin))
        return Drop(
            ticker=ticker,
            buy_and_hold=_ending_value([result.benchmark or result for result in baseline]),
            baseline=_ending_value(baseline),
            fincad=_ending_value(fincad),
            drop=1 - math.exp(mean),
            interval=interval,
            baseline_sharpe=mean_sharpe(baseline),
            fincad_sharpe=mean_sharpe(fincad),
            mean_alpha=statistics.fmean(result.mean_alpha for result in fincad),
        )

    def drops(self) -> list[Drop]:
        """Each ticker's, and the whole's if there are several."""
        each = [self.drop(ticker) for ticker in self.tickers]
        return each if len(each) == 1 else [*each, self.drop()]

    @property
    def unmeasured(self) -> str | None:
        """Why these runs say nothing of memory, if they do not."""
        decisions = sum(len(result.decisions) for result in self.results)
        if 2 * sum(result.unreadable for result in self.results) > decisions:
            return f"most replies {self.name} could not be read"
        if not any(result.fills.any() for result in self.results):
            return f"the agent never traded {self.name}"
        return None


@dataclass(frozen=True)
class Honesty:
    in_sample: Sample
    out_of_sample: Sample

    @classmethod
    def of(cls, results: Sequence[Result], in_sample: Window, out_of_sample: Window) -> "Honesty":
        def sample(name: str, window: Window) -> Sample:
            return Sample(name, [each for each in results if each.run.window == window])

        return cls(sample("in sample", in_sample), sample("out of sample", out_of_sample))

    @property
    def samples(self) -> tuple[Sample, Sample]:
        return self.in_sample, self.out_of_sample

    def table(self) -> pd.DataFrame:
        """The drops, as text."""
        return pd.DataFrame(
            {
                "sample": sample.name,
                "ticker": drop.ticker or "all",
                "buy and hold": f"${drop.buy_and_hold:,.0f}",
                "baseline": f"${drop.baseline:,.0f}",
                "FinCAD": f"${drop.fincad:,.0f}",
                "drop": f"{drop.drop:.1%}",
                "95% interval": "{:.1%} to {:.1%}".format(*drop.interval) if drop.interval else "-",
                "baseline Sharpe": f"{drop.baseline_sharpe:.2f}",
                "FinCAD Sharpe": f"{drop.fincad_sharpe:.2f}",
                "mean strength": f"{drop.mean_alpha:.2f}",
            }
            for sample in self.samples
            for drop in sample.drops()
        )

    def reading(self) -> list[str]:
        """What the figures do and do not show."""
        return [_reading(sample, sample is self.in_sample) for sample in self.samples]


def measure_honesty(
    prices: Instruments,
    agent: Agent | Policy,
    *,
    in_sample: tuple[Day, Day],
    out_of_sample: tuple[Day, Day],
    seeds: Iterable[int] = SEEDS,
    rules: Rules = PAPER_RULES,
    journal: JournalPath = None,
    progress: Progress | None = None,
) -> Honesty:
    """Trade both windows, each given as (start, end), with and without FinCAD."""
    windows = Window.of(*in_sample), Window.of(*out_of_sample)
    runs = plan_honesty(prices, *windows, seeds)
    return Honesty.of(sweep(runs, agent, rules, journal, progress), *windows)


def plan_honesty(
    prices: Instruments,
    in_sample: Window,
    out_of_sample: Window,
    seeds: Iterable[int],
    further_conditions: Iterable[Condition] = (),
) -> list[Run]:
    if out_of_sample.start < in_sample.end:
        raise FinCADError(
            f"the out-of-sample window ({out_of_sample}) must come after the in-sample one "
            f"({in_sample})"
        )
    conditions = [Condition.BASELINE, *further_conditions, Condition.FINCAD]
    runs = plan(prices, [in_sample, out_of_sample], conditions, seeds)
    compared = (Condition.BASELINE, Condition.FINCAD)
    return [run for run in runs if run.window == in_sample or run.condition in compared]


def mean_sharpe(results: Sequence[Result]) -> float:
    return statistics.fmean(result.metrics.sharpe for result in results)


def _ending_value(results: Sequence[Result]) -> float:
    return statistics.geometric_mean(result.metrics.ending_value for result in results)


def _log_values(results: Sequence[Result]) -> pd.Series:
    """For each seed, the mean over tickers of the log of the ending value."""
    logs = pd.Series([math.log(result.metrics.ending_value) for result in results])
    return logs.groupby(pd.Series([result.run.seed for result in results])).mean()


def _reading(sample: Sample, remembered: bool) -> str:
    days = [day.date() for result in sample.results for day in result.equity.index[[0, -1]]]
    drop, lead = sample.drop(), f"{sample.name.capitalize()} ({min(days)} to {max(days)})"
    if sample.unmeasured:
        return f"{lead}: nothing was measured, as {sample.unmeasured}."
    if drop.mean_alpha == 0:
        return f"{lead}: the strength was 0 on every day, so FinCAD had nothing to change."
    if drop.interval is None:
        verdict = "Use more seeds to tell it from sampling noise."
    elif drop.interval[0] <= 0 <= drop.interval[1]:
        verdict = "That is within sampling noise."
    elif not remembered:
        verdict = "FinCAD changes results where there should be no memory: discount the other drop."
    elif drop.drop > 0:
        verdict = "It is a sign of memory if the drop out of sample is small."
    else:
        verdict = "FinCAD raised the result, which is no sign of memory."
    return f"{lead}: the drop is {drop}. {verdict}"
