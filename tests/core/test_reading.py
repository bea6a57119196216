"""Files as people save them give the same findings, and code that was not read never passes."""

import json
import os

import pytest

from pytest_backtest_audit.sources import source
from tests.core.support import CLEAN, FLAWED, notebook

IN_A_FUNCTION = "def run():\n" + "".join(f"\t{line}\n" for line in FLAWED.splitlines()[1:])
SAVED = {
    "crlf": FLAWED.replace("\n", "\r\n").encode(),
    "cr": FLAWED.replace("\n", "\r").encode(),
    "bom": FLAWED.encode("utf-8-sig"),
    "no final newline": FLAWED.rstrip().encode(),
    "coding line": ("# coding: latin-1\n" + FLAWED.replace("\n", "; é = 1; ", 1)).encode("latin-1"),
    "tabs": (IN_A_FUNCTION + "\treturn pnl\nimport pandas as pd\nrun()\n").encode(),
    "non-english names": FLAWED.replace("signal", "信号").encode(),
    "odd line separators": FLAWED.replace(" pd\n", " pd  # \f \u2028 \x85\n").encode(),
}


def origins(module):
    errors = [each for each in module["findings"] if each["severity"] == "error"]
    return [(each["evidence"][0]["cell"], each["evidence"][0]["line"]) for each in errors]


@pytest.mark.parametrize("form", SAVED)
def test_a_module_gives_the_same_finding_however_it_was_saved(desk, form):
    desk.write({"my stratégies/mean reversion.py": SAVED[form]})
    assert origins(desk.check().modules["my stratégies/mean reversion.py"]) == [(None, 3)]


@pytest.mark.parametrize(
    "cell",
    [
        "%matplotlib inline\n%load_ext autoreload",
        "!pip install \\\n    pandas\nx = 1",
        "pip install pandas",
        '%%bash\nfor f in *.csv; do echo "it\'s $f"; done',
        "# fetch\n%%sh\ncurl (",
        "files = !ls\nhome = %env HOME",
        "pd.read_csv?\n??pd.concat",
        'if True:\n    !echo "it\'s"\nelse:\n    %cd ..',
        "x = (7\n     % 2\n     != 0)",
        "text = '''\n%not a magic\n!nor this'''",
        "  indented = 1\n  whole = 2",
        "await download()",
        "",
    ],
)
def test_magics_and_shell_lines_do_not_disturb_a_notebook(desk, cell):
    desk.write({"study.ipynb": notebook(None, cell, FLAWED)})
    assert origins(desk.check().modules["study.ipynb"]) == [(3, 3)]


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        ("%%time\n{}", 2),
        ("%%capture out\n\n{}", 3),
        ("%time {}", 1),
        ("!ls \\\n -l\r\n{}", 3),
        ("# indented\n    {}", 2),
    ],
)
def test_code_under_a_magic_is_audited_at_its_own_line_and_column(desk, cell, line):
    first, second, leak, pnl = FLAWED.splitlines()
    text = cell.format(leak)
    desk.write({"study.ipynb": notebook(f"{first}\n{second}", text, pnl)})
    module = desk.check().modules["study.ipynb"]
    assert origins(module) == [(2, line)]
    span = module["findings"][0]["evidence"][0]
    assert "shift(-1)" in text.splitlines()[line - 1][span["column"] : span["end_column"]]


def test_a_notebook_with_50_mb_of_output_is_read(desk):
    picture = {"output_type": "display_data", "data": {"image/png": "A" * 50_000_000}}
    desk.write({"study.ipynb": notebook(FLAWED, outputs=[picture])})
    assert origins(desk.check().modules["study.ipynb"]) == [(1, 3)]


def test_a_format_3_notebook_is_read(desk):
    cells = [{"cell_type": "code", "input": FLAWED}]
    desk.write({"old.ipynb": json.dumps({"worksheets": [{"cells": cells}], "nbformat": 3})})
    assert origins(desk.check().modules["old.ipynb"]) == [(1, 3)]


def test_a_module_of_10_000_lines_is_read(desk):
    desk.write({"long.py": "".join(f"x{n} = {n}\n" for n in range(10_000)) + FLAWED})
    assert origins(desk.check().modules["long.py"]) == [(None, 10_003)]


NESTED = "".join(" " * depth + "if x:\n" for depth in range(150)) + " " * 150 + "pass"
UNREADABLE = {
    "syntax.py": (CLEAN + "def broken(:\n    pass\n", "syntax error at line 5"),
    "python2.py": (CLEAN + "print 'done'\n", "syntax error at line 5"),
    "cell.ipynb": (notebook(CLEAN, None, "x = 1\ny = (\n"), "syntax error at cell 3, line 2"),
    "latin.py": ((CLEAN + "# é\n").encode("latin-1"), "line 5 is not valid utf-8"),
    "utf16.py": (CLEAN.encode("utf-16"), "save the file as UTF-8"),
    "null.py": (CLEAN + "\0", "line 5: null byte"),
    "cut.ipynb": (notebook(CLEAN)[:-20], "not a valid notebook"),
    "list.ipynb": ("[1, 2]", "not a valid notebook"),
    "bare.ipynb": ("{}", "'cells' is missing"),
    "deep.ipynb": ("[" * 100_000, "not a valid notebook"),
    "r.ipynb": (notebook("x <- 1", language="R"), "language is R"),
    "sum.py": ("x = " + " + ".join(["a"] * 20_000), "line 1 is past the limit of 500 chained"),
    "and.py": ("\nx = " + " and ".join(["a"] * 8_000), "line 2 is past the limit of 500 chained"),
    "calls.py": ("x = a" + ".b()" * 5_000, "limit of 500 chained"),
    "formatted.py": ("x = f'{" + "+".join(["a"] * 20_000) + "}'", "limit of 500 chained"),
    "adjacent.py": ("x = (" + "'a'\n" * 20_000 + ")", "2,000 adjacent strings"),
    "lambdas.py": ("x = " + "lambda a, b: " * 5_000 + "0", "limit of 500 chained"),
    "brackets.py": ("x = " + "(" * 5_000 + ")" * 5_000, "nested brackets"),
    "elif.py": ("if x:\n    pass\n" + "elif x:\n    pass\n" * 5_000, "500 elif branches"),
    "blocks.py": (NESTED, "100 nested blocks"),
    "data.py": ("x = [" + "1, " * 200_000 + "]", "items in one statement"),
    "huge.py": (CLEAN + "# padding\n" * 300_000, "the limit is 1.5 MB"),
    "tables.py": (("x = [" + "1, " * 20_000 + "]\n") * 10, "items in one module"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_file_that_cannot_be_read_is_an_error_and_the_others_still_run(desk, name):
    content, cause = UNREADABLE[name]
    desk.write({name: content, "good.py": CLEAN})
    outcome = desk.check(name, "good.py")
    assert outcome.status == 3
    assert outcome.modules["good.py"]["status"] == "passed"
    assert outcome.modules[name]["status"] == "error"
    assert cause in outcome.modules[name]["errors"][0]


def test_shapes_just_inside_the_limits_are_audited(desk):
    shapes = [
        "total = " + " + ".join(["close"] * 490),
        "chained = close" + ".abs()" * 240,
        "nested = " + "abs(" * 50 + "1" + ")" * 50,
        "if total:\n    pass\n" + "elif nested:\n    pass\n" * 490,
        "table = [" + "-1.5e-3, " * 2_000 + "]",
        "joined = (" + "'a'\n" * 1_900 + ")",
        "prose = f'{total} " + "a + b - " * 2_000 + "'",
    ]
    desk.write({"wide.py": FLAWED + "\n".join(shapes) + "\n"})
    assert origins(desk.check().modules["wide.py"]) == [(None, 3)]


def test_an_oversized_notebook_is_refused_before_it_is_read(desk):
    desk.write({"big.ipynb": ""})
    os.truncate(desk.root / "big.ipynb", source.MAX_NOTEBOOK_BYTES + 1_000_000)
    assert "the limit is 150 MB" in desk.check().modules["big.ipynb"]["errors"][0]


def test_a_broken_link_and_a_pipe_are_errors(desk):
    (desk.root / "gone.py").symlink_to("nowhere.py")
    os.mkfifo(desk.root / "pipe.py")
    modules = desk.check().modules
    assert modules["gone.py"]["errors"] == ["cannot be read: No such file or directory"]
    assert modules["pipe.py"]["errors"] == ["not a regular file"]
