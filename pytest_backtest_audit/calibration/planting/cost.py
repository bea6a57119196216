"""What a model would be sent, reckoned before anything is."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from pytest_backtest_audit.auditors.model import listing, prompts
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens
from pytest_backtest_audit.calibration.planting.experiment import Experiment
from pytest_backtest_audit.calibration.planting.log import Run
from pytest_backtest_audit.calibration.planting.runner import pending, pending_untouched
from pytest_backtest_audit.findings import NotAuditedError


def estimate(experiment: Experiment, run: Run) -> str:
    project, identity = experiment.project, run.condition.identity

    @cache
    def file_tokens(path: Path) -> int:
        try:
            lines = listing.read_lines(project.read(path), project.root, ())
        except NotAuditedError:
            return 0
        return estimate_tokens(listing.render(lines))

    mode, persona = identity.get("prompt"), identity.get("persona")
    ours = mode in prompts.MODES and persona in prompts.PERSONAS
    instructions = estimate_tokens(prompts.system_prompt(str(mode), str(persona))) if ours else 0
    audits = pending_untouched(experiment, run)
    audits += [path for plant in pending(experiment, run) for path in plant.backtests]
    files = (file for path in audits for file in (path, *project.imported_paths(path)))
    tokens = instructions * len(audits) + sum(map(file_tokens, files))
    return (
        f"{len(audits):,} audits by {identity.get('model', 'the model')}, about {tokens:,} input "
        "tokens, less what the cache holds. `--sample` and `--token-budget` limit that."
    )
