"""`--diff` and `--fix`: which files change, and how."""

import json
import os
import subprocess
import sys

import pytest

from pytest_backtest_audit.repairs import fixing
from tests.core.support import errors_of, git, notebook

LOAD = 'import pandas as pd\nclose = pd.read_csv("prices.csv", index_col="date")["close"]\n'
TRADE = "pnl = signal.shift(1) * close.pct_change()\nprint(pnl.sum())\n"
WINDOW = "signal = close > close.rolling(5, center=True).mean()  # café\n"
FLAWED = LOAD + WINDOW + TRADE
REPAIRED = FLAWED.replace(", center=True", "")
SMOOTH = "def smooth(series):\n    return series.rolling(5, center=True).mean()\n"
USES_IT = f"from tools import smooth\n{LOAD}signal = close > smooth(close)\n{TRADE}"
LABELS = """\
from sklearn.linear_model import Ridge
y = smooth(close) / close - 1
Ridge().fit(close.pct_change().to_frame(), y)
"""


def read(desk, name="a.py"):
    return (desk.root / name).read_bytes()


def test_a_plain_run_offers_the_repair_and_changes_nothing(desk):
    desk.write({"a.py": FLAWED})

    (finding,) = errors_of(desk.check().modules["a.py"])

    assert finding["repair"] == {
        "summary": "Make the window trailing",
        "edits": [
            {
                "path": "a.py",
                "cell": None,
                "line": 3,
                "old": [WINDOW.strip()],
                "new": [WINDOW.replace(", center=True", "").strip()],
            }
        ],
    }
    assert "+ signal = close > close.rolling(5).mean()" in desk.run("check").out
    assert "+signal = close > close.rolling(5).mean()" in desk.run("check", "--format=markdown").out
    assert read(desk) == FLAWED.encode()


def test_pytest_offers_it_too(pytester):
    pytester.makepyfile(a=FLAWED)
    result = pytester.runpytest("-p", "no:cacheprovider", "--audit-only")
    result.stdout.fnmatch_lines(["*+ signal = close > close.rolling(5).mean()*"])


def test_a_cached_repair_needs_no_parser(desk):
    desk.write({"a.py": FLAWED})
    desk.check()
    probe = "import sys; from pytest_backtest_audit.cli import main; main(['check'])"
    command = [sys.executable, "-c", f"{probe}; assert 'libcst' not in sys.modules"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Make the window trailing" in done.stdout


SAVED_AS = {
    "plain": lambda code: code.encode(),
    "windows": lambda code: code.replace("\n", "\r\n").encode("utf-8-sig"),
    "latin-1": lambda code: f"# coding: latin-1\n{code}".encode("latin-1"),
    "no last line break": lambda code: code.rstrip().encode(),
    "tabs": lambda code: ("if True:\n\t" + code.rstrip().replace("\n", "\n\t") + "\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_only_the_repair_changes_and_only_once(desk, saved):
    desk.write({"a.py": saved(FLAWED)})
    (desk.root / "a.py").chmod(0o754)

    first, second = desk.run("check", "--fix"), desk.run("check", "--fix")

    assert (first.status, second.status) == (0, 0)
    assert "changes the strategy's returns" in first.out
    assert "No error has a repair" in second.out
    assert read(desk) == saved(REPAIRED)
    assert (desk.root / "a.py").stat().st_mode & 0o777 == 0o754


@pytest.mark.parametrize("saved", ["plain", "windows", "no last line break", "tabs"])
def test_the_diff_is_what_fix_would_do(desk, saved):
    desk.write({"a.py": SAVED_AS[saved](FLAWED)})

    shown = desk.run("check", "--diff")

    assert shown.status == 1
    assert read(desk) == SAVED_AS[saved](FLAWED)
    desk.write({"repair.diff": shown.out})
    git(desk.root, "apply", "repair.diff")
    assert read(desk) == SAVED_AS[saved](REPAIRED)


def test_the_diff_shows_no_secret_and_no_control_character(desk):
    desk.write(
        {"a.py": FLAWED.replace(WINDOW, f'password = "hunter2hunter2"  # \x1b[2J\n{WINDOW}')}
    )
    shown = desk.run("check", "--diff").out
    assert "password" in shown
    assert "hunter2" not in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("layout", [{}, {"indent": 1, "ensure_ascii": False}])
def test_a_notebook_keeps_its_outputs_and_layout(desk, layout):
    def saved(window):
        output = {"output_type": "stream", "text": ["center=True"]}
        cells = notebook("%matplotlib inline\n" + LOAD, None, window + TRADE, outputs=[output])
        return json.dumps(json.loads(cells), **layout).encode()

    desk.write({"a.ipynb": saved(WINDOW)})

    assert "--- a/a.ipynb:cell 3\n" in desk.run("check", "--diff").out
    assert desk.run("check", "--fix").status == 0
    assert read(desk, "a.ipynb") == saved(WINDOW.replace(", center=True", ""))


def test_a_line_is_added_after_the_last_of_a_cell(desk):
    signal = "import numpy as np\nside = np.where(close.diff() > 0, 1, 0)"
    trade = "print((side * close.pct_change() - side * 0.001).sum())"
    desk.write({"a.ipynb": notebook(LOAD, signal, trade)})

    assert desk.run("check", "--fix").status == 0

    lagged = f"{signal}\nside = np.concatenate([np.zeros_like(side[:1]), side[:-1]])"
    assert read(desk, "a.ipynb").decode() == notebook(LOAD, lagged, trade)


def test_a_document_keeps_its_prose(desk):
    page = "# Trend\n\nWith `center=True`.\n\n```{{python}}\n{}```\n"
    desk.write({"a.qmd": page.format(FLAWED)})
    assert desk.run("check", "--fix").status == 0
    assert read(desk, "a.qmd") == page.format(REPAIRED).encode()


SETTINGS = {
    "s.yaml": (
        "import yaml\ns = yaml.safe_load(open('s.yaml'))",
        "centre: {}  # why\n",
        "Yes",
        "No",
    ),
    "s.toml": (
        "import tomllib\ns = tomllib.load(open('s.toml', 'rb'))",
        "centre = {}\n",
        "true",
        "false",
    ),
    "s.json": ("import json\ns = json.load(open('s.json'))", '{{"centre": {}}}', "true", "false"),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_value_is_set_in_its_settings_file(desk, name):
    loading, text, flawed, repaired = SETTINGS[name]
    code = f"{loading}\n{FLAWED.replace('center=True', 'center=s[CENTRE]')}".replace(
        "CENTRE", '"centre"'
    )
    desk.write({"a.py": code, name: text.format(flawed)})

    assert desk.run("check", "--fix").status == 0

    assert read(desk, name) == text.format(repaired).encode()
    assert read(desk) == code.encode()


def test_a_shared_helper_is_repaired_once_for_all(desk):
    desk.write({"tools.py": SMOOTH, "a.py": USES_IT, "b.py": USES_IT})
    assert "Made 1 repair in 1 file" in desk.run("check", "--fix").out
    assert read(desk, "tools.py") == SMOOTH.replace(", center=True", "").encode()
    assert desk.check().status == 0


OTHER_USES = {
    "a label in the same script": {"a.py": USES_IT + LABELS},
    "a label in another": {"b.py": f"from tools import smooth\n{LOAD}{LABELS}"},
    "a benchmark that is waived": {
        "b.py": USES_IT.replace(
            "change()", "change()  # audit-backtests: ignore[centred-window] a bound"
        )
    },
    "a file that is no backtest": {
        "b.py": f"from tools import smooth\n{LOAD}kept = smooth(close)\nkept.to_csv('y.csv')\n"
    },
}


@pytest.mark.parametrize("others", OTHER_USES.values(), ids=OTHER_USES)
def test_a_helper_is_not_changed_under_an_honest_label(desk, others):
    desk.write({"tools.py": SMOOTH, "a.py": USES_IT} | others)

    assert desk.run("check", "--fix", "a.py").status == 0

    assert read(desk, "tools.py") == SMOOTH.encode()
    assert b"signal = close > smooth(close).shift(2)" in read(desk)


def test_other_signals_and_unit_tests_do_not_hold_a_helper_back(desk):
    screen = "def is_rising(close):\n    level = smooth(close)\n    return close > level\n"
    test = "def test_smooth():\n    assert smooth(close).iloc[-1]\n"
    others = {"screen.py": screen, "test_tools.py": LOAD + test}
    desk.write({name: f"from tools import smooth\n{code}" for name, code in others.items()})
    desk.write({"tools.py": SMOOTH, "a.py": USES_IT})

    desk.run("check", "--fix")

    assert read(desk, "tools.py") == SMOOTH.replace(", center=True", "").encode()


def test_every_flaw_of_a_script_is_repaired_in_one_run(desk):
    second = "signal = close > close.mean()\n" + TRADE
    desk.write({"a.py": FLAWED + second})
    assert "Made 2 repairs in 1 file" in desk.run("check", "--fix").out
    assert read(desk).decode() == REPAIRED + second.replace("close.mean", "close.expanding().mean")


def test_what_is_waived_or_in_the_baseline_is_left_alone(desk):
    waived = FLAWED.replace("# café", "# audit-backtests: ignore[centred-window] an upper bound")
    desk.write({"a.py": waived, "b.py": FLAWED})
    desk.run("baseline")

    assert desk.run("check", "--fix").status == 0
    assert (read(desk), read(desk, "b.py")) == (waived.encode(), FLAWED.encode())

    desk.run("check", "--fix", "--no-baseline")
    assert (read(desk), read(desk, "b.py")) == (waived.encode(), REPAIRED.encode())


def test_a_file_that_changed_since_it_was_read_stops_every_repair(desk, monkeypatch):
    desk.write({"a.py": FLAWED, "b.py": FLAWED})
    write = fixing.write

    def after_an_edit(plan, project):
        desk.write({"b.py": f"{FLAWED}# just typed\n"})
        write(plan, project)

    monkeypatch.setattr(fixing, "write", after_an_edit)
    fixed = desk.run("check", "--fix")

    assert fixed.status == 2
    assert "b.py changed during the audit; nothing was repaired" in fixed.err
    assert (read(desk), read(desk, "b.py")) == (FLAWED.encode(), f"{FLAWED}# just typed\n".encode())


def test_a_write_that_fails_takes_back_the_others(desk, monkeypatch):
    desk.write({"a.py": FLAWED, "b.py": FLAWED})
    calls, fsync = [], os.fsync

    def fills_up(descriptor):
        calls.append(descriptor)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fills_up)
    fixed = desk.run("check", "--fix")

    assert fixed.status == 2
    assert "No space left on device; nothing was repaired" in fixed.err
    assert read(desk) == read(desk, "b.py") == FLAWED.encode()


def test_a_file_and_a_link_to_it_are_one(desk):
    desk.write({"a.py": FLAWED + "signal = close > close.mean()\n" + TRADE})
    (desk.root / "b.py").symlink_to("a.py")
    assert "Made 2 repairs in 1 file" in desk.run("check", "--fix").out
    assert desk.check().status == 0
    assert (desk.root / "b.py").is_symlink()


def test_a_label_that_imports_the_helper_through_a_link_is_seen(desk):
    labels = f"from linked import smooth\n{LOAD}{LABELS}"
    desk.write({"tools.py": SMOOTH, "a.py": USES_IT, "b.py": labels})
    (desk.root / "linked.py").symlink_to("tools.py")
    assert desk.run("check", "--fix", "a.py").status == 0
    assert read(desk, "tools.py") == SMOOTH.encode()


def test_a_script_outside_the_project_is_not_edited(desk, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("library") / "a.py"
    elsewhere.write_bytes(FLAWED.encode())
    (desk.root / "a.py").symlink_to(elsewhere)
    assert desk.run("check", "--fix").status == 1
    assert elsewhere.read_bytes() == FLAWED.encode()


def test_a_helper_outside_the_project_is_not_edited(desk, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("library") / "tools.py"
    elsewhere.write_text(SMOOTH)
    (desk.root / "tools.py").symlink_to(elsewhere)
    desk.write({"a.py": USES_IT})
    assert desk.run("check", "--fix").status == 0
    assert elsewhere.read_text() == SMOOTH


@pytest.mark.parametrize("options", [("--fix", "--dry-run"), ("--diff", "--format=json")])
def test_options_that_contradict_each_other(desk, options):
    desk.write({"a.py": FLAWED})
    assert desk.run("check", *options).status == 2
    assert read(desk) == FLAWED.encode()
