import pytest

from tests.core.conftest import Desk
from tests.proof.scripts import bars


class ProofDesk(Desk):
    def prove(self, code, *arguments, script="backtest.py"):
        """The exit status, and the script's entry in the JSON report."""
        self.write({script: code})
        outcome = self.run("prove", "--format", "json", "--cuts", "2", script, *arguments)
        return outcome.status, outcome.modules[script]


@pytest.fixture
def desk(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bars().to_csv("prices.csv")
    return ProofDesk(tmp_path, capsys)
