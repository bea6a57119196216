"""Pairing the rows that a model was trained on with those that it is used on."""

from __future__ import annotations

from typing import NamedTuple

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark
from pytest_backtest_audit.analysis.domains.linear import ZERO, Linear
from pytest_backtest_audit.analysis.ledger import Validation
from pytest_backtest_audit.analysis.run import Run


class Training(NamedTuple):
    label: Facts
    features_lead: Linear  # hand-cut windows may be stamped at their start


def validate(run: Run, fitted: Mark, features: Facts) -> None:
    """Note that a model is used at these rows, or at this moment."""
    if not isinstance(fitted.detail, Training):
        return
    time = None
    if features.rows is None:
        times = [r.time for r in features.reach if r.time.anchor is fitted.rows.stop.anchor]
        if not times or run.timeline is None:
            return
        time = max([*times, run.timeline.now + (run.timeline.base or ZERO)], key=_nominal)
    used = run.step("decision: the model is tested from here on")
    trail = (
        fitted.trail[0]._replace(label="path: the model is trained on these rows"),
        *fitted.trail[1:2],
    )
    run.ledger.validations.append(
        Validation(used, *fitted.detail, fitted.rows, features.rows, time, trail)
    )


def _nominal(time: Linear) -> float:
    return time.nominal
