"""The log of a planting: its plants, and each audit as it ends. Reports are made from it alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pytest_backtest_audit.calibration.journal import PLANTING, Journal
from pytest_backtest_audit.calibration.log import Condition
from pytest_backtest_audit.calibration.planting.diffs import Diff
from pytest_backtest_audit.calibration.planting.verdicts import Reading, Verdict


@dataclass(frozen=True)
class Plan:
    """`offered` counts the leaks that could have been planted, and `backtests` all of the run's."""

    seed: int
    offered: int
    backtests: int
    diffs: Sequence[Diff]


@dataclass(frozen=True)
class Run:
    """`untouched` is keyed by a backtest's name, and `verdicts` by a plant's id."""

    condition: Condition
    plan: Plan
    untouched: dict[str, Reading] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)


class Log(Journal):
    """Only ever appended to. A run that starts again supersedes its earlier lines."""

    kind = PLANTING
    version = 1

    def __init__(self, path: Path) -> None:
        self.runs: dict[str, Run] = {}
        super().__init__(path)

    def start(self, condition: Condition, plan: Plan) -> Run:
        self._append({"run": condition.key, "condition": asdict(condition), "plan": asdict(plan)})
        return self.runs[condition.key]

    def add_untouched(self, run: Run, reading: Reading) -> None:
        self._append({"run": run.condition.key, "untouched": asdict(reading)})

    def add_verdict(self, run: Run, plant: str, verdict: Verdict) -> None:
        self._append({"run": run.condition.key, "plant": plant, "verdict": asdict(verdict)})

    def _take(self, entry: dict[str, Any]) -> None:
        key = entry["run"]
        if plan := entry.get("plan"):
            diffs = [Diff(**each) for each in plan["diffs"]]
            self.runs.pop(key, None)  # so that the latest run comes last
            condition = Condition.from_json(entry["condition"])
            self.runs[key] = Run(condition, Plan(**plan | {"diffs": diffs}))
        elif reading := entry.get("untouched"):
            self.runs[key].untouched[reading["path"]] = Reading.from_json(reading)
        else:
            self.runs[key].verdicts[entry["plant"]] = Verdict.from_json(entry["verdict"])
