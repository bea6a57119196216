"""The steps of the GitHub Action. They read the runner's environment, never a command line."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_backtest_audit import cli
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.gate.verdict import ExitStatus
from pytest_backtest_audit.git import GitError, git
from pytest_backtest_audit.problems import PROBLEMS, describe, say
from pytest_backtest_audit.reports.github import command
from pytest_backtest_audit.reports.markdown import code

_STATUSES = {0: "passed", 1: "failed", 3: "not-audited"}


def prepare() -> int:
    """Name the cache's folder, unless this run may not have one."""
    # A fork's code runs in its other jobs, and can write any cache of its pull request.
    wanted = _switch("cache") and not _is_outsider()
    _set_outputs({"cache-dir": _cache_folder() if wanted else ""})
    return 0


def audit() -> int:
    folder = Path(tempfile.mkdtemp(prefix="audit-backtests-", dir=os.environ["RUNNER_TEMP"]))
    files = {"json": "audit.json", "sarif": "audit.sarif", "markdown": "audit.md"}
    reports = {name: folder / file for name, file in files.items()}
    upload = _switch("upload-sarif") and _may_upload()
    arguments = [*_options(), *(f"--report={name}={file}" for name, file in reports.items())]
    paths = [f"./{path}" if path.startswith("-") else path for path in _lines("paths")]
    status = cli.dispatch(["check", *arguments, *paths])

    counts = json.loads(reports["json"].read_bytes())["summary"]
    # The empty report of a run that read nothing would close every open alert.
    read_nothing = status == ExitStatus.NOT_AUDITED and not counts["audited"]
    _set_outputs(
        {"status": _STATUSES[status], "exit-code": status}
        | {"upload": "true" if upload and not read_nothing else "false"}
        | {name.replace("_", "-"): count for name, count in counts.items()}
        | {f"{name}-file": file for name, file in reports.items()}
    )
    return status


def _options() -> list[str]:
    options = [f"--auditor={name}" for name in _input("auditors").replace(",", " ").split()]
    for name in ("changed-since", "config-from"):
        ref = _input(name) or "auto"
        if ref != "none" and (ref := _base() if ref == "auto" else ref):
            options.append(f"--{name}={ref}")
    if _is_outsider():
        options.append("--skip-unavailable")
    return [*options, f"--cache-dir={_cache_folder()}" if _switch("cache") else "--no-cache"]


def _base() -> str:
    """What the change is to be merged into. Empty for a push, a schedule and the like."""
    event = _event()
    if os.environ.get("GITHUB_EVENT_NAME") == "pull_request_target":
        _require_checked_out(event["pull_request"]["head"]["sha"])
    if branch := os.environ.get("GITHUB_BASE_REF"):
        # In full, because git would prefer a tag called `origin/main`.
        return f"refs/remotes/origin/{branch}"
    return str(event.get("merge_group", {}).get("base_sha", ""))


def _require_checked_out(commit: str) -> None:
    """This event checks out the base by default, where nothing has changed and all would pass."""
    try:
        git(".", "merge-base", "--is-ancestor", commit, "HEAD")
    except GitError:
        raise UsageError(
            "the pull request's commits are not checked out; trigger on `pull_request`"
        ) from None


def _is_outsider() -> bool:
    """Whether this run is a fork's pull request or Dependabot's, which get no secrets."""
    if _is_dependabot():
        return True
    if not (request := _event().get("pull_request")):
        return False
    source = (request.get("head", {}).get("repo") or {}).get("full_name")
    return source != os.environ.get("GITHUB_REPOSITORY")


def _is_dependabot() -> bool:
    return os.environ.get("GITHUB_ACTOR") == "dependabot[bot]"


def _may_upload() -> bool:
    # A merge queue's ref, which a push can have too, may be gone before the upload arrives.
    if os.environ.get("GITHUB_REF", "").startswith("refs/heads/gh-readonly-queue/"):
        return False
    # A read-only token may upload only for a pull request.
    return not _is_dependabot() or os.environ.get("GITHUB_EVENT_NAME") == "pull_request"


def _event() -> Mapping[str, Any]:
    file = os.environ.get("GITHUB_EVENT_PATH")
    return json.loads(Path(file).read_bytes()) if file else {}


def _cache_folder() -> Path:
    return Path(os.environ["RUNNER_TEMP"], "audit-backtests-cache")


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _lines(name: str) -> list[str]:
    return [line.strip() for line in _input(name).split("\n") if line.strip()]


def _switch(name: str) -> bool:
    value = _input(name).lower()
    if value not in ("true", "false"):
        raise UsageError(f"the input `{name}` is `true` or `false`, not `{value}`")
    return value == "true"


def _set_outputs(outputs: Mapping[str, object]) -> None:
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))


def _append(variable: str, text: str) -> None:
    try:
        with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"cannot write to the runner's {variable}: {error.strerror}") from error


def main(step: str) -> int:
    try:
        return {"prepare": prepare, "audit": audit}[step]()
    except PROBLEMS as error:
        problem = describe(error)
    say(sys.stdout, command("error", "audit-backtests", problem.split("\n")))
    # Either file may be the problem, which the log now has.
    with suppress(UsageError):
        _append("GITHUB_STEP_SUMMARY", f"\n## Backtest audit: did not finish\n\n{code(problem)}\n")
    with suppress(UsageError):
        _set_outputs({"status": "error", "exit-code": ExitStatus.USAGE})
    return ExitStatus.USAGE


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
