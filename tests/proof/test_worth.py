"""What a leak was worth: the figure of a repaired copy."""

import json

import pandas as pd
import pytest

from tests.proof.scripts import PANDAS, contents, sharpe

pytestmark = pytest.mark.slow

SAME_BAR = PANDAS.format(position="rising")


def closes():
    return pd.read_csv("prices.csv", index_col=0)["Close"]


def momentum(lag):
    close = closes()
    rising = (close > close.rolling(10).mean()).astype(int)
    return sharpe(rising.shift(lag, fill_value=0) * close.pct_change())


def finding_of(desk, code, **options):
    status, module = desk.prove(code, **options)
    (finding,) = module["findings"]
    assert status == 1
    return finding


def test_the_repaired_figure_is_in_every_report_and_no_file_changes(desk, tmp_path_factory):
    desk.write({"backtest.py": SAME_BAR})
    before, out = contents(desk.root), tmp_path_factory.mktemp("reports")
    reports = [f"--report={kind}={out / kind}" for kind in ("json", "markdown")]
    outcome = desk.run("prove", "backtest.py", "--cuts", "2", *reports)
    assert (outcome.status, contents(desk.root)) == (1, before)
    for text in (outcome.out, *(file.read_text() for file in out.iterdir())):
        assert f"Sharpe {momentum(0)} as written, {momentum(1)} repaired" in text
        assert "changes the strategy's returns" in text
        assert ".shift(1" in text
    assert outcome.out.count("changes the strategy's returns") == 1


def test_a_notebook_is_traced_into_its_own_module_which_is_repaired(desk):
    signals = "def signal(close):\n    mean = close.mean()\n    return close > mean\n"
    cells = [
        "%matplotlib inline\nimport pandas as pd\nfrom signals import signal",
        'close = pd.read_csv("prices.csv", index_col=0, parse_dates=True)["Close"]',
        "pnl = signal(close).shift(1, fill_value=False) * close.pct_change()",
        "pnl.mean() / pnl.std() * 252**0.5",
    ]
    notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    desk.write({"signals.py": signals})
    finding = finding_of(desk, json.dumps(notebook), script="study.ipynb")
    first, last = finding["evidence"][0], finding["evidence"][-1]
    assert (finding["flaw"], finding["also_found_by"]) == ("full_sample_leakage", ["static"])
    assert (first["path"], first["line"]) == ("signals.py", 2)
    assert (last["path"], last["cell"]) == ("study.ipynb", 3)
    assert [edit["path"] for edit in finding["repair"]["edits"]] == ["signals.py"]
    close = closes()
    pnl = (close > close.expanding().mean()).shift(1, fill_value=False) * close.pct_change()
    assert f"{float(finding['notes'][0].split()[-2]):.2f}" == sharpe(pnl)


def test_a_settings_file_is_repaired_and_a_figure_that_is_not_printed_is_computed(desk):
    desk.write({"settings.json": '{"lag": 0}\n'})
    code = 'import json\nsettings = json.load(open("settings.json"))\n'
    code += PANDAS.format(position='rising.shift(settings["lag"], fill_value=0)')
    finding = finding_of(desk, code[: code.index("print")])
    assert [edit["path"] for edit in finding["repair"]["edits"]] == ["settings.json"]
    *_, before, _, _, after, _ = finding["notes"][0].split()
    scale = (261 / 252) ** 0.5  # the prices have no holidays
    assert abs(float(before) - scale * float(momentum(0))) < 0.03
    assert abs(float(after) - scale * float(momentum(1))) < 0.03


def test_a_copy_that_still_leaks_gets_no_figure(desk):
    unseen = '.pct_change() + eval("close.diff().clip(0) / close.shift()")'
    finding = finding_of(desk, SAME_BAR.replace(".pct_change()", unseen))
    assert finding["repair"]
    assert "still leaks" in finding["notes"][0]
    assert "repaired" not in " ".join(finding["notes"])


def test_a_copy_that_fails_gets_no_figure(desk):
    finding = finding_of(desk, SAME_BAR + "assert strategy.mean() > strategy.std() / 7\n")
    assert "with the repair, the script fails: it raised AssertionError" in finding["notes"][0]


def test_the_repair_of_another_flaw_is_not_shown(desk):
    code = PANDAS.format(position='eval("rising")')
    code += "smooth = close.rolling(5, center=True).mean()\n"
    code += "other = (close > smooth).shift(1) * close.pct_change()\nprint(other.cumsum().size)\n"
    finding = finding_of(desk, code)
    assert "1 finding has a repair" in desk.run("check", "backtest.py").out
    assert (finding["repair"], "repair" in " ".join(finding["notes"])) == (None, False)
