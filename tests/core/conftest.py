import json
from dataclasses import dataclass

import pytest

from pytest_backtest_audit.cli import main
from tests.core.support import write


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def modules(self):
        return {module["path"]: module for module in json.loads(self.out)["modules"]}


class Desk:
    """A working directory, and the command line run in it."""

    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys

    def write(self, files):
        write(self.root, files)

    def configure(self, settings):
        self.write({"pyproject.toml": f"[tool.audit-backtests]\n{settings}\n"})

    def run(self, *arguments):
        status = main(arguments)
        return Outcome(status, *self._capsys.readouterr())

    def check(self, *arguments):
        return self.run("check", "--format", "json", *arguments)

    def picked(self, *arguments):
        return sorted(self.run("list", "--format", "json", *arguments).modules)


@pytest.fixture
def desk(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Desk(tmp_path, capsys)
