"""The first release's baseline, calibration record and log, through today's commands."""

import json
from pathlib import Path

import pytest

from tests.calibration.team import perfect
from tests.ci.repos import BASELINE, SECOND_LEAK, Repo
from tests.models.server import serving

FLAWED = "pairs/oil-peek/flawed/backtest.py"


def test_the_baseline_excuses_its_findings_and_no_other(enter):
    project = Repo(enter("baseline"))
    stored = Path(BASELINE).read_text()
    modules = json.loads(stored)["modules"]
    assert project.check("--no-baseline").status == 1

    outcome = project.check()
    assert (outcome.status, outcome.notices) == (0, "")
    assert {each["path"] for each in outcome.report["modules"] if each["known"]} == set(modules)
    assert Path(BASELINE).read_text() == stored

    assert f"{len(modules)} known, 0 added, 0 removed" in project.run("baseline", "--prune").out
    project.write({"legacy.py": Path("legacy.py").read_text() + SECOND_LEAK})
    assert project.check().origins == [("legacy.py", 5)]


@pytest.fixture
def server():
    with serving() as server:
        server.script(perfect)
        yield server


def with_reviewer(root, server, limit, prompt='prompt = "clean-aware"'):
    project = Repo(root)
    settings = f"""
        [tool.audit-backtests]
        max-fpr = {limit}
        [tool.audit-backtests.auditors.reviewer]
        provider = "openai"
        model = "m"
        base-url = "{server.url}"
        {prompt}
    """
    project.write({"pyproject.toml": settings})
    return project


def test_the_record_lets_a_model_gate_within_its_limit_and_not_beyond(enter, server):
    root = enter("calibration")
    stopped = with_reviewer(root, server, 0.2).check(FLAWED, "--auditor", "reviewer")
    assert (stopped.status, server.calls) == (2, [])
    assert "is over the limit" in stopped.err

    outcome = with_reviewer(root, server, 0.25).check(FLAWED, "--auditor", "reviewer")
    assert outcome.status == 1
    assert "rate 25.0% (1 of 4 clean controls; 95% interval 4.6-69.9%)" in outcome.out


def test_the_record_does_not_vouch_for_a_prompt_that_it_never_measured(enter, server):
    project = with_reviewer(enter("calibration"), server, 0.25, prompt="")
    stopped = project.check(FLAWED, "--auditor", "reviewer")
    assert (stopped.status, server.calls) == (2, [])
    assert "`prompt` was 'clean-aware'" in stopped.err


def test_the_log_gives_the_same_figures_and_the_same_record(enter, server):
    project = with_reviewer(enter("calibration"), server, 0.25)
    record = Path("audit-calibration.json")
    released = json.loads(record.read_text())
    record.unlink()
    outcome = project.run("calibrate", "--rescore", "log.jsonl", "--save", "--format", "json")
    assert (outcome.status, server.calls) == (0, [])
    assert json.loads(record.read_text()) == released
    figures = json.loads(Path("figures.json").read_text())["runs"]
    for then, now in zip(figures, outcome.report["runs"], strict=True):
        assert {name: now[name] for name in then} == then
