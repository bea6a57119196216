"""A script, its data, and runs of the one on altered copies of the other."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from pytest_backtest_audit.causality.steering import Course
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.jobs import Job, Key, Run, Script
from pytest_backtest_audit.proof.request import CannotTellError
from pytest_backtest_audit.proof.results import Finder
from pytest_backtest_audit.proof.runner import Runner

_NOISES, _MOST_NOISES = 3, 9


class Lab:
    """Once `wanted` is set, runs record only those series, and cost as plain ones do."""

    def __init__(self, runner: Runner, script: Script, market: Market) -> None:
        self.runner, self.script, self.market = runner, script, market
        self.wanted: frozenset[Key] | None = None

    def start(self, course: Course, job: Job | None = None) -> Future[Run]:
        planned = replace(job or Job(self.script), wanted=self.wanted)

        def prepare(folder: Path) -> Job:
            return replace(planned, copies=self.market.write(course, folder))

        return self.runner.submit(prepare)

    def run(self, courses: Sequence[Course]) -> list[Run]:
        return [started.result() for started in [self.start(course) for course in courses]]

    def finder(self, real: Run) -> Finder:
        """Its series on the real data, and on noise."""
        done: dict[Course, Run] = {}
        tried: list[Run] = []
        while len(done) < _NOISES:
            if len(tried) >= _MOST_NOISES or (tried and not done):
                raise CannotTellError(f"on altered data {next(r.error for r in tried if r.error)}")
            noises = [Course(len(tried) + at) for at in range(_NOISES - len(done))]
            tried += (runs := self.run(noises))
            done |= {noise: run for noise, run in zip(noises, runs, strict=True) if not run.error}
        return Finder(self.market, [real, *done.values()], list(done))
