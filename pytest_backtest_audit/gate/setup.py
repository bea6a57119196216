"""How far a project has got with the gate, and how its run was asked for."""

from __future__ import annotations

import os
from typing import NamedTuple

from pytest_backtest_audit.config import Settings
from pytest_backtest_audit.options import Options

_PULL_REQUEST_VARIABLES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_IID")


class Setup(NamedTuple):
    options: Options
    has_baseline: bool
    has_model: bool
    names_orders: bool
    has_proofs: bool
    judges_a_change: bool

    @classmethod
    def of(cls, options: Options, settings: Settings) -> Setup:
        providers = {name: each.provider for name, each in settings.auditors.items()}
        return cls(
            options,
            has_baseline=settings.baseline_file.exists(),
            has_model=any(providers.get(n) != "static" for n in (*providers, *options.auditors)),
            names_orders=bool(settings.order_functions),
            has_proofs=bool(settings.prove),
            judges_a_change=bool(options.changed_since or options.config_from or options.as_changed)
            or any(map(os.environ.get, _PULL_REQUEST_VARIABLES)),
        )
