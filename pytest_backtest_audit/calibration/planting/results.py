"""The figures of a run, the limits that it is held to, and its JSON form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pytest_backtest_audit.calibration.flags import Request
from pytest_backtest_audit.calibration.planting.diffs import Diff
from pytest_backtest_audit.calibration.planting.log import Run
from pytest_backtest_audit.calibration.planting.operators import NAMES
from pytest_backtest_audit.calibration.planting.verdicts import Outcome, Verdict
from pytest_backtest_audit.calibration.results import labels, rates
from pytest_backtest_audit.calibration.scorer import Rate

JSON_VERSION = 1
LOWER_BOUND = (
    "Some plants reach no trade and so are no leak: the share that is blocked is a lower bound."
)
_UNFINISHED = Verdict(Outcome.NOT_AUDITED, error="the run stopped before this plant")


@dataclass(frozen=True)
class Trial:
    """A plant and its fate. `note` says what may explain a silence."""

    diff: Diff
    verdict: Verdict
    note: str


@dataclass(frozen=True)
class Tally:
    trials: Sequence[Trial]

    def with_outcome(self, *outcomes: Outcome) -> list[Trial]:
        return [trial for trial in self.trials if trial.verdict.outcome in outcomes]

    @property
    def not_audited(self) -> int:
        return len(self.with_outcome(Outcome.NOT_AUDITED))

    def rate(self, outcome: Outcome) -> Rate:
        """Among the plants that were audited."""
        return Rate(len(self.with_outcome(outcome)), len(self.trials) - self.not_audited)

    def by_operator(self) -> dict[str, Tally]:
        names = dict.fromkeys([*NAMES, *(trial.diff.operator for trial in self.trials)])
        groups = {name: [t for t in self.trials if t.diff.operator == name] for name in names}
        return {name: Tally(trials) for name, trials in groups.items() if trials}


class Result:
    def __init__(self, run: Run) -> None:
        self.run = run
        trials = [self._trial(diff) for diff in run.plan.diffs]
        self.leaks = Tally([trial for trial in trials if trial.diff.leak])
        self.controls = Tally([trial for trial in trials if not trial.diff.leak])
        self.all = Tally(trials)
        self.complete = len(run.verdicts) == len(trials)
        readings = sorted(run.untouched.values(), key=lambda reading: reading.path)
        self.unreadable = [reading for reading in readings if reading.error]
        # As in the gate, a backtest that fails is not called unchecked.
        self.unchecked = [
            reading.path
            for reading in readings
            if not (reading.checked or reading.error or any(r.blocks for r in reading.remarks))
        ]
        self.unchecked_share = Rate(len(self.unchecked), run.plan.backtests)

    def _trial(self, diff: Diff) -> Trial:
        verdict, note = self.run.verdicts.get(diff.id, _UNFINISHED), ""
        if diff.leak and verdict.outcome is Outcome.SILENT:
            readings = [self.run.untouched[name] for name in diff.backtests]
            if any(
                (old.path, old.cell) == (diff.path, diff.cell)
                and old.line <= diff.line <= old.end_line
                for reading in readings
                for old in reading.remarks
            ):
                note = "the untouched line already has a finding"
            elif not any(reading.checked and not reading.error for reading in readings):
                note = "no trade was judged in the backtests that reach it"
        return Trial(diff, verdict, note)

    def breaches(self, request: Request) -> list[str]:
        recall, fpr = self.leaks.rate(Outcome.BLOCKED), self.controls.rate(Outcome.BLOCKED)
        found = []
        if recall.value is not None and recall.value < (request.min_recall or 0):
            found.append(f"recall {recall} is below {request.min_recall:.1%}")
        if fpr.value is not None and request.max_fpr is not None and fpr.value > request.max_fpr:
            found.append(f"false-positive rate {fpr} is above {request.max_fpr:.1%}")
        return found

    def shortfall(self, request: Request) -> str | None:
        """Why this is not a measurement of the auditor, or cannot vouch for a limit."""
        leaks, controls = self.leaks, self.controls
        if not self.run.plan.backtests:
            return "no backtest was found; `audit-backtests list --all` says why"
        if not leaks.trials:
            return "the backtests have no lag, window, fill, split or cost to plant a leak in"
        if not self.complete:
            return f"only {len(self.run.verdicts)} of {len(self.all.trials)} plants were audited"
        if leaks.not_audited == len(leaks.trials):
            return f"no leak was audited, the first because of: {leaks.trials[0].verdict.error}"
        if request.max_fpr is not None and not controls.trials:
            return "there is no control, so `--max-fpr` cannot be checked"
        blocked = leaks.rate(Outcome.BLOCKED).count / len(leaks.trials)
        alarms = len(controls.with_outcome(Outcome.BLOCKED, Outcome.NOT_AUDITED))
        too_many = request.max_fpr is not None and alarms / len(controls.trials) > request.max_fpr
        if (blocked < (request.min_recall or 0) or too_many) and not self.breaches(request):
            return f"a limit hangs on the {self.all.not_audited} plants that were not audited"
        return None


def labelled(runs: Sequence[Run]) -> dict[str, Result]:
    return dict(zip(labels([run.condition for run in runs]), map(Result, runs), strict=True))


def to_json(results: Sequence[Result]) -> dict[str, Any]:
    return {"version": JSON_VERSION, "caveat": LOWER_BOUND, "runs": list(map(_run, results))}


def _run(result: Result) -> dict[str, Any]:
    condition, plan = result.run.condition, result.run.plan
    return {
        **{axis: value for axis, value in condition.axes.items() if axis != "surface"},
        "model": condition.identity.get("model"),
        "complete": result.complete,
        "sample": condition.sample,
        "seed": plan.seed,
        "leaks_offered": plan.offered,
        **rates(
            recall=result.leaks.rate(Outcome.BLOCKED), fpr=result.controls.rate(Outcome.BLOCKED)
        ),
        "modules": {
            "total": plan.backtests,
            "unchecked": len(result.unchecked),
            "unchecked_share": result.unchecked_share.value,
            "unchecked_paths": result.unchecked,
            "not_audited": [{"path": each.path, "error": each.error} for each in result.unreadable],
        },
        "leaks": _breakdown(result.leaks),
        "controls": _breakdown(result.controls),
        "blind_spots": list(map(_plant, result.leaks.with_outcome(Outcome.SILENT))),
        "false_alarms": list(map(_plant, result.controls.with_outcome(Outcome.BLOCKED))),
        "plants": list(map(_plant, result.all.trials)),
    }


def _breakdown(tally: Tally) -> dict[str, Any]:
    parts = {name: _figures(part) for name, part in tally.by_operator().items()}
    return _figures(tally) | {"by_operator": parts}


def _figures(tally: Tally) -> dict[str, Any]:
    figures: dict[str, Any] = {"planted": len(tally.trials), "not_audited": tally.not_audited}
    for outcome in (Outcome.BLOCKED, Outcome.WARNED, Outcome.SILENT):
        rate = tally.rate(outcome)
        figures |= {outcome.value: rate.count, **rates(**{f"{outcome}_rate": rate})}
    return figures


def _plant(trial: Trial) -> dict[str, Any]:
    verdict = trial.verdict
    return asdict(trial.diff) | {
        "outcome": verdict.outcome,
        "finding": verdict.remark and asdict(verdict.remark),
        "error": verdict.error or None,
        "note": trial.note or None,
    }
