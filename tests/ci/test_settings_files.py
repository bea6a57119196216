"""The settings files that a backtest loads are its dependencies."""

import json
import subprocess
import sys

import pytest

RUN = """\
import pandas as pd
from loader import cfg
close = pd.read_csv("prices.csv")["close"]
held = (close > close.rolling(20).mean()).shift(cfg["lag"])
print((held * close.pct_change() - held.diff().abs() * cfg["fee"]).sum())
"""
LOADER = 'import yaml\ncfg = yaml.safe_load(open("inputs/run.yaml"))\n'
FILE = "inputs/run.yaml"
SOUND = "name: Bob's trend\nlag: 1\nfee: 0.001\n"
LEAKY = SOUND.replace("lag: 1", "lag: 0")
FREE = SOUND.replace("0.001", "0")
PROJECT = {"run.py": RUN, "loader.py": LOADER, FILE: SOUND}


def test_the_cache_sees_a_change_to_settings_and_needs_no_parser(repo):
    repo.write(PROJECT)
    assert repo.check().status == 0
    repo.write({FILE: LEAKY})
    assert repo.check().status == 1
    code = (
        "import sys; from pytest_backtest_audit.cli import main; status = main(['check']);"
        "print(status, {'libcst', 'yaml'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=repo.root, capture_output=True)
    assert done.stdout.split()[-2:] == [b"1", b"set()"]


def test_a_change_to_settings_alone_is_audited(repo):
    repo.branch(PROJECT, {"inputs/other.yaml": LEAKY})
    assert repo.gate().statuses == {}
    repo.commit({FILE: LEAKY})
    assert repo.gate().statuses == {"run.py": "failed"}
    assert repo.check("--as-changed", FILE).statuses == {"run.py": "failed"}


def test_deleted_settings_are_a_change(repo):
    repo.branch(PROJECT, {FILE: None})
    assert "run.yaml, which was not found" in repo.gate().out


@pytest.mark.parametrize("text", [LEAKY, FREE])
@pytest.mark.parametrize("baseline", [False, True])
def test_an_old_flaw_in_settings_stays_known_when_other_lines_change(repo, text, baseline):
    repo.branch(PROJECT | {FILE: text}, {FILE: f"title: new\n{text}"}, baseline=baseline)
    outcome = repo.check() if baseline else repo.gate()
    assert (outcome.status, len(outcome.report["modules"][0]["known"])) == (0, 1)


def test_a_flaw_is_old_though_its_settings_were_moved(repo):
    moved = {FILE: None, "run.yml": LEAKY, "loader.py": LOADER.replace(FILE, "run.yml")}
    repo.branch(PROJECT | {FILE: LEAKY}, moved)
    assert (repo.gate().status, repo.check().status) == (0, 1)


def test_a_waiver_may_stand_on_the_setting(repo):
    waiver = "  # audit-backtests: ignore[lookahead_bias] an oracle"
    repo.write(PROJECT | {FILE: LEAKY.replace("lag: 0", f"lag: 0{waiver}")})
    outcome = repo.check()
    assert (outcome.status, len(outcome.report["modules"][0]["waived"])) == (0, 1)
    repo.write({FILE: SOUND.replace("lag: 1", f"lag: 1{waiver}")})
    assert "stale waiver" in repo.check().notices


def test_reports_show_the_setting_and_no_secret_beside_it(repo):
    key = "sk-proj-" + "a1B2c3D4" * 6
    repo.write(PROJECT | {FILE: json.dumps({"lag": 0, "api_key": key, "fee": 0.001})})
    text = repo.run("check").out
    assert f"{FILE}:1:2" in text and '{"lag": 0,' in text and key not in text
    assert FILE in repo.run("check", "--format=sarif").out


def test_a_pull_request_cannot_read_settings_outside_the_repository(repo, tmp_path):
    (outside := tmp_path / "private.yaml").write_text(LEAKY)
    repo.branch(PROJECT, {FILE: outside})
    outcome = repo.gate()
    assert outcome.origins == [] and "a link that leads out of the repository" in outcome.out


@pytest.mark.parametrize("name", ["cfg['rule']", "f\"rules.{cfg['kind']}\"", "'rules.slow'"])
def test_a_module_that_is_imported_by_name_is_a_dependency(repo, name):
    loader = f"{LOADER}import importlib\ncfg['lag'] = importlib.import_module({name}).LAG\n"
    base = {
        "loader.py": loader,
        FILE: f"{SOUND}rule: rules.slow\nkind: slow",
    }
    repo.branch(PROJECT | base | {"rules/slow.py": "LAG = 1"})
    assert repo.check().status == 0
    repo.commit({"rules/slow.py": "LAG = 0"})
    assert (repo.check().status, repo.gate().status) == (1, 1)


@pytest.mark.parametrize(
    ("old", "new", "is_lead"),
    [
        ("lag: 1", "lag: 0", True),
        ("costs: {bps: 5}", "costs: {bps: 0}", True),
        ("shuffle: false", "shuffle: true", True),
        ("lag: 2", "lag: 1", False),
        ("embargo: 5", "embargo: 0", False),  # which the code never reads
    ],
)
def test_a_safeguard_that_settings_switch_off_is_a_lead(repo, old, new, is_lead):
    run = RUN.partition("held")[0] + (
        "import desk_engine\n"
        "desk_engine.backtest(close.pct_change(), cfg.lag, cfg.shuffle, cfg.costs.bps)\n"
    )
    repo.branch(PROJECT | {"run.py": run, FILE: old}, {FILE: new})
    found = repo.changed("run.py").report["modules"][0]["findings"]
    assert [(each["rule"], each["evidence"][0]["path"]) for each in found] == (
        [("removed-safeguard", FILE)] if is_lead else []
    )


def test_a_setting_that_an_error_cites_is_no_lead_as_well(repo):
    repo.branch(PROJECT, {FILE: LEAKY})
    assert [f["rule"] for f in repo.gate().report["modules"][0]["findings"]] == ["same-bar-return"]
