"""Where each operator plants, what it writes, and that its edits do what they claim."""

import ast
import json

import numpy as np
import pandas as pd
import pytest

from pytest_backtest_audit.calibration.cases import Surface
from pytest_backtest_audit.calibration.loader import load_suite
from pytest_backtest_audit.calibration.planting import planter
from pytest_backtest_audit.calibration.planting.plants import PlantedProject
from pytest_backtest_audit.sources import Project

LOOP = "for i in range(30, len(close) - 3):\n    "
SCALER = "X_train, X_test = X.iloc[:cut], X.iloc[cut:]\n"
BACKTRADER = "import backtrader\nclass S:\n    def next(self):\n        up = self.data.close"

# The operator, the code, a piece of it, and what that piece becomes.
PLANTS = [
    ("drop-lag", "position = signal.shift(1)", "signal.shift(1)", "signal"),
    ("drop-lag", "pnl = ((a > b).shift()) * r", "(a > b).shift()", "(a > b)"),
    ("drop-lag", "held = df.groupby('id')['signal'].shift(2)", "(2)", "(0)"),
    ("drop-lag", "if x:\n    held = (\n        signal\n        .shift(1)\n    )", "(1)", "(0)"),
    ("drop-lag", "def sharpe(w, r):\n    return ratio(w.shift(1) * r)", ".shift(1)", ""),
    ("drop-lag", "held = np.roll(signal, 1)", "1)", "0)"),
    ("drop-lag", LOOP + "pnl += signal.iloc[i - 1] * r[i]", "i - 1", "i"),
    ("drop-lag", "def run(execution_delay: int = 1): ...", "= 1", "= 0"),
    ("flip-lag", "trend = close / close.shift(20)", "20", "-20"),
    ("flip-lag", "trend = close - close.shift(periods=n + 1)", "n + 1", "-(n + 1)"),
    ("flip-lag", LOOP + "buy = close[i] > close[i - 5]", "i - 5", "i + 5"),
    ("flip-lag", BACKTRADER + "[-1] > 0", "[-1]", "[1]"),
    ("centre-window", "é = close.rolling(20).mean()", "20", "20, center=True"),
    ("centre-window", "m = close.rolling(n, center=False).max()", "False", "True"),
    ("centre-window", "m = close.rolling(\n    n,  # bars\n).max()", " n,", " n, center=True,"),
    ("centre-window", "import polars\nm = c.rolling_mean(9)", "9", "9, center=True"),
    ("backward-fill", "close = close.ffill(limit=3)", "ffill", "bfill"),
    ("backward-fill", "close = close.reindex(days, method='pad')", "'pad'", '"bfill"'),
    ("backward-fill", "t = pd.merge_asof(a, b)", "b)", 'b, direction="forward")'),
    ("whole-sample", "z = x - x.expanding(30).mean()", ".expanding(30)", ""),
    ("whole-sample", "s = x.rolling(9).std().shift()\nx / s", "rolling(9).std().shift()", "std()"),
    ("whole-sample", "df['top'] = x.rolling(60).quantile(0.9)", ".rolling(60)", ""),
    ("lengthen-slice", LOOP + "m = close[i - 20 : i].mean()", ": i]", ": i + 2]"),
    ("lengthen-slice", "for day in days:\n    past = close.loc[:day]", ":day", ":"),
    ("lengthen-slice", "train = df.iloc[:split]", ":split", ":"),
    ("fit-on-all", SCALER + "scaler.fit(X_train[cols])", "X_train[cols]", "X[cols]"),
    ("fit-on-all", SCALER + "Z = pca.fit_transform(X_train)", "fit_transform", "fit(X).transform"),
    ("fit-on-all", "a_train, b = train_test_split(A)\nsc.fit(a_train)", "(a_train)", "(A)"),
    ("shuffle-split", "a, b = train_test_split(X, shuffle=False)", "False", "True"),
    (
        "shuffle-split",
        "cv = TimeSeriesSplit(n_splits=4); n = 1",
        "cv = TimeSeriesSplit(n_splits=4)",
        "from sklearn.model_selection import KFold; cv = KFold(4, shuffle=True)",
    ),
    ("remove-gap", "cv = TimeSeriesSplit(5, gap=10)", "10", "0"),
    ("remove-gap", "EMBARGO_DAYS = 21", "21", "0"),
    ("zero-cost", "broker.setcommission(commission=1e-3)", "1e-3", "0.0"),
    ("zero-cost", "self.cost = 5 / 10_000", "5 /", "0 /"),
    ("zero-cost", "rate = settings.get('fee', 0.001)", "0.001", "0.0"),
    ("zero-cost", "parser.add_argument('--slippage-bps', default=2)", "2", "0"),
    ("longer-lag", "position = signal.shift(lag)", "lag", "lag + 1"),
    ("other-window", "m = close.rolling(window=20).mean()", "20", "25"),
    ("larger-margin", "costs = {'fee': 0.0005}", "0.0005", "0.0010"),
]  # fmt: skip

NO_LEAK = [
    "label = close.rolling(5).mean().shift(-5)",
    "df['target'] = close.ffill()",
    "df['ret'] = close / close.shift(1) - 1",
    "turnover = (position - position.shift(1)).abs()",
    "drawdown = equity / equity.expanding().max() - 1",
    "ax.plot(close.rolling(20).mean())",
    "def plot_trend(close):\n    trend = close.rolling(20).mean()",
    "def test_costs():\n    run(fee=0.001)",
    "smooth = close.rolling(2).sum()",
    "smooth = helpers.rolling_mean(close, 20)",
    LOOP + "level[i] = level[i - 1] + 1",
    LOOP + "batch = rows[i : i + 10]",
    LOOP + "model.fit(X[:i], y[:i])",
    "s = x.expanding().std()\nlast = s.iloc[-1]",
    "model.fit(X[:cut])",
    "loader = DataLoader(rows, shuffle=False)",
    "fee = 0\ncost = 1e999999\nmax_cost = 5\nretry_delay = 2\ngap = 0.02",
]


def planted(tmp_path, text, name="backtest.py"):
    """Each plant with the cells, or else the bytes, that it makes."""
    path, project = tmp_path / name, Project(tmp_path)
    path.write_bytes(text.encode())
    return [
        (plant, [cell.text for cell in PlantedProject(project, [plant]).read(path).cells])
        for plant in planter.in_code(path, (path,), project)
    ] + [
        (plant, PlantedProject(project, [plant]).read_bytes(plant.path))
        for plant in planter.in_settings(planter.reach_of([path], project), project)
    ]


@pytest.mark.parametrize(("operator", "code", "old", "new"), PLANTS)
def test_an_operator_changes_just_this(tmp_path, operator, code, old, new):
    texts = [cells[0] for plant, cells in planted(tmp_path, code) if plant.operator == operator]
    assert texts == [new.join(code.rsplit(old, 1))]


@pytest.mark.parametrize("code", NO_LEAK)
def test_nothing_is_planted_where_it_would_plainly_be_no_leak(tmp_path, code):
    assert [cells for plant, cells in planted(tmp_path, code) if plant.leak] == []


@pytest.mark.parametrize(
    "code", ["up = close > close.shift(1)", "before = level.shift(1)\nchange = level - before"]
)
def test_a_look_at_the_past_is_flipped_but_not_dropped(tmp_path, code):
    assert [plant.operator for plant, _ in planted(tmp_path, code)] == ["flip-lag"]


def test_a_notebook_keeps_its_magics_and_its_other_cells(tmp_path):
    cells = ["!pip install x", "  %time close = close.ffill()\n  !ls"]
    notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    ((plant, texts),) = planted(tmp_path, json.dumps(notebook), "study.ipynb")
    assert (plant.cell, plant.line, texts) == (2, 1, [cells[0], cells[1].replace("ffill", "bfill")])


@pytest.mark.parametrize(
    ("name", "text", "old", "new"),
    [
        ("run.yaml", "\ufeffcosts:\r\n  fee: 1.0e-3  # a side\r\n  # fee: 2\r\n", "1.0e-3", "0.0"),
        ("run.toml", "[split]\nshuffle = false\nnote = \"a, fee = 2, b\"\n", "false", "true"),
        ("run.yml", "\ufeffslippage: 2\r\n", "2", "0"),
        ("run.json", '{"fee": "0.25"}', "0.25", "0.0"),
        ("run.json", '{"window":20,"embargo_days":5}', ":5", ":0"),
        ("run.ini", "[trading]\nsignal_lag: 1\n; fee = 3\n", "1", "0"),
    ],
)  # fmt: skip
def test_a_settings_file_is_planted_in(tmp_path, name, text, old, new):
    for folder in (tmp_path, tmp_path / "results"):
        folder.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    (tmp_path / f"unread_{name}").write_bytes(text.encode())
    leaks = [(p.path, cells) for p, cells in planted(tmp_path, f"load('{name}')") if p.leak]
    assert leaks == [(tmp_path / name, text.replace(old, new).encode())]


STRATEGY = """\
close = prices.ffill()
z = (close - close.expanding(5).mean()) / close.rolling(10).std()
score = z + close / close.shift(3)
for i in range(12, len(close) - 3):
    score.iloc[i] += close.iloc[i - 10 : i].mean() + close.iloc[i - 2]
position = score.shift(1)
"""


def test_when_run_the_leaks_read_the_future_and_the_controls_do_not(tmp_path):
    today = 40
    prices = pd.Series(np.random.default_rng(0).uniform(50, 150, 60))
    prices[today - 1] = np.nan
    other = prices.where(prices.index < today, prices * 2)

    def peeks(code):
        worlds = [{"prices": each} for each in (prices, other)]
        for world in worlds:
            exec(code, world)
        first, second = (world["position"].loc[:today] for world in worlds)
        return not np.allclose(first, second, equal_nan=True)

    plants = planted(tmp_path, STRATEGY)
    assert not peeks(STRATEGY)
    assert len({plant.operator for plant, _ in plants}) == 8
    assert [plant for plant, cells in plants if peeks(cells[0]) != plant.leak] == []


def test_plants_in_the_bundled_suite_are_python_with_one_line_changed():
    items = load_suite(None).select(Surface.CODE)
    paths = [source.path for item in items[::6] for source in item.sources]
    project = Project(paths[0].parent)
    plants = [plant for path in paths for plant in planter.in_code(path, (path,), project)]
    assert len({plant.id for plant in plants}) == len(plants) > 50
    for plant in plants:
        before = project.read(plant.path)
        after = plant.applied_to(before)
        lines = zip(before.lines(plant.cell), after.lines(plant.cell), strict=True)
        assert [n for n, (old, new) in enumerate(lines, 1) if old != new] == [plant.line]
        ast.parse(next(cell.code for cell in after.cells if cell.number == plant.cell))
