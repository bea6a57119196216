"""A script, its data, and runs of the one on altered copies of the other."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from pytest_backtest_audit.causality.steering import Course
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.jobs import Job, Key, Run, Script
from pytest_backtest_audit.proof.runner import Runner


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
