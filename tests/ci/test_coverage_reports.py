"""Unchecked modules, leads and new waivers, in each format."""

import json
from dataclasses import replace

import pytest

from pytest_backtest_audit.findings import Coverage, Evidence, Loss, ModuleResult, Severity, Trade
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports import FORMATS, render, text
from pytest_backtest_audit.sources import Project
from tests.ci.repos import SOUND, SOUND_HELPER, WAIVED
from tests.ci.test_formats import commands, finding, sarif_run

WARNING = finding(2, severity=Severity.WARNING, confidence=0.3, text="no costs")
LEAD = replace(finding(1, severity=Severity.WARNING, text="lost in `REGISTRY`"), lead=True)
LOSS = Loss("idle0.py", None, 7, "stored in `REGISTRY`")


@pytest.fixture
def run(repo):
    trades = Coverage((Trade("run.py", None, 4), Trade("study.ipynb", 2, 1)))
    idle = [ModuleResult(f"idle{n}.py", checked=False) for n in range(5)]
    idle[0] = replace(idle[0], coverage=Coverage(lost=(LOSS,)))
    passed = ModuleResult("run.py", (LEAD, WARNING), coverage=trades)
    return Run((*idle, passed), Project(repo.root), searched=True)


def test_the_summary_names_a_few_unchecked_modules_and_verbose_lists_all(run):
    totals = "6 backtests: 1 passed (2 trades traced), 0 failed, 5 unchecked; 1 warning, 1 lead"
    *_, named, last = text.render(run).splitlines()
    assert last == totals
    assert named.startswith("unchecked: idle0.py, idle1.py, idle2.py and 2 more")
    assert totals in render("markdown", run)
    assert f"::notice title=audit-backtests::{totals}" in render("github", run)
    assert {
        "  lost at idle0.py:7: stored in `REGISTRY`",
        "unchecked: idle0.py: no trade was found to judge",
        "unchecked: idle4.py",
        "  trade at study.ipynb:cell 2:1",
    } <= set(text.render(run, verbose=True).splitlines())


def test_programs_get_unchecked_modules_apart(run):
    summary = json.loads(render("json", run))["summary"]
    assert [summary[key] for key in ("audited", "passed", "unchecked", "leads")] == [6, 1, 5, 1]
    sarif = sarif_run(render("sarif", run))
    assert sarif["properties"]["summary"] == summary
    first, *_ = sarif["invocations"][0]["toolExecutionNotifications"]
    assert LOSS.reason in first["message"]["text"]
    issues = json.loads(render("gitlab", run))
    assert len({each["fingerprint"] for each in issues if each["check_name"] == "unchecked"}) == 5


@pytest.mark.parametrize(
    ("format_name", "sign"),
    [
        ("text", "lead[lookahead_bias]"),
        ("markdown", "### Lead:"),
        ("github", "title=lead%3A"),
        ("sarif", '"text": "lead: '),
        ("gitlab", '"description": "lead: '),
    ],
)
def test_a_lead_is_named_so_and_follows_a_less_certain_warning(run, format_name, sign):
    report = render(format_name, run)
    assert report.count(sign) == 1
    assert report.index("no costs") < report.index(sign)


@pytest.mark.parametrize("format_name", sorted({*FORMATS} - {"gitlab"}))
def test_a_search_that_judged_nothing_says_what_to_do(run, format_name):
    assert "order-functions" not in render(format_name, run)
    assert "order-functions" in render(format_name, replace(run, modules=run.modules[:-1]))


def test_a_changed_helper_that_is_unchecked_does_not_fail(repo):
    repo.branch(
        {"pyproject.toml": '[tool.audit-backtests]\ninclude = ["*.py"]'}, {"a.py": SOUND_HELPER}
    )
    outcome = repo.changed()
    assert (outcome.status, outcome.statuses) == (0, {"a.py": "unchecked"})
    assert repo.check().status == 3


def test_further_trades_are_mentioned_and_become_flows(repo):
    others = tuple(
        (Evidence("run.py", 1, 1, "a"), Evidence("run.py", n, n, "b")) for n in range(5, 10)
    )
    run = Run(
        (ModuleResult("run.py", (replace(finding(), other_paths=others),)),), Project(repo.root)
    )
    assert "also reaches the trades at run.py:5, run.py:6, run.py:7 and 2 more" in text.render(run)
    assert len(sarif_run(render("sarif", run))["results"][0]["codeFlows"]) == 6


def test_a_new_waiver_is_a_warning_that_shows_what_it_hides(repo):
    repo.branch({"run.py": SOUND}, {"run.py": WAIVED})
    (hidden,) = repo.changed().report["modules"][0]["waived"]
    words = f"new waiver (oracle) hides this error: {hidden['finding']['message']}"
    reports = {name: repo.changed(f"--format={name}") for name in FORMATS if name != "json"}
    assert all(each.status == 0 and words in each.out for each in reports.values())
    assert commands(reports["github"].out)[0].startswith("::warning file=run.py,line=3,")
    assert sarif_run(reports["sarif"].out)["results"][0]["level"] == "warning"
    assert "1 waived (1 new)" in reports["text"].out
    assert "oracle" not in repo.run("check").out
