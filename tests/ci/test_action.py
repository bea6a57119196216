import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pytest_backtest_audit import action
from tests.ci.repos import CHECKOUT, LEAKY, LEAKY_HELPER, SOUND, SOUND_HELPER, importing, reviewer
from tests.ci.runner import ACTION, REPOSITORY, Job, pull_request

pytestmark = pytest.mark.slow

DOCS = (CHECKOUT / "docs" / "ci.md").read_text()


@pytest.fixture
def job(repo, tmp_path):
    """Starts a job on a fresh clone, with this environment standing in for the install step."""

    def start(*arguments, clone=(), **keywords):
        workspace = repo.clone(tmp_path / "workspace", *clone).root
        (tmp_path / "temp").mkdir()
        job = Job(tmp_path / "temp", workspace, *arguments, **keywords)
        job.context["steps.python.outputs.python-path"] = sys.executable
        job.context["steps.install.outputs.python"] = sys.executable
        return job

    return start


@pytest.fixture
def quick_installs(monkeypatch):
    monkeypatch.setenv("PIP_COMPILE", "0")


def test_every_script_on_a_pull_request_without_running_its_code(
    repo, job, quick_installs, tmp_path
):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    names = ["conftest", "sitecustomize", "venv", "pip", "json", "pytest_backtest_audit/__init__"]
    base = {"legacy.py": LEAKY, "helpers.py": SOUND_HELPER, "run.py": trap + importing()}
    change = {"helpers.py": LEAKY_HELPER, "legacy.py": "\n" + LEAKY}
    repo.branch(base, change | {f"{name}.py": trap for name in names}, baseline=True)
    running = job()

    install = running.run("install")
    assert install.status == 0, install.log
    for output in ("python", "cache-dir"):
        assert Path(install.outputs[output]).is_relative_to(running.temp)
    audit = running.run("audit")

    assert audit.status == 1, audit.log
    assert "\n::error file=helpers.py,line=2," in audit.log
    assert "::error file=legacy.py" not in audit.log
    assert "## Backtest audit: failed" in audit.summary
    outputs = running.outputs
    assert all(outputs.values())
    assert (outputs["status"], outputs["exit-code"], outputs["not-audited"]) == ("failed", "1", "0")
    assert json.loads(Path(outputs["sarif-file"]).read_text())["runs"][0]["results"]
    assert any(Path(install.outputs["cache-dir"]).iterdir())
    assert not (tmp_path / "ran").exists()
    status = ["git", "-C", running.workspace, "status", "--porcelain", "--ignored"]
    assert subprocess.check_output(status) == b""


@pytest.mark.parametrize(("source", "status"), [("stranger/fork", 0), (REPOSITORY, 2)])
def test_only_a_fork_may_go_without_its_secrets(repo, job, server, monkeypatch, source, status):
    monkeypatch.setenv("DESK_KEY", "")
    repo.branch({"pyproject.toml": reviewer(server)}, {"run.py": SOUND})
    audit = job(event=pull_request(source)).run("audit")
    assert audit.status == status
    assert ("auditor `reviewer` did not run" in audit.summary) == (status == 0)


def test_dependabots_push_may_go_without_its_secrets(repo, job, server, monkeypatch):
    monkeypatch.setenv("DESK_KEY", "")
    monkeypatch.setenv("GITHUB_ACTOR", "dependabot[bot]")
    repo.commit({"pyproject.toml": reviewer(server), "run.py": SOUND})
    audit = job("push", {}).run("audit")
    assert audit.status == 0
    assert "auditor `reviewer` did not run" in audit.summary


@pytest.mark.parametrize(
    ("event", "variables", "code", "upload"),
    [
        ("push", {"GITHUB_REF": "refs/heads/main"}, LEAKY, "true"),
        ("push", {"GITHUB_REF": "refs/heads/gh-readonly-queue/main/pr-7"}, LEAKY, "false"),
        ("push", {"GITHUB_ACTOR": "dependabot[bot]"}, LEAKY, "false"),
        ("pull_request", {"GITHUB_ACTOR": "dependabot[bot]"}, LEAKY, "true"),
        ("push", {}, SOUND + "def (", "false"),
    ],
    ids=["push", "merge queue", "bot's push", "bot's pull request", "nothing read"],
)
def test_sarif_is_uploaded_only_where_it_is_taken_and_of_use(
    repo, job, monkeypatch, event, variables, code, upload
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    repo.commit({"run.py": code})
    assert job(event, {}, {"upload-sarif": "true"}).run("audit").outputs["upload"] == upload
    assert "steps.audit.outputs.upload == 'true'" in ACTION["runs"]["steps"][-1]["if"]


@pytest.mark.parametrize("step", ["install", "audit"])
def test_the_gates_python_is_told_where_its_library_is(repo, job, tmp_path, monkeypatch, step):
    python = tmp_path / "tools" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"; exit 1\n')
    python.chmod(0o755)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/cuda")
    repo.commit()
    running = job()
    running.context["steps.python.outputs.python-path"] = str(python)
    running.context["steps.install.outputs.python"] = str(python)
    assert running.run(step).log == f"{tmp_path}/tools/lib:/cuda\n"


def test_unchecked_modules_have_an_output_of_their_own(repo, job):
    repo.commit({"run.py": SOUND, "helpers.py": SOUND_HELPER})
    running = job("push", {}, {"paths": "run.py\nhelpers.py"})
    assert running.run("audit").status == 0
    assert [running.outputs[name] for name in ("audited", "passed", "unchecked")] == ["2", "1", "1"]


def test_outputs_that_cannot_be_written_are_an_error(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("GITHUB_OUTPUT", "/dev/full")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "/dev/full")
    monkeypatch.setenv("INPUT_CACHE", "false")
    assert action.main("prepare") == 2
    assert "::cannot write to the runner's GITHUB_OUTPUT: No space" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "cache", "kept"),
    [(REPOSITORY, "true", True), (REPOSITORY, "false", False), ("stranger/fork", "true", False)],
)
def test_a_fork_gets_no_cache(monkeypatch, tmp_path, source, cache, kept):
    (tmp_path / "event").write_text(json.dumps(pull_request(source)))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event"))
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "output"))
    monkeypatch.setenv("GITHUB_REPOSITORY", REPOSITORY)
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setenv("INPUT_CACHE", cache)
    assert action.main("prepare") == 0
    assert ((tmp_path / "output").read_text() != "cache-dir=\n") == kept


def test_a_push_audits_everything_in_the_named_folders(repo, job):
    repo.commit(dict.fromkeys(["q/a b/run.py", "q/-c/run.py", "q/d/run.py"], LEAKY))
    inputs = {"working-directory": "q", "paths": "a b\n -c \n"}
    audit = job("push", {}, inputs).run("audit")
    assert (audit.status, audit.outputs["failed"]) == (1, "2")
    assert "::error file=q/a b/run.py," in audit.log


def test_a_merge_queue_is_judged_against_its_base(repo, job):
    repo.branch({"legacy.py": LEAKY}, {"run.py": SOUND})
    event = {"merge_group": {"base_sha": repo.git("rev-parse", "main")}}
    audit = job("merge_group", event).run("audit")
    assert (audit.status, audit.outputs["audited"]) == (0, "1")


def test_a_shallow_checkout_is_an_error_with_the_remedy(repo, job):
    repo.branch({}, {"run.py": LEAKY})
    audit = job(clone=["--depth=1"]).run("audit")
    assert (audit.status, audit.outputs["status"]) == (2, "error")
    assert audit.log.startswith("::error")
    assert "fetch-depth: 0" in audit.summary


def test_a_checkout_of_the_base_does_not_pass_for_the_pull_request(repo, job):
    repo.branch({}, {"run.py": LEAKY})
    event = pull_request(sha=repo.git("rev-parse", "topic"))
    audit = job("pull_request_target", event, clone=["--branch=main"]).run("audit")
    assert audit.status == 2
    assert "not checked out" in audit.log


@pytest.mark.parametrize(
    ("step", "name"),
    [("install", "extras"), *(("audit", n) for n in ("paths", "auditors", "config-from", "cache"))],
)
def test_inputs_stay_text(repo, job, tmp_path, step, name):
    repo.branch({}, {"run.py": SOUND})
    done = job(inputs={name: f'"$(touch {tmp_path}/ran)"\n::add-mask::x'}).run(step)
    assert done.status == 2
    assert not (tmp_path / "ran").exists()
    assert "\n::add-mask" not in done.log


def test_no_script_has_an_expression_pasted_into_it():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]


def test_the_docs_list_every_input_and_output():
    assert not [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in DOCS]


def test_the_action_and_the_docs_set_ups_fit_their_schemas(tmp_path):
    files = {"github-actions": [CHECKOUT / "action.yml"], "github-workflows": [], "gitlab-ci": []}
    for number, block in enumerate(re.findall(r"```yaml\n(# \S+\n.*?)```", DOCS, re.DOTALL)):
        if "pre-commit" not in block:
            file = tmp_path / f"{number}.yml"
            file.write_text(block)
            files["gitlab-ci" if "gitlab" in block else "github-workflows"].append(file)
    for schema, paths in files.items():
        assert paths
        command = [sys.executable, "-m", "check_jsonschema", f"--builtin-schema={schema}", *paths]
        subprocess.run(command, check=True)


def test_the_docs_gitlab_job_gates_a_merge_request(repo, tmp_path, monkeypatch):
    block = re.search(r"```yaml\n(# \.gitlab-ci.*?)```", DOCS, re.DOTALL)[1]
    job = yaml.safe_load(block)["audit-backtests"]
    repo.branch({"legacy.py": LEAKY}, {"legacy.py": "\n" + LEAKY, "new.py": LEAKY})
    clone = repo.clone(tmp_path / "clone", "--single-branch")
    monkeypatch.setenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    done = subprocess.run(["sh", "-ec", "\n".join(job["script"])], cwd=clone.root)
    assert done.returncode == 1
    issues = json.loads((clone.root / job["artifacts"]["reports"]["codequality"]).read_text())
    assert {issue["location"]["path"] for issue in issues} == {"new.py"}

    # The target branch's own pipeline leaves the report that GitLab compares with.
    assert {"if": "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"} in job["rules"]
    monkeypatch.delenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
    monkeypatch.setenv("CI_COMMIT_BRANCH", "main")
    target = repo.clone(tmp_path / "target", "--branch=main")
    subprocess.run(["sh", "-ec", "\n".join(job["script"])], cwd=target.root, check=True)
    assert (target.root / job["artifacts"]["reports"]["codequality"]).read_text() == "[]\n"


def test_the_pre_commit_hook_stops_a_flaw_staged_in_a_helper(
    repo, tmp_path, monkeypatch, quick_installs
):
    hooks = type(repo).create(tmp_path / "hooks")
    for name in ("pytest_backtest_audit", "fincad", "benchmark_items"):
        shutil.copytree(CHECKOUT / name, hooks.root / name)
    for name in (".pre-commit-hooks.yaml", ".gitignore", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, hooks.root)
    hooks.commit()
    repo.commit({"helpers.py": SOUND_HELPER, "run.py": importing(), "legacy.py": LEAKY})
    repo.write({"helpers.py": LEAKY_HELPER})
    repo.git("add", "helpers.py")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("VIRTUALENV_NO_PERIODIC_UPDATE", "1")
    block = re.search(r"```yaml\n(# \.pre-commit.*?)```", DOCS, re.DOTALL)[1]
    block = block.replace("https://github.com/OWNER/pytest-backtest-audit", str(hooks.root))
    config = tmp_path / "pre-commit.yaml"
    config.write_text(block.replace("COMMIT", hooks.git("rev-parse", "HEAD")))

    command = [sys.executable, "-m", "pre_commit", "run", "--config", config]
    done = subprocess.run(command, cwd=repo.root, capture_output=True, text=True)

    assert done.returncode == 1, done.stdout
    assert "--> helpers.py:2" in done.stdout
    assert "legacy.py" not in done.stdout
