"""Runs the scripts of `action.yml` as GitHub's runner would, with its variables and files."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.ci.repos import CHECKOUT

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
REPOSITORY = "desk/strategies"


def pull_request(source=REPOSITORY, sha="HEAD"):
    return {"pull_request": {"head": {"sha": sha, "repo": {"full_name": source}}}}


class Step(NamedTuple):
    status: int
    log: str
    summary: str
    outputs: dict


class Job:
    def __init__(self, temp, workspace, event_name="pull_request", event=None, inputs=None):
        self.temp, self.workspace, self.event_name = temp, workspace, event_name
        self.event = pull_request() if event is None else event
        given = {name: spec["default"] for name, spec in ACTION["inputs"].items()} | (inputs or {})
        self.context = {f"inputs.{name}": value for name, value in given.items()}

    def expand(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: self.context.get(match[1], ""), text)

    def run(self, step_id):
        step = next(each for each in ACTION["runs"]["steps"] if each.get("id") == step_id)
        files = Path(tempfile.mkdtemp(dir=self.temp))
        contents = {"script": step["run"], "event": json.dumps(self.event)}
        for name in ("script", "event", "output", "summary"):
            (files / name).write_text(contents.get(name, ""))
        environment = os.environ | {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(CHECKOUT),
            "GITHUB_BASE_REF": "main" if "pull_request" in self.event else "",
            "GITHUB_EVENT_NAME": self.event_name,
            "GITHUB_EVENT_PATH": str(files / "event"),
            "GITHUB_OUTPUT": str(files / "output"),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_STEP_SUMMARY": str(files / "summary"),
            "GITHUB_WORKSPACE": str(self.workspace),
            "RUNNER_TEMP": str(self.temp),
        }
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", files / "script"],
            cwd=self.workspace / self.expand(step.get("working-directory", ".")),
            env=environment | {name: self.expand(value) for name, value in step["env"].items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        outputs = dict(line.split("=", 1) for line in (files / "output").read_text().splitlines())
        self.context |= {f"steps.{step_id}.outputs.{k}": value for k, value in outputs.items()}
        return Step(done.returncode, done.stdout, (files / "summary").read_text(), outputs)

    @property
    def outputs(self):
        return {name: self.expand(spec["value"]) for name, spec in ACTION["outputs"].items()}
