import datetime
from pathlib import Path

import pytest

from pytest_backtest_audit.config import find_settings
from tests.core.support import FLAWED, git


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('exlude = ["a"]', "unknown setting `exlude`; did you mean `exclude`?"),
        ("model_cutoffs = {}", "did you mean `model-cutoffs`?"),
        ('exclude = "old/"', "`exclude` must be a list of strings"),
        ("select = [1]", "`select` must be a list of strings"),
        ('select = ["lookahead-bias"]', "did you mean `lookahead_bias`?"),
        ('ignore = ["future-shfit"]', "did you mean `future-shift`?"),
        ('levels = {future-shift = "warn"}', "did you mean `warning`?"),
        ('levels = {snooping = "off"}', "did you mean `data_snooping`?"),
        ('model-cutoffs = {m = "June 2024"}', "must be a date such as 2024-06-30"),
        ("model-cutoffs = {gpt-4.1 = 2024-06-30}", "in quotes"),
        ('auditors.a = {provider = "statik"}', "did you mean `static`?"),
        ("auditors.static = {gates = false}", "did you mean `gate`?"),
        ('auditors.static = {gate = "no"}', "must be true or false"),
        ("auditors.static = {max-fpr = 5}", "a rate from 0 to 1"),
        ("[tool.audit_backtests]", "did you mean [tool.audit-backtests]?"),
        ("select = [", "is not valid TOML"),
    ],
)
def test_a_wrong_setting_is_refused_with_a_remedy(desk, settings, message):
    desk.write({"a.py": FLAWED})
    desk.configure(settings)
    outcome = desk.check()
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    ("settings", "severity"),
    [
        ("", "error"),
        ('select = ["lookahead_bias"]', "error"),
        ('select = ["data_snooping"]', None),
        ('ignore = ["lookahead_bias"]', None),
        ('select = ["lookahead_bias"]\nignore = ["future-shift"]', None),
        ('select = ["future-shift"]\nignore = ["lookahead_bias"]', "error"),
        ('levels = {lookahead_bias = "warning"}', "warning"),
        ('levels = {lookahead_bias = "off", future-shift = "error"}', "error"),
        ('levels = {future-shift = "off"}', None),
    ],
)
def test_settings_select_findings_and_set_their_levels(desk, settings, severity):
    desk.write({"a.py": FLAWED})
    desk.configure(settings)
    outcome = desk.check()
    levels = {each["rule"]: each["severity"] for each in outcome.modules["a.py"]["findings"]}
    assert levels.get("future-shift") == severity
    assert outcome.status == (1 if severity == "error" else 0)


def test_flags_override_the_settings(desk):
    desk.write({"a.py": FLAWED, "lax.toml": '[tool.audit-backtests]\nignore = ["future-shift"]'})
    desk.configure('select = ["data_snooping"]')
    assert desk.check("--select", "regime_overfit,lookahead_bias").status == 1
    assert desk.check("--select", "lookahead_bias", "--ignore", "future-shift").status == 0
    assert desk.check("--config", "lax.toml").status == 0


def test_settings_are_found_above_the_folder_but_not_above_the_repository(desk):
    desk.configure('exclude = ["old"]')
    desk.write({"sub/pyproject.toml": "[project]", "repo/a.py": ""})
    git(desk.root / "repo", "init")
    assert find_settings(desk.root / "sub").exclude == ("old",)
    assert find_settings(desk.root / "repo").exclude == ()


def test_a_named_project_brings_its_own_settings(desk):
    settings = '[tool.audit-backtests]\nignore = ["lookahead_bias"]'
    desk.write({"other/pyproject.toml": settings, "other/a.py": FLAWED})
    assert desk.check("other").status == 0


def test_cutoffs_are_read_as_dates_from_a_file_saved_on_windows(desk):
    text = '[tool.audit-backtests.model-cutoffs]\r\n"a-4.1" = 2024-06-30\r\nb = "2023-10-01"\r\n'
    desk.write({"pyproject.toml": text.encode("utf-8-sig")})
    assert find_settings(desk.root).model_cutoffs == {
        "a-4.1": datetime.date(2024, 6, 30),
        "b": datetime.date(2023, 10, 1),
    }


def test_the_documented_settings_are_accepted(desk):
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    example = manual.partition("```toml\n")[2].partition("```")[0]
    desk.write({"pyproject.toml": example, "a.py": FLAWED, "archive/b.py": FLAWED})
    assert {name: each["status"] for name, each in desk.check().modules.items()} == {
        "a.py": "failed"
    }
