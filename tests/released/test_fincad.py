"""The first release's artefact and run journal, through today's commands."""

import json
from pathlib import Path

import pytest

from fincad.artefact import Artefact
from tests.released.files import ARTEFACT
from tests.trading.market import command_json

SUBJECT = ["--model", "tiny", "--artefact", "artefact.json", "--ticker", "ACME"]
PROBE = ["probe", *SUBJECT, "--start", "2012-02-01", "--end", "2012-02-09", "--every", "day"]
BACKTEST = ["backtest", *SUBJECT, "--start", "2012-02-02", "--end", "2012-02-09"]
BACKTEST += ["--prices", "ACME.csv", "--run-dir", "runs", "--condition"]
ON_THE_CPU = ["--device", "cpu"]
JOURNAL = Path("runs/tiny.jsonl")


def stored(name):
    return json.loads(Path(name).read_text())


@pytest.fixture
def asked(enter, monkeypatch):
    """The system message of each request that reaches the model."""
    from fincad import FinCAD

    enter("fincad")
    systems, generate = [], FinCAD.generate

    def spy(self, contexts, **options):
        systems.extend(options["system"])
        return generate(self, contexts, **options)

    monkeypatch.setattr(FinCAD, "generate", spy)
    return systems


def test_the_artefact_loads_whole():
    assert Artefact.read(ARTEFACT).model_dump(mode="json", exclude_unset=True) == stored(ARTEFACT)


@pytest.mark.model
def test_the_artefact_gives_the_same_strengths(enter, capsys):
    enter("fincad")
    probes = command_json(capsys, *PROBE, *ON_THE_CPU)["probes"]
    released = [probe["alpha"] for probe in stored("probes.json")["probes"]]
    assert [probe["alpha"] for probe in probes] == pytest.approx(released, abs=0.01)


@pytest.mark.model
def test_the_journal_resumes_without_asking_the_model(asked, capsys):
    journal = JOURNAL.read_bytes()
    runs = command_json(capsys, *BACKTEST, "baseline,anonymisation,fincad", *ON_THE_CPU)["runs"]
    assert (asked, JOURNAL.read_bytes()) == ([], journal)
    released = [r for r in stored("figures.json")["runs"] if r["condition"] != "prompt-injection"]
    for then, now in zip(released, runs, strict=True):
        for name, value in then.items():
            assert now[name] == pytest.approx(value), name


@pytest.mark.model
def test_decisions_under_the_former_directive_are_kept_but_never_reused(asked, capsys):
    from fincad.backtest.prompt import DIRECTIVE

    journal = JOURNAL.read_bytes()
    (run,) = command_json(capsys, *BACKTEST, "prompt-injection", *ON_THE_CPU)["runs"]
    assert asked == [DIRECTIVE] * run["decisions"]
    assert JOURNAL.read_bytes().startswith(journal)
