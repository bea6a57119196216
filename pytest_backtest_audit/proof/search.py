"""Run trials until each result is proved to leak, or has been cut often enough."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from pytest_backtest_audit.causality.tracing.blame import Step
from pytest_backtest_audit.proof.coarse import CoarseReader
from pytest_backtest_audit.proof.data.market import Market
from pytest_backtest_audit.proof.jobs import Job, Run
from pytest_backtest_audit.proof.lab import Lab
from pytest_backtest_audit.proof.payoffs import Form
from pytest_backtest_audit.proof.readings import FineReader, Reader, Reading
from pytest_backtest_audit.proof.request import CannotTellError
from pytest_backtest_audit.proof.results import Result
from pytest_backtest_audit.proof.tracing import PositionSearch, trace_change
from pytest_backtest_audit.proof.trials import Planner, Trial

_FEWEST_CUTS = 2
_ENOUGH_PAID = 2
_RUNS_TO_FINISH = 50
_MOST_REPEATS = 10


@dataclass(eq=False)
class Case:
    """What is known of one result. `proof` is the reading that shows its leak."""

    reader: Reader
    planner: Planner
    readings: list[Reading] = field(default_factory=list)
    proof: Reading | None = None
    steps: list[Step] | None = None
    searched: bool = False
    sought: int = 0  # cuts that were added because it seldom held a position

    @property
    def cuts(self) -> list[Reading]:
        """Those that could have shown a leak."""
        return [reading for reading in self.readings if reading.past]

    @property
    def held(self) -> int:
        """The cuts at which the moved bar was earned."""
        return sum(bool(each.payoff and each.payoff.is_held) for each in self.readings)

    def of_form(self, *forms: Form) -> list[Reading]:
        return [reading for reading in self.readings if reading.form in forms]

    @property
    def suspects(self) -> list[Reading]:
        return self.of_form(Form.FREE, Form.CURVED)

    @property
    def clue(self) -> Trial | None:
        """A trial that would make a proof, if it were repeated at other bars of its kind."""
        for reading in self.of_form(Form.FREE, *([] if self.searched else [Form.CURVED])):
            kin = [each for each in self.readings if each.trial.family is reading.trial.family]
            if len(kin) < (_MOST_REPEATS if reading.form is Form.FREE else _FEWEST_CUTS):
                return reading.trial
        return None

    @property
    def doubt(self) -> str | None:
        if doubt := next((each.doubt for each in self.readings if each.doubt), None):
            return doubt
        if len(self.of_form(Form.FREE)) > min(len(self.of_form(Form.PAID)) / 3, 1):
            return "its position seemed to know its own bar, but too seldom to be sure"
        if len(self.cuts) >= _FEWEST_CUTS:
            return self._why_untested() if self.sought and not self.held else None
        failed = (run.error for each in self.readings for run in each.trial.runs if run.error)
        if error := next(failed, None):
            return f"on altered data {error}"
        return "it did not respond to later data at enough cuts, or it hardly trades"

    def _why_untested(self) -> str:
        if self.reader.result.timing:
            return "it held no position on any of the bars that were moved"
        return "no trade followed a bar that was moved. Mark the equity to market on every bar"


class Search:
    def __init__(self, lab: Lab, results: Sequence[Result], cuts: int) -> None:
        self._lab, self._cuts = lab, cuts
        numbers = count()
        self.cases = {
            result: Case(_reader(result, lab.market), Planner(result, lab.market, numbers))
            for result in results
        }
        self.trials: list[Trial] = []
        self._positions: dict[object, list[Step]] = {}
        self._repeatable: set[tuple[int, int]] = set()

    @property
    def runs(self) -> list[Run]:
        return [run for trial in self.trials for run in trial.runs if not run.error]

    def cut(self, main: Result) -> None:
        case = self.cases[main]
        self._pursue(case, self._cuts if main.timing else max(self._cuts * 5 // 8, 2))
        self._seek_positions(case)
        if main.earns_on_noise:  # no proof, but reason enough to look harder
            self._pursue(case, 3 * self._cuts)

    def repeat(self, earlier: Case) -> Case:
        """Make the cuts that proved a leak again, for the only result here, and follow any clue."""
        (case,) = self.cases.values()
        assert earlier.proof is not None
        shown = [earlier.proof, *([] if earlier.proof.change else earlier.suspects)]
        trials = list(dict.fromkeys(reading.trial for reading in shown))[:_FEWEST_CUTS]
        self._run([Trial(trial.bar, trial.courses, trial.family) for trial in trials])
        self._pursue(case, _FEWEST_CUTS)
        self._seek_positions(case)
        return case

    def _seek_positions(self, case: Case) -> None:
        """A bar on which it holds nothing says nothing of a position that knows its bar."""
        while not case.proof and case.held < max(self._cuts // 3, 1) and case.sought < self._cuts:
            if case.sought and self._lab.runner.left < _RUNS_TO_FINISH:
                return
            size = max(self._cuts // 2, 2)
            case.sought += size
            self._run([case.planner.next(family=case.planner.held) for _ in range(size)])
            self._pursue(case, _FEWEST_CUTS)

    def settle(self, results: Collection[Result]) -> None:
        """Every trial is read for every result, so these seldom need any of their own."""
        self.cases = {result: case for result, case in self.cases.items() if result in results}
        for case in self.cases.values():
            self._pursue(case, _FEWEST_CUTS)
        if any(case.proof for case in self.cases.values()):  # a figure that is spared must earn it
            for case in self.cases.values():
                self._pursue(case, self._cuts * 3 // 4)

    def _pursue(self, case: Case, wanted: int) -> None:
        spare = wanted + self._cuts
        self._look_for_position(case)
        while not case.proof and spare > 0 and (len(case.cuts) < wanted or case.clue):
            if len(case.cuts) >= self._cuts and self._lab.runner.left < _RUNS_TO_FINISH:
                return
            size = min(max(self._lab.runner.jobs // 3 + 1, 2), max(wanted - len(case.cuts), 1))
            clue, planner = case.clue, case.planner
            # A clue that turned up on a bar like any other may show more often at an entry.
            at_entry = clue and not clue.family.trades and len(self.trials) % 2
            first = planner.next(clue, planner.entries if at_entry else None)
            self._run([first, *(planner.next() for _ in range(size - 1))])
            spare -= size
            self._look_for_position(case)

    def _run(self, trials: list[Trial]) -> None:
        started = [[self._lab.start(course) for course in trial.courses] for trial in trials]
        nudging = []
        for trial, runs in zip(trials, started, strict=True):
            trial.runs = [run.result() for run in runs]
            if any(self._needs_nudges(case, trial) for case in self.cases.values()):
                nudging.append((trial, [self._lab.start(course) for course in trial.nudges]))
        for trial, runs in nudging:
            trial.nudged = [run.result() for run in runs]
        for trial, _ in nudging:
            cases = (case for case in self.cases.values() if not case.proof)
            if any(case.reader.read(trial).wants_variants for case in cases):
                variants = trial.variants(self._lab.market.has_ranges)
                begun = {each: list(map(self._lab.start, variants[each])) for each in variants}
                trial.varied = {each: [run.result() for run in begun[each]] for each in begun}
        self.trials += trials
        for case in self.cases.values():
            case.readings += map(case.reader.read, trials)
            case.proof = case.proof or self._proof(case)

    def _needs_nudges(self, case: Case, trial: Trial) -> bool:
        reading = case.reader.read(trial)
        if case.proof or not (reading.wants_nudges and reading.payoff):
            return False
        is_explained = len(case.of_form(Form.PAID, Form.CURVED)) >= _ENOUGH_PAID and not case.clue
        return not is_explained or (trial.family.trades and not reading.payoff.loses)

    def _proof(self, case: Case) -> Reading | None:
        if changed := [reading for reading in case.readings if reading.change]:
            proof = max(changed, key=lambda each: each.change.total if each.change else 0)
            assert proof.change is not None
            self._require_repeatable(case, proof, proof.change.runs)
            self._require_more_than_chance(case, proof, proof.change.runs)
            return proof
        free = {reading.trial.bar: reading for reading in case.of_form(Form.FREE)}
        # A stop or a strike may lie at the previous price by chance, but not time after time.
        if len(free) >= (3 if len(case.of_form(Form.PAID)) >= len(free) else 2):
            return free[min(free)]
        return None

    def _require_repeatable(self, case: Case, reading: Reading, runs: Sequence[int]) -> None:
        trial = reading.trial
        runs = [run for run in runs if (id(trial), run) not in self._repeatable]
        for run, again in zip(runs, self._lab.run([trial.courses[r] for r in runs]), strict=True):
            one, other = case.reader.row(trial.runs[run]), case.reader.row(again)
            if (
                one is None
                or other is None
                or one.shape != other.shape
                or not np.allclose(one, other, 1e-7, 1e-12)
            ):
                raise CannotTellError(
                    f"`{case.reader.result.name}` came out differently on the same data. Seed its "
                    "random numbers, and do not read the clock"
                )
            self._repeatable.add((id(trial), run))

    def _require_more_than_chance(self, case: Case, reading: Reading, runs: Sequence[int]) -> None:
        """One instrument's later trades may use up random numbers that the next one's past gets."""
        one, other = (reading.trial.runs[run] for run in runs)
        if one.draws == other.draws:
            return
        job = Job(self._lab.script, salted=True)
        salted = self._lab.start(reading.trial.courses[runs[0]], job).result()
        rows = [row for run in (one, other, salted) if (row := case.reader.row(run)) is not None]
        past = min(case.reader.past(reading.trial), *map(len, rows))
        by_data, *by_chance = (
            np.abs(rows[0][:past] - row[:past]).max(initial=0) for row in rows[1:]
        )
        if not by_chance or by_data < 3 * by_chance[0]:
            raise CannotTellError(
                "how many random numbers it draws depends on later data, and its past changes "
                "with them. Give each instrument a generator of its own, or draw for every bar"
            )

    def _look_for_position(self, case: Case) -> None:
        """A profit that curves is a proof only if the position is found, on two bars."""
        curved = case.suspects
        if case.proof or case.searched or len(curved) < 2 or not case.reader.result.timing:
            return
        case.searched = True
        first, second = sorted(curved, key=lambda reading: reading.trial.bar)[:2]
        assert first.payoff is not None
        # An equity curve and its returns have the same position, if any.
        key = first.trial, *(first.payoff.profits / np.abs(first.payoff.profits).max()).round(2)
        if key not in self._positions:
            steps = PositionSearch(self._lab, case.reader, first).find(both_ways=True)
            sites = {step.site for step in steps}
            recurs = steps and PositionSearch(self._lab, case.reader, second).find(True, sites)
            self._positions[key] = steps if recurs else []
        if self._positions[key]:
            case.proof, case.steps = first, self._positions[key]

    def trace(self, case: Case) -> list[Step]:
        """A proof stands though its line is not found."""
        proof = case.proof
        assert proof is not None
        try:
            if proof.change:
                case.steps = trace_change(self._lab, case.reader, proof)
            elif case.steps is None:
                case.steps = PositionSearch(self._lab, case.reader, proof).find(both_ways=False)
        except Exception:  # the budget, or a value that cannot be compared
            case.steps = []
        return case.steps


def _reader(result: Result, market: Market) -> Reader:
    return (FineReader if result.timing else CoarseReader)(result, market)
