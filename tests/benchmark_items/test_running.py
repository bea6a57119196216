"""Every item runs on the seeded market, and its flaw changes what it reports."""

import io
import os
import re
import runpy
import sys
from contextlib import redirect_stdout

import pytest

from tests.benchmark_items.market import write_market
from tests.benchmark_items.model_server import serve_models
from tests.benchmark_items.pairs import SIDES, cells, every_pair

pytestmark = pytest.mark.slow

NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    write_market(folder)
    return folder


@pytest.fixture(scope="module")
def model_server():
    with serve_models() as server, pytest.MonkeyPatch.context() as patch:
        # The developer's own keys, proxies and cloud settings must not steer the SDKs.
        for name in list(os.environ):
            if re.match(r"OPENAI_|GOOGLE_|GEMINI_|\w+_PROXY$", name, re.IGNORECASE):
                patch.delenv(name)
        for name in ("OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "INFERENCE_URL"):
            patch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        for name in ("OPENAI_API_KEY", "GEMINI_API_KEY"):
            patch.setenv(name, "placeholder")
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield server


def run(pair, side, market):
    """What the item prints when started in `market`, as `python backtest.py` would run it."""
    script = pair.folder / side / "backtest.py"
    if not script.exists():
        code = "\n".join(cells(script.with_suffix(".ipynb"), "code").values())
        script = market / "notebook.py"
        script.write_text(code, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as printed:
        patch.chdir(market)
        patch.syspath_prepend(pair.folder / side)
        patch.setattr(sys, "argv", [script.name])
        patch.setattr(sys, "dont_write_bytecode", True)
        try:
            runpy.run_path(str(script), run_name="__main__")
        finally:
            # The twin has modules of the same names.
            for path in pair.files(side):
                sys.modules.pop(path.stem, None)
    return printed.getvalue()


@every_pair
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_twins_run_and_report_different_figures(pair, market, model_server):
    figures = {}
    for side in SIDES:
        answered = model_server.answered
        report = run(pair, side, market)
        figures[side] = NUMBER.findall(report)

        assert figures[side]
        assert not re.search(r"\b(nan|inf)\b", report, re.IGNORECASE), report
        asked_a_model = model_server.answered > answered
        assert asked_a_model == (pair.case["flaw"] == "parametric_lookahead")

    assert figures["flawed"] != figures["clean"]


@every_pair
def test_items_draw_no_unseeded_random_numbers(pair):
    """Otherwise twins could differ by chance."""
    for side in SIDES:
        code = "\n".join(pair.code(side).values())
        assert not re.search(r"default_rng\(\)|np\.random\.(?!default_rng)|import random", code)
        drawing = r"(?:Tree\w+|Forest\w+|KMeans|KFold|Sampler|differential_evolution)\((.*)"
        for arguments in re.findall(drawing, code):
            assert re.search(r"(random_state|seed)=", arguments)


def test_the_market_is_the_same_every_time(market, tmp_path):
    write_market(tmp_path)

    files = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.csv")]
    assert files
    for file in files:
        assert (tmp_path / file).read_bytes() == (market / file).read_bytes(), file
