"""The `agent` provider's loop of request files and reply files."""

import re
from pathlib import Path

import pytest

from tests.models.desk import LEAKY
from tests.models.firm import is_verification, reader


@pytest.fixture
def check(firm):
    firm.write({"pyproject.toml": "", "strategy.py": LEAKY + 'password = "hunter2"\n'})
    return lambda *arguments: firm.check(*arguments, auditor="agent")


def pending(report):
    (module,) = report.modules.values()
    (file,) = re.findall(r"\S+\.request\.txt", " ".join(module["errors"]))
    text = Path(file).read_text()
    return text, Path(re.search(r"\S+\.reply\.json", text)[0])


@pytest.mark.parametrize("options", [[], ["--no-cache"]])
def test_replies_lead_to_verification_and_then_to_a_verdict(firm, check, options):
    for stage in (False, True):
        report = check(*options)
        text, reply = pending(report)
        assert (report.status, is_verification(text), "hunter2" in text) == (3, stage, False)
        assert not reply.is_relative_to(firm.root)
        assert pending(check(*options)) == (text, reply)
        reply.write_text(reader()(text).text, encoding="utf-8-sig", newline="\r\n")
    report = check(*options)
    assert (report.status, '"calls": 0' in report.text) == (1, True)
    firm.edit("strategy.py", "shift(-1)", "shift(1)")
    assert check(*options).status == 3


@pytest.mark.parametrize("bad", [b"", b"Looks fine.", '{"findings": []}'.encode("utf-16")])
def test_a_bad_reply_is_named_and_can_be_replaced(check, bad):
    text, reply = pending(check())
    reply.write_bytes(bad)
    assert pending(check()) == (text, reply)
    reply.write_text('{"findings": []}')
    assert check().status == 0


def test_no_verdict_is_kept_in_the_repository(check):
    _, reply = pending(check())
    reply.write_text('{"findings": []}')
    assert check().status == 0
    reply.unlink()
    assert check().status == 3


@pytest.mark.parametrize("folder", ["replies", "../firm/replies", "../link", "out/replies"])
def test_replies_inside_the_repository_are_refused(firm, check, monkeypatch, folder):
    (firm.root.parent / "link").symlink_to(firm.root)
    (firm.root / "out").symlink_to(firm.root.parent)
    monkeypatch.setenv("AUDIT_BACKTESTS_AGENT_DIR", folder)
    report = check()
    assert (report.status, "outside the repository" in report.text) == (2, True)


def test_a_dry_run_writes_no_request(check, tmp_path):
    assert "would send strategy.py" in check("--dry-run").text
    assert not (tmp_path / "mail").exists()


def test_the_skills_command_starts_the_loop(firm, check):
    command = re.search(r"audit-backtests (check .*)", firm.run("skill").out)[1]
    firm.write({"other.py": LEAKY})
    assert firm.run(*command.split()).out.count(".request.txt") == 1
