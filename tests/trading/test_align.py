import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fincad.experiments.align import align, read_scores
from tests.trading.market import command, command_json

pytestmark = pytest.mark.slow

# Table 3 of the FinCAD paper. Phi-4 and Yi tie at 0.620 only by its rounding.
TABLE_3 = """\
model,baseline,anonymisation,prompt-injection,fincad,oos
Phi-4-14B,0.6201,0.578,0.673,0.585,0.892
Llama-3.1-8B,0.501,0.329,0.229,0.248,0.860
Qwen2.5-14B,0.636,0.653,0.685,0.314,0.732
Qwen2.5-7B,0.230,0.422,0.595,0.123,-0.247
GLM-4-9B,-0.154,-0.080,0.321,-0.272,0.156
Mistral-7B,0.685,0.364,0.640,0.682,0.926
Yi-1.5-9B,0.620,0.652,0.560,0.578,1.061
OLMo-2-7B,-0.266,-0.231,0.103,-0.404,-0.308
Starling-7B,0.335,0.353,0.337,0.058,0.812
Falcon3-7B,0.382,0.614,0.551,0.337,0.859
DeepSeek-7B,0.173,-0.352,-0.514,-0.242,-0.249
"""


def saved(text):
    Path("table.csv").write_text(text, encoding="utf-8")
    return Path("table.csv")


def test_the_papers_table_3_gives_its_tables_4_and_12(capsys):
    report = command_json(capsys, "align", saved(TABLE_3))
    figures = pd.DataFrame(report["conditions"]).T
    assert list(figures["spearman"]) == pytest.approx([0.779, 0.547, 0.482, 0.846], abs=0.001)
    assert list(figures["kendall"]) == pytest.approx([0.673, 0.418, 0.345, 0.709], abs=0.001)
    assert figures.at["baseline", "p_value"] is None
    assert f"{figures.at['fincad', 'p_value']:.1e}" == "5.7e-19"
    assert figures.at["anonymisation", "p_value_worse"] < 1e-50
    by_size = {each["size"]: each["conditions"]["fincad"]["p_value"] for each in report["sizes"]}
    assert [f"{by_size[size]:.1e}" for size in (5, 8, 10)] == ["1.7e-09", "2.3e-15", "2.4e-03"]
    assert by_size[11] is None


def test_the_text_warns_of_the_p_value_beside_the_leave_one_out_ranges(capsys):
    _, out, _ = command(capsys, "align", saved(TABLE_3))
    table = pd.read_csv("table.csv")
    rhos = [stats.spearmanr(table["fincad"].drop(n), table["oos"].drop(n))[0] for n in table.index]
    assert f"{min(rhos):+.3f} to {max(rhos):+.3f}" in out
    assert "overlap" in out
    assert "too small" in out


@pytest.mark.filterwarnings("ignore:An input array is constant")
def test_ties_are_ranked_as_scipy_ranks_them():
    table = pd.DataFrame({"baseline": [1, 1, 1, 2, 0, 2], "oos": [3, 1, 2, 2, 0, 5]})
    subsets = [table.iloc[list(rows)].T.to_numpy() for rows in itertools.combinations(range(6), 3)]
    result = align(table, 3).conditions["baseline"]
    assert result.spearman == pytest.approx(np.nanmean([stats.spearmanr(*s)[0] for s in subsets]))
    assert result.kendall == pytest.approx(np.nanmean([stats.kendalltau(*s)[0] for s in subsets]))
    assert result.tied_subsets == 1


@pytest.mark.parametrize(
    "text",
    [
        "Sharpe ratios\n\n" + TABLE_3.replace("\n", "\r\n\r\n"),
        TABLE_3.replace(",", ";").replace(".", ",").replace("-0", "\u22120"),
        TABLE_3.replace("model,baseline", "Model , BASELINE").replace("oos", "Out of sample"),
        TABLE_3.replace("oos\n", "oos\n-,-,-,-,-,-\n"),
        TABLE_3.replace("fincad", "FinCAD"),
        TABLE_3.replace("\n", ",remarks\n"),
    ],
)
def test_spellings_give_the_same_scores(text):
    scores, expected = read_scores(saved(text)), read_scores(saved(TABLE_3))
    assert scores.to_dict("list") == expected.to_dict("list")


def test_names_stay_text_in_the_plot_and_the_terminal(capsys):
    text = TABLE_3.replace("Phi-4-14B", "_$\\bad{$ <b>").replace("fincad", "\x1b[2Jx")
    status, out, _ = command(capsys, "align", saved(text), "--plot", "plot.svg")
    assert status == 0
    assert "\\x1b[2jx" in out
    assert "_$\\bad{$ &lt;b&gt;" in Path("plot.svg").read_text()


MANY = "model,baseline,oos\n" + "".join(f"m{n},{n},{n % 7}\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TABLE_3.replace("oos", "later"), (), "no column named oos"),
        (TABLE_3.replace("0.329", ""), (), "row 3: 'Llama-3.1-8B' has no score"),
        (TABLE_3.replace("0.329", "high"), (), "row 3: anonymisation is 'high'"),
        (TABLE_3.replace("0.329", "0,329"), (), "row 3: it has more cells than the header"),
        (TABLE_3 + "late,-,-,-,-,-\n", (), "row 13: 'late' has no score"),
        (TABLE_3.replace("GLM-4-9B", "Phi-4-14B"), (), "row 6: the model 'Phi-4-14B' is listed"),
        (TABLE_3 + "Mean,1,1,1,1,1\n", (), "row 13: 'Mean' looks like a summary"),
        ("model,baseline,oos\na,1,1\nb,1,2\nc,1,3", (), "it ranks nothing"),
        ("model,baseline,oos\na,1,1\nb,2,2", (), "it has 2 models"),
        ("model,baseline,oos", (), "it has 0 models"),
        (TABLE_3, ("--size", "12"), "from 3 to 11"),
        (TABLE_3, ("--plot", "plot.doc"), "must end in"),
        (MANY, (), "18,643,560 subsets of 7, past the limit"),
    ],
)
def test_faults_are_named(capsys, text, options, message):
    status, _, err = command(capsys, "align", saved(text), *options)
    assert status == 2
    assert message in err
