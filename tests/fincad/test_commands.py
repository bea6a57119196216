import json
import shutil
import subprocess
import sys
import warnings
from statistics import pstdev

import pytest

from fincad import SEED_INSTRUCTION, FinCAD, FinCADError
from fincad.artefact import Artefact
from fincad.cli import COMMANDS, main
from fincad.probing import Prober
from fincad.strength import CALIBRATION_DATES
from tests.fincad.planted import MEMORISED, OUTCOMES, TICKERS
from tests.fincad.tiny import save_tiny
from tests.released.files import ARTEFACT

SEARCH = ("--candidates", 3, "--trials", 6)


@pytest.fixture
def fincad(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert returned == status, output.err
        return output

    return run


@pytest.fixture
def fit(fincad, planted_prices, tmp_path):
    def run(command, model, *arguments, **expected):
        files = ("--prices", planted_prices, "--artefact", tmp_path / "model.json")
        return fincad(command, "--model", model, *files, *arguments, **expected)

    return run


def without_extra(code):
    block = "import sys; sys.modules.update(torch=None, transformers=None, pandas=None)\n"
    return subprocess.run([sys.executable, "-c", block + code], capture_output=True, text=True)


def test_help_needs_no_extra():
    helps = [["--help"], *([command, "--help"] for command in COMMANDS)]
    ran = without_extra(
        f"import contextlib, fincad.cli\nfor arguments in {helps}:\n"
        "    with contextlib.suppress(SystemExit): fincad.cli.main(arguments)"
    )
    assert (ran.stderr, ran.stdout.count("usage: fincad")) == ("", len(helps))


@pytest.mark.parametrize(
    "code",
    [
        "from fincad import FinCAD",
        "from fincad.backtest import backtest",
        "from fincad.prices import read_prices",
        "from fincad.testing import assert_honest",
        "from fincad.cli import main\n"
        "sys.exit(main('generate --model m --context c --strength 1'.split()))",
    ],
)
def test_a_missing_extra_names_its_install_command(code):
    ran = without_extra(code)
    assert ran.returncode != 0
    assert "pip install" in ran.stderr
    assert "'torch>=" in ran.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2 artefact.*upgrade"),
        ('"version": 1,', "", "has no version"),
        ('"sigma_ref": ', '"sigma_ref": -', "profile.sigma_ref.*greater than 0"),
        ("{", "", "not a FinCAD artefact"),
    ],
)
def test_a_bad_artefact_is_refused(tmp_path, old, new, message):
    path = tmp_path / "a.json"
    path.write_text(ARTEFACT.read_text().replace(old, new))
    with pytest.raises(FinCADError, match=message):
        Artefact.read(path)


@pytest.mark.model
class TestWithModels:
    def test_generate(self, fincad, tiny, tiny_folder, tmp_path):
        (tmp_path / "schema.json").write_text('{"enum": ["buy", "sell"]}')
        (tmp_path / "context.txt").write_text("Prices rose.")
        subject = {"entity": "AB", "date": "2012-03-30", "task": "Decide."}
        arguments = ["generate", "--model", tiny_folder, "--schema", tmp_path / "schema.json"]
        arguments += [f"--{name}={value}" for name, value in subject.items()]
        expected = tiny.generate("Prices rose.", schema={"enum": ["buy", "sell"]}, **subject)
        text = fincad(*arguments, "--context-file", tmp_path / "context.txt")
        assert text.out == f"{expected.text}\n"
        assert f"entropy {expected.entropy:.3f}" in text.err
        reply = json.loads(fincad(*arguments, "--context", "Prices rose.", "--format=json").out)
        assert (reply["value"], reply["retries"]) == (expected.value, 0)
        assert reply["strength"] == pytest.approx(expected.strength)

    def test_probe_finds_the_planted_memory(self, fincad, planted_folder, planted_prices, tmp_path):
        arguments = ["probe", "--model", planted_folder, "--ticker", "zorb", "--every", "quarter"]
        arguments += ["--start", "2008-01-01", "--end", "2013-06-30", "--prices", planted_prices]
        report = json.loads(fincad(*arguments, "--format", "json").out)
        fired = [row["date"] for row in report["probes"] if row["alpha"] > 0]
        assert fired == [str(date) for date in MEMORISED]
        assert report["probes"][-1]["entropy"] > 0.9
        assert report["agreement"]["confident"]["correct"] == 20
        assert report["agreement"]["shows_memory"]
        assert "the model knows more" in fincad(*arguments, "--plot", tmp_path / "a.svg").out
        assert "<svg" in (tmp_path / "a.svg").read_text()

    def test_probe_takes_weekdays_before_the_end(self, fincad, tiny_folder):
        arguments = ["probe", "--model", tiny_folder, "--ticker", "AB", "--start", "2020-01-03"]
        report = json.loads(fincad(*arguments, "--end", "2020-01-07", "--format", "json").out)
        assert [row["date"] for row in report["probes"]] == ["2020-01-03", "2020-01-06"]
        assert "no date to probe" in fincad(*arguments, "--end", "2019-01-01", status=2).err

    def test_discover_finds_the_planted_memory(self, fit, planted_folder, tiny_folder, tmp_path):
        output = fit("discover", planted_folder, *SEARCH, "--proposer", tiny_folder)
        artefact = Artefact.read(tmp_path / "model.json")
        assert artefact.instruction == SEED_INSTRUCTION
        assert artefact.discovery.test.correct == artefact.discovery.test.total == 20
        assert "recalls outcomes better than chance" in output.out
        assert output.err.count("scored") > 1

    def test_discover_admits_to_chance(self, fit, tiny_folder):
        assert "no better than chance" in fit("discover", tiny_folder, *SEARCH).out

    def test_a_better_instruction_wins_and_the_proposer_sees_no_data(
        self, fit, tiny_folder, tmp_path, monkeypatch
    ):
        shown, generate = [], FinCAD.generate

        def spy(self, context, **options):
            shown.append(options["system"] + context)
            return generate(self, context, **options)

        def recall(self, instruction, subjects):
            return [instruction == SEED_INSTRUCTION or OUTCOMES[s] for s in subjects]

        fit("profile", tiny_folder)
        monkeypatch.setattr(FinCAD, "generate", spy)
        monkeypatch.setattr(Prober, "recalls_up", recall)
        report = json.loads(fit("discover", tiny_folder, *SEARCH, "--format", "json").out)
        assert report["instruction"] != SEED_INSTRUCTION
        assert report["beats_chance"]
        assert report["discovery"]["seed_test"]["correct"] == 10
        assert report["profile"] is None
        assert len(shown) == 3
        hidden = (*TICKERS, *map(str, MEMORISED), "up or down")
        assert not [word for word in hidden for prompt in shown if word in prompt]
        cad = FinCAD.from_pretrained(tiny_folder, artefact=tmp_path / "model.json")
        assert cad.instruction == report["instruction"]

    def test_a_failure_while_scoring_is_not_a_low_score(self, fit, tiny_folder, monkeypatch):
        def recall(self, instruction, subjects):
            if instruction != SEED_INSTRUCTION:
                raise FinCADError("out of memory")
            return [True] * len(subjects)

        monkeypatch.setattr(Prober, "recalls_up", recall)
        assert "out of memory" in fit("discover", tiny_folder, *SEARCH, status=2).err

    def test_a_profile_sets_the_constants_and_the_cutoff(self, fit, tiny_folder, tmp_path):
        fit("profile", tiny_folder, "--cutoff", "2023-11-30")
        cad = FinCAD.from_pretrained(tiny_folder, artefact=tmp_path / "model.json")
        profile = cad.artefact.profile
        later = ["2023-12-31", "2024-03-31", "2024-06-30", "2024-09-30"]
        outside = [probe for ticker in TICKERS for probe in cad.probe(ticker, later)]
        inside = [probe for ticker in TICKERS for probe in cad.probe(ticker, MEMORISED)]
        assert profile.sigma_ref == pytest.approx(pstdev(p.entropy for p in outside), abs=1e-5)
        assert profile.delta_range == pytest.approx(pstdev(p.entropy for p in inside), abs=1e-5)
        assert {probe.strength for probe in outside} == {0}
        usual = cad.probe("ZORB", CALIBRATION_DATES)
        entropies = [probe.entropy for probe in usual]
        scale = 4 * min(1, pstdev(entropies) / profile.sigma_ref) / profile.delta_range
        expected = [min(4, max(0, scale * (sum(entropies) / 12 - h))) for h in entropies]
        assert [probe.strength for probe in usual] == pytest.approx(expected)

    def test_an_artefact_serves_its_own_model_alone(self, fit, tiny_folder, tmp_path):
        fit("profile", tiny_folder)
        artefact = tmp_path / "model.json"
        written = artefact.read_bytes()
        moved = shutil.copytree(tiny_folder, tmp_path / "moved" / "tiny")
        assert FinCAD.from_pretrained(moved, artefact=artefact, dtype="bfloat16").artefact.profile
        other = save_tiny(tmp_path / "other", seed=1)
        assert f"not for {other}" in fit("profile", other, status=2).err
        retrained = save_tiny(tmp_path / "tiny", seed=1)
        assert "other weights" in fit("discover", retrained, status=2).err
        assert artefact.read_bytes() == written

    def test_fitting_says_nothing_of_fills(self, fit, tiny_folder):
        with warnings.catch_warnings(action="always"):
            notices = fit("profile", tiny_folder).err
        assert "no adjusted close" in notices
        assert "orders fill" not in notices

    def test_prices_outside_the_period_are_refused(self, fit, tiny_folder):
        error = fit("profile", tiny_folder, "--end", "2006-01-01", status=2).err
        assert "set --start and --end" in error
