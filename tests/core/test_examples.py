"""The backtests under `examples/`, which `make demo` and the workflows audit."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
# The class of each backtest's flaw, and the file in which it enters.
FLAWS = {
    "breakout.py": ("unrealistic_fills_costs", "breakout.py"),
    "forecast.py": ("overlapping_label_leakage", "forecast.py"),
    "momentum.py": ("lookahead_bias", "momentum.py"),
    "reversion.py": ("full_sample_leakage", "indicators.py"),
    "tuning.ipynb": ("data_snooping", "tuning.ipynb"),
}


def test_each_flawed_example_fails_for_its_own_flaw(desk, monkeypatch):
    monkeypatch.chdir(EXAMPLES / "flawed")
    outcome = desk.check("--no-cache")
    found = {
        name: {(each["flaw"], each["evidence"][0]["path"]) for each in module["findings"]}
        for name, module in outcome.modules.items()
        if module["status"] == "failed"
    }
    assert found == {name: {flaw} for name, flaw in FLAWS.items()}
    assert outcome.status == 1


def test_the_repaired_examples_pass_without_a_warning(desk, monkeypatch):
    monkeypatch.chdir(EXAMPLES / "repaired")
    outcome = desk.check("--no-cache")
    found = {name: module["findings"] for name, module in outcome.modules.items()}
    assert found == {name: [] for name in FLAWS}
    assert outcome.status == 0


@pytest.mark.parametrize("name", FLAWS)
def test_an_example_runs_and_its_repair_changes_the_result(name, tmp_path, monkeypatch, capsys):
    walk = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, (800, 4)).cumsum()).reshape(-1, 4)
    bars = {"open": walk[:, 0], "high": walk.max(1), "low": walk.min(1), "close": walk[:, -1]}
    dates = pd.bdate_range("2020-01-01", periods=len(walk), name="date")
    pd.DataFrame(bars, dates).to_csv(tmp_path / "prices.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    results = []
    for side in ("flawed", "repaired"):
        script = EXAMPLES / side / name
        monkeypatch.syspath_prepend(script.parent)
        if script.suffix == ".ipynb":
            cells = [c for c in json.loads(script.read_bytes())["cells"] if "outputs" in c]
            script = tmp_path / "cells.py"
            script.write_text("\n".join("".join(cell["source"]) for cell in cells))
        runpy.run_path(str(script))
        sys.modules.pop("indicators", None)
        results.append(float(capsys.readouterr().out.split()[-1].strip("%").replace(",", "")))
    assert np.isfinite(results).all()
    assert results[0] != results[1]
