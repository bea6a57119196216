"""The audit function, with several auditors, and auditors from other packages."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_backtest_audit.auditors import Audit
from pytest_backtest_audit.config import AuditorSettings, Settings
from pytest_backtest_audit.findings import Flaw, ModuleResult, Severity, Status, UsageError
from pytest_backtest_audit.gate.audit import audit
from pytest_backtest_audit.sources import Project
from tests.core.support import CLEAN, Scripted, finding, write


@pytest.fixture
def judge(tmp_path):
    write(tmp_path, {"a.py": CLEAN, "b.py": CLEAN})

    def run(*auditors, files=("a.py",), advisory=()):
        configured = {name: AuditorSettings(name, "scripted", gate=False) for name in advisory}
        paths = [tmp_path / name for name in files]
        settings = Settings(tmp_path, auditors=configured)
        return list(audit(paths, Project(tmp_path), settings, auditors))

    return run


def test_one_flaw_from_two_auditors_is_shown_once_at_the_higher_level(judge):
    ours = finding(("a.py", 3), ("a.py", 4), severity=Severity.WARNING)
    theirs = finding(("a.py", 4), auditor="model", message="other words")
    [result] = judge(Scripted("static", ours), Scripted("model", theirs))
    [merged] = result.findings
    assert (merged.message, merged.also_found_by) == (ours.message, ("model",))
    assert result.status is Status.FAILED


@pytest.mark.parametrize("order", [1, -1])
def test_a_lead_that_a_model_confirms_is_the_models_error(judge, tmp_path, order):
    lead = replace(finding(("a.py", 1), severity=Severity.WARNING), rule="doubt", lead=True)
    error = finding(("a.py", 1), auditor="model")
    write(tmp_path, {"a.py": "x = 1  # audit-backtests: ignore[doubt] only plotted\n"})
    [result] = judge(*[Scripted("static", lead), Scripted("model", error)][::order])
    assert result.findings == (replace(error, also_found_by=("static",)),)


def test_a_lead_stays_one_when_a_model_only_warns(judge):
    lead = replace(finding(("a.py", 3), severity=Severity.WARNING), lead=True)
    warning = finding(("a.py", 3), auditor="model", severity=Severity.WARNING)
    [result] = judge(Scripted("static", lead), Scripted("model", warning))
    assert result.findings == (replace(lead, also_found_by=("model",)),)


@pytest.mark.parametrize(
    "other",
    [
        finding(("a.py", 3), auditor="model", flaw=Flaw.DATA_SNOOPING),
        finding(("a.py", 2), ("a.py", 4), auditor="model"),
        finding(("b.py", 3), auditor="model"),
    ],
    ids=["another class", "another origin", "another file"],
)
def test_different_flaws_stay_apart(judge, other):
    ours = finding(("a.py", 3), ("a.py", 4))
    [result] = judge(Scripted("static", ours), Scripted("model", other))
    assert set(result.findings) == {ours, other}


def test_a_silent_or_failing_auditor_clears_no_finding(judge):
    found = Scripted("static", finding(("a.py", 3)))
    [result] = judge(found, Scripted("silent"), Scripted("down", errors=["timed out"]))
    assert (result.status, result.errors) == (Status.FAILED, ("down: timed out",))


def test_an_advisory_auditor_never_fails_a_module_that_another_read(judge):
    adviser = Scripted("model", finding(("a.py", 3), auditor="model"), errors=["cut short"])
    [result] = judge(Scripted("static"), adviser, advisory=["model"])
    assert (result.status, result.notes) == (Status.PASSED, ("model: cut short",))
    assert [each.severity for each in result.findings] == [Severity.WARNING]
    [alone] = judge(adviser, advisory=["model"])
    assert alone.status is Status.ERROR


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [(None, "the auditor gave no answer"), (KeyError("x"), "the auditor crashed: KeyError: 'x'")],
)
def test_a_module_that_an_auditor_never_answered_is_not_audited(judge, trouble, cause):
    class Flaky(Scripted):
        def audit(self, sources, project):
            yield Audit(sources[0])
            if trouble:
                raise trouble

    results = judge(Flaky("flaky"), files=["a.py", "b.py"])
    assert results == [ModuleResult("a.py"), ModuleResult("b.py", errors=(cause,), checked=False)]


def test_an_auditor_can_stop_the_run(judge):
    class Refusing(Scripted):
        def audit(self, sources, project):
            raise UsageError("the key is wrong")

    with pytest.raises(UsageError, match="the key is wrong"):
        judge(Refusing("refusing"))


def test_with_no_auditor_nothing_passes(judge):
    assert [result.status for result in judge()] == [Status.ERROR]


def test_the_documented_package_adds_an_auditor(desk):
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    example = manual.partition("```python\n")[2].partition("```")[0]
    desk.write(
        {
            "site/house.py": example,
            "site/house-1.dist-info/METADATA": "Name: house\nVersion: 1\n",
            "site/house-1.dist-info/entry_points.txt": "[audit_backtests]\nhouse = house\n",
            "a.py": CLEAN,
        }
    )
    desk.configure(
        'auditors.house = {provider = "retired-table", table = "prices.csv"}\n'
        'levels = {retired-table = "warning"}'
    )
    paths = os.pathsep.join([str(desk.root / "site"), *sys.path])
    done = subprocess.run(
        [sys.executable, "-m", "pytest_backtest_audit", "check", "a.py"],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "warning[survivorship_bias]: `prices.csv` holds only today's members" in done.stdout
    assert "  --> a.py:2\n" in done.stdout
