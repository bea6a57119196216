"""Real git repositories of backtests, and the command line run inside them."""

import io
import json
import subprocess
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from pytest_backtest_audit.cli import main

CHECKOUT = Path(__file__).parents[2]
BASELINE = "audit-backtests-baseline.json"

LEAKY = """\
import pandas as pd
close = pd.read_csv("prices.csv")["close"]
signal = close.shift(-1) > close
pnl = signal.shift(1) * close.pct_change()
"""
SOUND = LEAKY.replace("close.shift(-1) > close", "close > close.shift(1)")
SECOND_LEAK = """\
exit_signal = close.shift(-2) < close
hedge_pnl = exit_signal.shift(1) * close.pct_change()
"""
WAIVED = LEAKY.replace("> close\n", "> close  # audit-backtests: ignore[lookahead_bias] oracle\n")
SOUND_HELPER = "def rises(series):\n    return series > series.shift(1)\n"
LEAKY_HELPER = "def rises(series):\n    return series.shift(-1) > series\n"


def importing(statement="from helpers import rises"):
    return f"{statement}\n" + LEAKY.replace("close.shift(-1) > close", "rises(close)")


def notebook(*cells, indent=1):
    """As Jupyter saves it. A cell that starts with `# ` is Markdown."""
    entries = [
        {"cell_type": "markdown" if c.startswith("# ") else "code", "source": c.splitlines(True)}
        for c in cells
    ]
    return json.dumps({"cells": entries, "nbformat": 4}, indent=indent)


def reviewer(server, extra=""):
    return (
        f"[tool.audit-backtests]\n{extra}\n[tool.audit-backtests.auditors.reviewer]\n"
        f'provider = "openai"\nmodel = "m"\nbase-url = "{server.url}"\napi-key-env = "DESK_KEY"\n'
        'prompt = "clean-aware"\n'
    )


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)

    @property
    def statuses(self):
        return {module["path"]: module["status"] for module in self.report["modules"]}

    @property
    def origins(self):
        """Where each finding that still counts begins."""
        return [
            (finding["evidence"][0]["path"], finding["evidence"][0]["line"])
            for module in self.report["modules"]
            for finding in module["findings"]
            if finding["severity"] == "error"
        ]

    @property
    def notices(self):
        return "\n".join(notice["message"] for notice in self.report["notices"])


class Repo:
    def __init__(self, root):
        self.root = root

    @classmethod
    def create(cls, root):
        root.mkdir()
        repo = cls(root)
        repo.git("init", "--quiet", "--initial-branch=main")
        return repo

    def git(self, *arguments):
        command = ["git", "-C", self.root, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, files):
        """None deletes a file, and a Path makes it a link."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                path.write_bytes(content.encode())

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=change")

    def branch(self, base, change=None, *, baseline=False):
        """Commit `base` on main, and `change` on a branch from it."""
        self.write(base)
        if baseline:
            assert self.run("baseline").status == 0
        self.commit()
        self.git("switch", "--quiet", "--create", "topic")
        self.commit(change)

    def clone(self, destination, *options):
        self.git("clone", "--quiet", *options, self.root.as_uri(), destination)
        return Repo(destination)

    def run(self, *arguments, folder="."):
        out, err = io.StringIO(), io.StringIO()
        with chdir(self.root / folder), redirect_stdout(out), redirect_stderr(err):
            status = main(arguments)
        return Outcome(status, out.getvalue(), err.getvalue())

    def check(self, *arguments, folder="."):
        return self.run("check", "--format=json", *arguments, folder=folder)

    def changed(self, *arguments, folder="."):
        return self.check("--changed-since=main", *arguments, folder=folder)

    def gate(self, *arguments, folder="."):
        """As a pull request is judged."""
        return self.changed("--config-from=main", *arguments, folder=folder)

    def recorded(self):
        return json.loads((self.root / BASELINE).read_bytes())["modules"]
