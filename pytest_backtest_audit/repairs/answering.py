"""What a worker does with the questions about one module."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pytest_backtest_audit.analysis.conventions import Conventions
from pytest_backtest_audit.auditors.static import TREE_BUDGET_BYTES
from pytest_backtest_audit.findings import Repair
from pytest_backtest_audit.repairs.search import Search
from pytest_backtest_audit.repairs.second_audit import Key
from pytest_backtest_audit.sources import Project


@dataclass(frozen=True)
class Answering:
    """A question asks for a finding's `repair`, or for the `effect` here of another module's."""

    project: Project
    conventions: Mapping[Path, Conventions]
    questions: Mapping[Path, Sequence[Mapping[str, Any]]]

    def __call__(self, module: Path) -> list[Any]:
        self.project.release_trees(TREE_BUDGET_BYTES)
        search = Search(module, self.project, self.conventions[module])
        answers = []
        for question in self.questions[module]:
            try:
                answers.append(_answer(search, question))
            except Exception:
                answers.append(None)  # the finding stands without a repair, so the verdict holds
        return answers


def _answer(search: Search, question: Mapping[str, Any]) -> Any:
    if "effect" in question:
        edits = Repair.from_json(question["repair"]).edits
        harmed, gone = search.effect(edits, Key(*question["effect"]), retimed=question["retimed"])
        return {"harmed": harmed, "gone": gone}
    found = search.repair(Key(*question["repair"]), question["frozen"])
    return found and {"repair": asdict(found[0]), "retimed": found[1]}
