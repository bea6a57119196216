import pytest

from tests.core.support import CLEAN, UNRELATED, git, notebook

BACKTESTS = {
    "vectorised": CLEAN,
    "engine": "import backtrader as bt\n\nclass Cross(bt.Strategy):\n    pass\n",
    "plain loop": (
        "cash, position = 1000, 0\nfor price in rows:\n    position += 1\n    cash -= price\n"
    ),
    "one stage": "import pandas as pd\n\ndef label(df):\n    return df['Close'].shift(-5)\n",
    "indicator": "import pandas as pd\n\ndef gap(close):\n    return close - close.shift(-1)\n",
    "camel case": "def run(dailyPnl):\n    return maxDrawdown(dailyPnl)\n",
    "chinese": "import pandas as pd\nprint('夏普比率', x.cumprod())\n",
}
OTHER_CODE = {
    "server": UNRELATED,
    "empty": "",
    "prose": '"""Helpers for the backtest: Sharpe, drawdown, PnL."""\n# buy and sell\nx = 1\n',
    "weather": "import pandas as pd\nrain = pd.read_csv('r.csv')['mm'].rolling(7).sum().shift(1)\n",
    "audio": "import numpy as np\nfrom scipy import signal\nvolume = signal.resample(wave, 9)\n",
    "shop": "def total(cart):\n    return sum(item.price for item in cart)\n",
    "images": "import torch\nfrom sklearn.impute import SimpleImputer as S\nS(strategy='mean')\n",
}


@pytest.mark.parametrize("kind", BACKTESTS)
def test_a_backtest_is_picked_by_its_content(desk, kind):
    desk.write({"misc/a.py": BACKTESTS[kind], "b.ipynb": notebook(None, BACKTESTS[kind])})
    assert desk.picked() == ["b.ipynb", "misc/a.py"]


@pytest.mark.parametrize("kind", OTHER_CODE)
def test_unrelated_code_is_left_out(desk, kind):
    desk.write({"a.py": OTHER_CODE[kind]})
    assert desk.picked() == []


def test_a_script_that_drives_a_backtest_is_picked(desk):
    desk.write({"lib.py": CLEAN, "main.py": "import lib\n", "test_lib.py": "import lib\n"})
    assert desk.picked() == ["lib.py", "main.py"]


@pytest.mark.parametrize("in_git", [True, False])
def test_ignored_files_and_environments_are_skipped(desk, in_git):
    hidden = [
        "out/a.py",
        "deep/draft.py",
        "any name/lib/a.py",
        "conda/lib/a.py",
        "node_modules/a.py",
        "deep/.ipynb_checkpoints/a.py",
    ]
    desk.write(dict.fromkeys([*hidden, "build/kept.py", "deep/kept.py", "draft.py"], CLEAN))
    desk.write({".gitignore": "out/\n", "deep/.gitignore": "*.py\n!kept.py\n"})
    desk.write({"any name/pyvenv.cfg": "", "conda/conda-meta/history": ""})
    if in_git:
        git(desk.root, "init")
    assert desk.picked() == ["build/kept.py", "deep/kept.py", "draft.py"]
    assert desk.picked("out") == ["out/a.py"]


def test_a_file_that_git_tracks_is_always_a_candidate(desk):
    desk.write({"out/é a.py": CLEAN, "env/a.py": CLEAN, "gone.py": CLEAN})
    desk.write({".gitignore": "out/\n", "env/pyvenv.cfg": ""})
    git(desk.root, "init")
    git(desk.root, "add", "--force", ".")
    (desk.root / "gone.py").unlink()
    assert desk.picked() == ["env/a.py", "out/é a.py"]


def test_a_repository_inside_another_is_searched(desk):
    desk.write({"inner/a.py": CLEAN})
    git(desk.root, "init")
    git(desk.root / "inner", "init")
    assert desk.picked() == ["inner/a.py"]


def test_include_adds_and_exclude_removes(desk):
    desk.write({"plain/a.py": UNRELATED, "plain/old/b.py": CLEAN, "c.py": CLEAN, "out/d.py": ""})
    desk.write({".gitignore": "out/\n"})
    desk.configure('include = ["./plain/", "out/*.py"]\nexclude = ["old"]')
    assert desk.picked() == ["c.py", "out/d.py", "plain/a.py"]
    assert desk.picked("plain/old/b.py") == ["plain/old/b.py"]


def test_a_file_that_cannot_be_read_is_picked_unless_plainly_unrelated(desk):
    desk.write(
        {
            "cut.ipynb": "{",
            "r.ipynb": notebook("sharpe <- pnl", language="R"),
            "backtest.py": CLEAN.encode() + b"# \xe9",
            "server.py": UNRELATED.encode() + b"# \xe9",
        }
    )
    assert desk.picked() == ["backtest.py", "cut.ipynb"]


def test_python_is_picked_whatever_kernel_its_notebook_names(desk):
    desk.write({"a.ipynb": notebook(CLEAN, language="plaintext")})
    assert desk.picked() == ["a.ipynb"]


def test_list_says_why(desk):
    desk.write({"a.py": BACKTESTS["engine"], "b.py": UNRELATED, "c.py": CLEAN})
    desk.configure('exclude = ["c.py"]')
    assert desk.run("list", "--all").out.splitlines() == [
        "a.py: imports backtrader",
        "skipped b.py: no sign of a backtest",
        "skipped c.py: matches `exclude`",
        "1 picked, 2 passed over",
    ]
