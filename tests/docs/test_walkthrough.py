"""Types the walkthrough's commands in a fresh folder, and compares what they print with the page.

To try an installed copy, set WALKTHROUGH_COMMAND to the `audit-backtests` of its virtual
environment, which needs pandas too.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from tests.docs.pages import CHECKOUT, DOCS, blocks

PAGE = DOCS / "walkthrough.md"
END = "end of the command, with status"


class Step(NamedTuple):
    command: str
    shown: str

    @property
    def status(self):
        stated = re.search(r"# exits (\d)$", self.command)
        return int(stated[1]) if stated else 0


def steps():
    for block in blocks(PAGE, "console"):
        for entry in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, _, shown = entry.partition("\n")
            yield Step(command, shown)


def matches(shown, printed):
    """A line of `...` stands for any lines, or none. Every other line must be printed as shown."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else re.escape(line) + r" *\n" for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed) is not None


def environment(home):
    variables = os.environ | {"GIT_CONFIG_GLOBAL": str(home / "gitconfig")}
    (home / "gitconfig").write_text("[user]\nname = Desk\nemail = desk@example.com\n")
    if installed := os.environ.get("WALKTHROUGH_COMMAND"):
        programs = Path(installed).absolute().parent
        assert (programs / "audit-backtests").is_file()
        variables.pop("PYTHONPATH", None)
    else:
        programs = Path(sys.executable).parent
        variables["PYTHONPATH"] = str(CHECKOUT)
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    return variables | {"PATH": path, "CHECKOUT": str(CHECKOUT)}


def test_each_command_prints_what_the_page_shows(tmp_path):
    script = "".join(f'{step.command}\necho "{END} $?"\n' for step in steps())
    done = subprocess.run(
        ["sh", "-c", f"exec 2>&1\n{script}"],
        cwd=tmp_path,
        env=environment(tmp_path),
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )
    outcomes = re.findall(rf"(.*?){END} (\d+)\n", done.stdout, re.DOTALL)
    assert outcomes
    for step, (printed, status) in zip(steps(), outcomes, strict=True):
        assert matches(step.shown, printed), f"$ {step.command}\n{printed}"
        assert int(status) == step.status, f"$ {step.command}\n{printed}"


@pytest.mark.parametrize(
    ("shown", "fits"),
    [
        ("a\nb\nc\n", True),
        ("...\nb\n...\n", True),
        ("a\nc\n", False),
        ("...\nb\n", False),
        ("", False),
    ],
)
def test_an_excerpt_must_mark_what_it_leaves_out(shown, fits):
    assert matches(shown, "a\nb\nc\n") is fits


def test_the_workflow_is_the_one_that_is_tested_for_the_ci_page():
    (workflow,) = blocks(PAGE, "yaml")
    assert yaml.safe_load(workflow) == yaml.safe_load(blocks(DOCS / "ci.md", "yaml")[0])
