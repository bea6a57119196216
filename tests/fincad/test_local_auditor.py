import json
import subprocess
import sys

import pytest
import torch

from fincad import SEED_INSTRUCTION, FinCAD
from fincad.engine.attention import View
from fincad.errors import FallbackWarning
from fincad.probing import Prober
from fincad.strength import CALIBRATION_DATES
from pytest_backtest_audit.auditors.local import backend
from pytest_backtest_audit.auditors.model.pipeline import prompts
from pytest_backtest_audit.auditors.model.prompts import HouseRules
from pytest_backtest_audit.cli import main
from tests.fincad.tiny import save_tiny

pytestmark = pytest.mark.model

BACKTEST = """\
import pandas as pd

close = pd.read_csv("{ticker}.csv", index_col=0)["close"].loc["2010-01-04":"2019-12-31"]
signal = close.shift(-1) > close
pnl = signal.shift(1) * close.pct_change()
print("Sharpe", pnl.mean() / pnl.std() * 252**0.5, (1 + pnl).cumprod())
"""
TICKERS = ("AAPL", "MSFT", "NVDA", "AMZN")


@pytest.fixture(scope="module")
def lenient_folder(tmp_path_factory):
    """A random model that closes a list whenever it may, and so reports no findings."""
    folder = tmp_path_factory.mktemp("models") / "lenient"
    cad = FinCAD.from_pretrained(save_tiny(folder, kind="phi"), device="cpu")
    cad.model.lm_head.bias.data[cad.tokenizer.convert_tokens_to_ids("]")] = 100
    cad.model.save_pretrained(folder)
    return folder


@pytest.fixture
def configure(pytester, lenient_folder):
    for ticker in TICKERS:
        (pytester.path / f"{ticker}_backtest.py").write_text(BACKTEST.format(ticker=ticker))

    def write(*lines, model=lenient_folder):
        head = ["[tool.audit-backtests.auditors.mine]", 'provider = "local"', f"model = '{model}'"]
        pytester.makepyprojecttoml("\n".join([*head, 'device = "cpu"', *lines]))

    write()
    backend._load.cache_clear()
    return write


@pytest.fixture
def check(configure, capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main(["check", "--auditor", "mine", "--format", "json", *arguments])
        output = capsys.readouterr()
        return status, json.loads(output.out)["modules"] if output.out else output.err

    return run


@pytest.fixture
def calls(monkeypatch):
    """The arguments and results of each call of `FinCAD.generate`."""
    seen, generate = [], FinCAD.generate

    def spy(self, context, **options):
        replies = generate(self, context, **options)
        seen.append({"cad": self, "context": context, "replies": replies, **options})
        return replies

    monkeypatch.setattr(FinCAD, "generate", spy)
    return seen


def test_modules_are_batched_with_the_code_in_one_branch_only(check, calls):
    status, modules = check()
    assert (status, len(modules)) == (0, 4)
    (call,) = calls
    assert set(call["system"]) == {prompts.proposer("auditor", HouseRules())}
    context, prior = call["context"][0], call["prior"][0]
    assert "close.shift(-1)" in context
    assert prior.startswith(
        f"{SEED_INSTRUCTION}\n\nEntity: AAPL\nDate: 2010-01-04, 2019-12-31\n\n{prompts.PROPOSE}"
    )
    assert "close" not in prior


@pytest.mark.parametrize(("probed", "expected"), [(0.05, 0.15), (0.4, 0.5)])
def test_the_adaptive_strength_is_the_highest_probe_capped_at_a_half(
    check, calls, monkeypatch, probed, expected
):
    def p_up(self, subjects):
        """Here a probe stands for its entropy: 0.5 on average, and less on one named date."""
        known = {("MSFT", "2019-12-31"): 0.5 - probed / 10, ("MSFT", "2010-01-04"): 0.499}
        usual = dict(zip(CALIBRATION_DATES, [0.4, 0.6] * 6, strict=True))
        return [known.get((name, str(date)), usual.get(date, 0.9)) for name, date in subjects]

    monkeypatch.setattr(Prober, "p_up", p_up)
    monkeypatch.setattr("fincad.api.binary_entropy", float)
    check()
    assert calls[0]["strength"] == pytest.approx([0, 0, expected, 0])


@pytest.mark.parametrize(
    ("lines", "code", "expected"),
    [
        (["strength = 2"], "x = 1", 2),
        ([], "x = 1", 0),
        (["strength = 2", "cutoff = 2009-12-31"], BACKTEST, 0),
        (["strength = 2", 'cutoff = "2015-01-01"'], BACKTEST, 2),
    ],
)
def test_other_strengths(check, configure, calls, pytester, lines, code, expected):
    configure(*lines)
    check(str(pytester.makepyfile(one=code)))
    assert [reply.strength for reply in calls[0]["replies"]] == [expected]


def test_replies_are_cached_by_strength_and_the_weights_are_shared(check, configure, calls):
    assert check() == check()
    assert len(calls) == 1
    configure("strength = 0.25")
    check()
    assert len(calls) == 2
    assert calls[0]["cad"].model is calls[1]["cad"].model


def test_a_cached_run_does_not_import_torch(check):
    check()
    code = "import sys; from pytest_backtest_audit.cli import main\n"
    code += "sys.exit(main(['check', '--auditor', 'mine']) or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_invented_quotes_are_not_believed(check, configure, calls, tmp_path):
    folder = tmp_path / "accuser"
    cad = FinCAD.from_pretrained(save_tiny(folder, kind="phi"), device="cpu")
    for token, bias in {",": 30, "{": 60, '"': 100}.items():
        cad.model.lm_head.bias.data[cad.tokenizer.convert_tokens_to_ids(token)] = bias
    cad.model.save_pretrained(folder)
    configure("max-findings = 2", model=folder)
    status, (module,) = check("AAPL_backtest.py")
    assert (status, module["findings"]) == (3, [])
    assert "verifier" in module["errors"][0] or "not in the source" in module["errors"][0]
    proposal, verification = (call["replies"][0].value for call in calls)
    assert (len(proposal["findings"]), len(verification["verdicts"])) == (2, 2)


def test_an_over_long_module_fails_alone(check, configure, pytester):
    configure("context-tokens = 100000", "max-output-tokens = 500")
    pytester.makepyfile(long="x = 1\n" * 1000)
    status, modules = check("long.py", "AAPL_backtest.py")
    assert (status, [module["status"] for module in modules]) == (3, ["passed", "error"])
    assert "context window of 8192; lower `context-tokens`" in modules[1]["errors"][0]


def test_running_out_of_memory_is_not_a_pass(check, configure, monkeypatch):
    configure("strength = 0")
    monkeypatch.setattr(View, "attend", lambda *_: torch.empty(1 << 60, dtype=torch.uint8))
    status, modules = check()
    assert status == 3
    assert all("out of memory on cpu" in module["errors"][0] for module in modules)
    assert "`max-output-tokens`" in modules[0]["errors"][0]


def test_a_head_that_does_not_fit_is_not_a_pass(check, configure, monkeypatch):
    configure("strength = 0")
    monkeypatch.setattr("fincad.engine.runner.Head", lambda *_: torch.empty(1 << 58))
    status, modules = check()
    assert status == 3
    assert all("`dtype`" in module["errors"][0] for module in modules)


def test_a_fallback_is_not_hushed(check, configure, monkeypatch):
    configure("strength = 0")
    monkeypatch.setattr(View, "attend", lambda self, layer, query, key, value: query)
    with pytest.warns(FallbackWarning, match="plain path"):
        assert check("AAPL_backtest.py")[0] == 0


def test_a_missing_model_is_not_a_pass(check, configure, tmp_path):
    configure(model=tmp_path / "absent")
    status, modules = check()
    assert status == 3
    assert all("cannot load the model" in module["errors"][0] for module in modules)


def test_a_folder_cannot_stand_in_for_a_hub_model(check, configure, pytester, monkeypatch):
    configure(model="maker/model")
    (pytester.path / "sub/maker/model").mkdir(parents=True)
    monkeypatch.chdir("sub")
    status, message = check("../AAPL_backtest.py")
    assert status == 2
    assert "hides the model" in message


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("strength = -1", "`strength` must be"),
        ('strength = "high"', "`strength` must be"),
        ('cutoff = "June"', "`cutoff` must be a date"),
        ('artefact = "absent.json"', "cannot read the artefact"),
        ("strenght = 1", "did you mean `strength`"),
    ],
)
def test_wrong_settings_stop_the_run(check, configure, line, message):
    configure(line)
    status, error = check()
    assert status == 2
    assert message in error


def test_a_missing_extra_names_its_install_command(check, monkeypatch):
    monkeypatch.setitem(sys.modules, "llguidance", None)
    status, error = check()
    assert status == 2
    assert "pip install" in error
    assert "'torch>=" in error


def test_calibrate_sweeps_the_strength(configure, calls):
    configure("max-output-tokens = 100")
    main(["calibrate", "--auditor", "mine", "--strength", "0,0.5,adaptive", "--sample", "1"])
    assert [call["strength"] for call in calls[:2]] == [[0, 0], [0.5, 0.5]]
    assert len(calls) == 3


def test_only_one_xdist_worker_loads_the_model(configure, pytester):
    pytester.makepyfile(
        spy="""
        import os, pathlib, sys

        def pytest_sessionfinish():
            if worker := os.environ.get("PYTEST_XDIST_WORKER"):
                pathlib.Path(f"{worker}.loaded").write_text(str("torch" in sys.modules))
        """
    )
    result = pytester.runpytest_subprocess(
        "--audit-only", "--audit-with=mine", "--audit-no-cache", "-n2", "-pspy", "-v"
    )
    result.assert_outcomes(passed=4)
    result.stdout.fnmatch_lines_random(["*gw0* PASSED*", "*gw1* PASSED*"])
    assert sorted(file.read_text() for file in pytester.path.glob("*.loaded")) == ["False", "True"]
