"""Model auditors through the real command line and real pytest."""

import json
import subprocess
import sysconfig
import threading
from pathlib import Path

import pytest

from pytest_backtest_audit.cli import main
from tests.models.desk import KEY, LEAKY, SOUND, claim
from tests.models.server import Says, fails, finds, rules

pytestmark = pytest.mark.slow

ONLY_REVIEWER = ("--audit-only", "--audit-with", "reviewer")
ACCUSATION = claim(flaw="data_snooping", quote="signal = close > close.shift(1)")


def configure(desk, *lines, names=("reviewer",)):
    common = ['provider = "openai"', f'base-url = "{desk.server.url}"', 'api-key-env = "DESK_KEY"']
    common.append('prompt = "clean-aware"')
    tables = (
        "\n".join([f"[tool.audit-backtests.auditors.{name}]", f'model = "{name}"', *common, *lines])
        for name in names
    )
    desk.write("pyproject.toml", "\n".join(tables))


@pytest.fixture
def check(desk, monkeypatch, capsys):
    monkeypatch.chdir(desk.root)
    desk.write("strategy.py", SOUND)

    def run(*arguments):
        status = main(["check", *arguments])
        output = capsys.readouterr()
        return status, output.out + output.err

    return run


def run_pytest(desk, *arguments):
    command = [Path(sysconfig.get_path("scripts"), "pytest"), *arguments]
    result = subprocess.run(command, cwd=desk.root, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def test_a_key_alone_sends_nothing(check, official_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    assert check()[0] == 0
    assert official_server.calls == []


def test_three_lines_are_enough(desk, check, official_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    desk.write("pyproject.toml", '[tool.audit-backtests.auditors.a]\nprovider="openai"\nmodel="m"')
    official_server.script(finds(ACCUSATION), rules("confirmed"))
    status, output = check()
    assert status == 1
    assert "error[data_snooping]" in output
    assert "confidence: high (0.90)" in output
    assert "a: 2 calls, 0 cache hits, 1,400 input tokens, 60 output tokens" in output
    assert "a: 0 calls, 2 cache hits," in check()[1]


def test_an_auditor_that_is_not_picked_is_not_asked(desk, server, check):
    configure(desk, names=("first", "second"))
    assert check("--auditor", "second")[0] == 0
    assert [call.body["model"] for call in server.calls] == ["second"]


def test_the_same_flaw_is_shown_once_with_who_found_it(desk, server, check):
    configure(desk, names=("first", "second"))
    desk.write("strategy.py", LEAKY)
    server.script(finds(claim()))
    report = json.loads(check("--format", "json")[1])
    (finding,) = [each for each in report["modules"][0]["findings"] if each["severity"] == "error"]
    assert (finding["auditor"], finding["also_found_by"]) == ("static", ["first", "second"])


@pytest.mark.parametrize("reply", [Says(), Says('{"findings": [], "clear": "all"}'), Says("Hmm")])
def test_no_reply_clears_another_auditors_finding(desk, server, check, reply):
    configure(desk)
    desk.write("strategy.py", LEAKY)
    server.script(reply)
    assert check()[0] == 1


def test_a_finding_can_be_waived(desk, server, check):
    configure(desk)
    waiver = "  # audit-backtests: ignore[data_snooping] nothing was tuned\npnl"
    desk.write("strategy.py", SOUND.replace("\npnl", waiver))
    server.script(finds(ACCUSATION))
    status, output = check()
    assert (status, "1 waived" in output) == (0, True)


@pytest.mark.parametrize(
    ("reply", "shown"), [(finds(ACCUSATION), "warning[data_snooping]"), (Says("Hmm"), "not JSON")]
)
def test_an_advisory_auditor_is_heard_but_does_not_gate(desk, server, check, reply, shown):
    configure(desk, "gate = false")
    server.script(reply)
    status, output = check()
    assert (status, shown in output) == (0, True)


@pytest.mark.parametrize(("gate", "expected"), [("true", 2), ("false", 0)])
def test_an_empty_key_stops_only_a_gating_auditor(desk, check, monkeypatch, gate, expected):
    configure(desk, f"gate = {gate}")
    monkeypatch.setenv("DESK_KEY", "")
    status, output = check()
    assert (status, "DESK_KEY is not set, or is empty" in output) == (expected, True)


def test_a_bad_key_is_exit_3_and_is_not_shown(desk, server, check):
    configure(desk)
    server.script(fails(401, f"Incorrect key {KEY}"))
    status, output = check("--format", "json")
    assert (status, json.loads(output)["modules"][0]["status"]) == (3, "error")
    assert KEY not in output


def test_a_dry_run_sends_nothing(desk, server, check):
    configure(desk)
    assert f"to reviewer at {server.url}" in check("--dry-run")[1]
    assert server.calls == []


def test_auditors_share_the_token_budget(desk, server, check):
    configure(desk, names=("first", "second"))
    status, output = check("--token-budget", "1500")
    assert (status, len(server.calls)) == (3, 1)
    assert "second: stopped by the token budget of 1,500" in output


def test_plain_pytest_sends_the_selected_modules_together(desk, server):
    configure(desk)
    desk.many(5)
    together = threading.Barrier(4, timeout=30)

    def respond(call):
        together.wait()
        return finds(ACCUSATION) if "strategy_01" in call.user else Says()

    server.script(respond)
    status, output = run_pytest(desk, *ONLY_REVIEWER, "-k", "not 04")
    assert (status, "1 failed, 3 passed" in output) == (1, True), output
    assert "reviewer: 4 calls, 0 cache hits" in output


def test_xdist_workers_share_the_cache_and_the_budget(desk, server):
    configure(desk)
    desk.many(8)
    run_pytest(desk, *ONLY_REVIEWER, "-n", "2", "--audit-token-budget", "4000")
    asked = len(server.calls)
    assert 0 < asked * 730 <= 4000
    status, output = run_pytest(desk, *ONLY_REVIEWER, "-n", "2")
    assert (status, len(server.calls)) == (0, 8), output
    assert f"reviewer: {8 - asked} calls, {asked} cache hits" in output
