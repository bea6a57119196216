"""A pull request cannot weaken the gate that judges it."""

import json
from pathlib import Path

import pytest

from pytest_backtest_audit.cache import DEFAULT_FOLDER, Cache
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import Options
from tests.ci.repos import (
    BASELINE,
    LEAKY,
    LEAKY_HELPER,
    SECOND_LEAK,
    SOUND,
    SOUND_HELPER,
    WAIVED,
    importing,
    notebook,
    reviewer,
)
from tests.models.server import serving

pytestmark = pytest.mark.slow

IGNORING = '[tool.audit-backtests]\nignore = ["lookahead_bias"]\n'
NO_NEW_WAIVERS = "[tool.audit-backtests]\nallow-new-waivers = false\n"


@pytest.mark.parametrize("file", ["pyproject.toml", "desk/pyproject.toml"])
def test_settings_come_from_the_base(repo, file):
    repo.branch({"desk/run.py": SOUND}, {"desk/run.py": LEAKY, file: IGNORING})
    assert repo.changed("desk").status == 0
    outcome = repo.gate("desk")
    assert outcome.status == 1
    assert "settings here differ from those of main" in outcome.notices


def test_the_bases_settings_apply_though_the_change_breaks_them(repo):
    repo.branch({"pyproject.toml": IGNORING}, {"run.py": LEAKY, "pyproject.toml": "not toml ["})
    assert repo.gate().status == 0


def test_a_named_settings_file_comes_from_the_base_too(repo):
    repo.branch({"audit.toml": ""}, {"run.py": LEAKY, "audit.toml": IGNORING})
    assert repo.gate("--config=audit.toml").status == 1


def test_the_baseline_comes_from_the_base(repo):
    repo.branch({"legacy.py": LEAKY}, {"legacy.py": LEAKY + SECOND_LEAK}, baseline=True)
    repo.run("baseline")
    assert repo.changed().status == 0
    outcome = repo.gate()
    assert outcome.origins == [("legacy.py", 5)]
    assert "baseline here differs" in outcome.notices


def test_a_key_cannot_be_redirected(repo, server):
    with serving() as elsewhere:
        change = {"pyproject.toml": reviewer(elsewhere), "run.py": SOUND}
        repo.branch({"pyproject.toml": reviewer(server)}, change)
        assert repo.gate().status == 0
    assert (len(server.calls), elsewhere.calls) == (1, [])


def test_a_model_is_sent_the_code_of_a_document_and_none_of_its_prose(repo, server):
    document = f"Our fund is called Heron.\n\n```{{code-cell}}\n{importing()}```\n"
    change = {"study.md": document, "helpers.py": SOUND_HELPER}
    repo.branch({"pyproject.toml": reviewer(server)}, change)
    assert repo.gate().status == 0
    [sent] = [call.user for call in server.calls]
    assert "4| from helpers import rises" in sent
    assert "def rises" in sent
    assert "Heron" not in sent


def test_the_calibration_record_comes_from_the_base(repo, server):
    repo.branch({"pyproject.toml": reviewer(server, "max-fpr = 0.5")}, {"run.py": SOUND})
    repo.run("calibrate", "--auditor=reviewer", "--save")
    assert repo.changed().status == 0
    outcome = repo.gate()
    assert outcome.status == 2
    assert "uncalibrated" in outcome.err


def test_files_that_an_auditor_reads_come_from_the_base(repo):
    base = {"artefact.json": "old", "kept/weights": "old"}
    repo.branch(base, {"artefact.json": "new", "org/model/weights": "new"})
    session = Session(Options(config_from="main"), repo.root)
    trusted = session.context.trusted
    assert trusted(repo.root / "artefact.json").read_text() == "old"
    assert trusted(repo.root / "kept") == repo.root / "kept"
    assert not trusted(repo.root / "org/model").exists()


@pytest.mark.parametrize("linked", [False, True])
def test_a_cache_that_the_change_supplies_is_not_used(repo, linked):
    repo.branch({}, {"run.py": LEAKY})
    folder = repo.root / ("forged" if linked else DEFAULT_FOLDER)
    repo.check(f"--cache-dir={folder}")
    for entry in folder.glob("[!.]*"):
        Cache(folder).put(entry.name, {"findings": []})
    if linked:
        repo.write({DEFAULT_FOLDER: Path("forged")})
    repo.git("add", "--force", ".")
    assert repo.changed().status == 0
    outcome = repo.gate()
    assert outcome.status == 1
    assert "cache was not used" in outcome.notices


def test_an_untracked_cache_is_used(repo, server):
    repo.branch({"pyproject.toml": reviewer(server)}, {"run.py": SOUND})
    assert repo.gate().status == repo.gate().status == 0
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"run.py": Path("../outside/helpers.py")},
        {"run.py": importing(), "helpers.py": Path("../outside/helpers.py")},
        {"run.py": importing("from lib.helpers import rises"), "lib": Path("../outside")},
        {"run.py": Path(".git/description")},
    ],
)
def test_links_out_of_the_repository_are_refused_unread(repo, server, change):
    repo.branch({"pyproject.toml": reviewer(server)}, change)
    private = f"{SOUND}{LEAKY_HELPER}confidential = 1\n"
    repo.write({"../outside/helpers.py": private, ".git/description": private})
    outcome = repo.gate()
    assert outcome.status == 3
    assert outcome.statuses["run.py"] == "error"
    assert "a link" in outcome.out
    assert not any("confidential" in call.user for call in server.calls)


def test_the_adopting_pull_request_passes(repo):
    base = {"old.py": LEAKY, "a.ipynb": notebook(LEAKY), "helpers.py": LEAKY_HELPER}
    base |= {"user.py": importing(), "moved.py": LEAKY}
    change = {"old.py": "\n" + LEAKY, "a.ipynb": notebook("# Title", LEAKY)}
    change |= {"helpers.py": "\n" + LEAKY_HELPER, "moved.py": None, "desk/renamed.py": LEAKY}
    repo.branch(base, change)
    repo.run("baseline")
    for outcome in (repo.gate(), repo.check("--config-from=main"), repo.gate(folder="desk")):
        assert set(outcome.statuses.values()) == {"passed"}
        assert "findings at the merge base are known" in outcome.notices
    assert repo.gate("--no-baseline").status == 1


def test_the_adopting_pull_request_cannot_bring_a_flaw(repo):
    repo.branch({"old.py": LEAKY}, {"old.py": LEAKY + SECOND_LEAK, "new.py": LEAKY})
    repo.run("baseline")
    assert repo.gate().origins == [("new.py", 3), ("old.py", 5)]


def test_with_a_baseline_the_merge_base_excuses_nothing(repo):
    empty = json.dumps({"version": 1, "modules": {}})
    repo.branch({"old.py": LEAKY, BASELINE: empty}, {"old.py": "\n" + LEAKY})
    assert repo.gate().status == 1


def test_findings_count_as_new_when_the_merge_base_cannot_be_read(repo):
    repo.branch({"old.py": LEAKY + "def broken(:\n"}, {"old.py": LEAKY})
    outcome = repo.gate()
    assert outcome.status == 1
    assert "not audited at the merge base" in outcome.out


@pytest.mark.parametrize(("settings", "status"), [("", 0), (NO_NEW_WAIVERS, 1)])
def test_added_waivers_are_listed_and_may_be_refused(repo, settings, status):
    base = {"pyproject.toml": settings, "old.py": WAIVED, "moved.py": WAIVED, "new.py": SOUND}
    change = {"old.py": "\n" + WAIVED, "moved.py": None, "renamed.py": WAIVED, "new.py": WAIVED}
    repo.branch(base, change | {"pyproject.toml": ""})
    outcome = repo.gate()
    assert outcome.status == status
    waived = [each for module in outcome.report["modules"] for each in module["waived"]]
    assert [each["waiver"]["path"] for each in waived if each["new"]] == ["new.py"]
    assert ("new waiver of `lookahead_bias` (oracle)" in outcome.notices) == bool(status)


def test_an_old_waiver_that_comes_to_hide_a_new_flaw_is_new(repo):
    idle = WAIVED.replace("close.shift(-1) > close", "close > close.shift(1)")
    repo.branch({"pyproject.toml": NO_NEW_WAIVERS, "run.py": idle}, {"run.py": WAIVED})
    assert repo.gate().status == 1


@pytest.mark.parametrize("chosen", [[], ["--auditor=reviewer"]])
@pytest.mark.parametrize(("code", "status"), [(SOUND, 0), (LEAKY, 1)])
def test_without_secrets_the_static_auditor_still_gates(
    repo, server, monkeypatch, chosen, code, status
):
    monkeypatch.setenv("DESK_KEY", "")
    repo.branch({"pyproject.toml": reviewer(server, "max-fpr = 0.1")}, {"run.py": code})
    outcome = repo.gate("--skip-unavailable", *chosen)
    assert outcome.status == status
    assert "auditor `reviewer` did not run: it has no key: DESK_KEY" in outcome.notices
    assert repo.gate(*chosen).status != 0
