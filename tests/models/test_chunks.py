"""Modules past the context budget."""

import re

import pytest

from pytest_backtest_audit.auditors.model.tokens import estimate_tokens
from tests.models.desk import LEAKY, claim, notebook, spans
from tests.models.server import Says, finds

CONTEXT = 4096
CONSTANTS = "import pandas as pd\nHORIZON = 21\nFEE = 0.001\n"


def statements(count, indent=""):
    return "".join(f"{indent}mean_{n} = close.rolling({n}).mean()\n" for n in range(count))


def functions(count, indent=""):
    body = statements(6, indent + "    ")
    return "".join(
        f"\n{indent}# Step {n}\n{indent}def step_{n}(close):\n{body}" for n in range(count)
    )


def shown(call):
    """{(file or cell, line number): text}"""
    lines = {}
    for row in call.user.split("\n"):
        if row.startswith("FILE "):
            where = row.removeprefix("FILE ")
        elif numbered := re.fullmatch(r"(\d+)\| (.*)", row):
            lines[where, int(numbered[1])] = numbered[2]
    return lines


def numbered(where, text):
    return {(where, number): row for number, row in enumerate(text.splitlines(), start=1)}


def everything_sent(server):
    assert len(server.calls) > 1
    for call in server.calls:
        assert estimate_tokens(call.system + call.user) + 2 * call.cap <= CONTEXT
    return {place: row for call in server.calls for place, row in shown(call).items()}


SHAPES = {
    "functions": CONSTANTS + functions(50) + "# the end\n",
    "one class": CONSTANTS + "@register\nclass Strategy:\n    lag = 1\n" + functions(50, "    "),
    "one loop": "def run(\n    close,\n):\n    for day in close:\n" + statements(300, " " * 8),
    "a script": statements(300),
    "branches": f"if fast:\n{statements(150, '  ')}else:\n{statements(150, '  ')}",
    "one literal": "TICKERS = [\n" + "".join(f"    'T{n}',\n" for n in range(600)) + "]\n",
    "only comments": "# a remark about nothing much\n" * 400,
    "a long header": "def f(\n" + "".join(f"    a{n},\n" for n in range(600)) + "):\n    pass\n",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_line_is_sent_under_its_true_number(desk, server, shape):
    audit = desk.audit(SHAPES[shape], context_tokens=CONTEXT)
    assert everything_sent(server) == numbered("strategy.py", SHAPES[shape])
    assert audit.errors == []
    assert f"read in {len(server.calls)} parts" in audit.notes[0]


def test_imports_and_notebook_cells_are_split_too(desk, server):
    helper, cells = functions(25), ["import helper", "", "!ls\n" + statements(200), "  x = 1"]
    desk.write("helper.py", helper)
    desk.audit(notebook(*cells), "study.ipynb", context_tokens=CONTEXT)
    expected = numbered("helper.py", helper)
    for number, cell in enumerate(cells, start=1):
        expected |= numbered(f"study.ipynb CELL {number}", cell)
    assert everything_sent(server).items() >= expected.items()


def test_a_long_description_is_split_by_lines(desk, server):
    prose = "We rank the stocks (all of them) by last year's return.\n" * 300
    desk.audit(prose, "plan.md", context_tokens=CONTEXT)
    assert everything_sent(server) == numbered("plan.md", prose)


@pytest.mark.parametrize("shape", ["functions", "one class"])
def test_definitions_stay_whole_and_constants_are_in_every_part(desk, server, shape):
    desk.audit(SHAPES[shape], context_tokens=CONTEXT)
    for call in server.calls:
        assert "1| import pandas as pd\n2| HORIZON = 21\n3| FEE = 0.001\n" in call.user
        assert call.user.count("def step_") * 6 == call.user.count(".rolling(")
        assert ("5| class Strategy:" in call.user) == (shape == "one class")


def test_a_part_carries_the_definitions_that_it_uses(desk, server):
    desk.write("helper.py", "def peek(close):\n    return close.shift(-1)\n")
    desk.audit(
        "from helper import peek\nsignal = peek(x)\n" + functions(50), context_tokens=CONTEXT
    )
    using = [call.user for call in server.calls if "signal = peek(x)" in call.user]
    assert any("return close.shift(-1)" in user and "def step_0(" in user for user in using)


def test_a_flaw_in_a_late_part_has_its_true_line(desk, server):
    server.script(lambda call: finds(claim()) if claim()["quote"] in call.user else Says())
    start = SHAPES["functions"].count("\n")
    audit = desk.audit(SHAPES["functions"] + LEAKY, context_tokens=CONTEXT)
    assert spans(audit) == [("strategy.py", None, start + 3, start + 3)]


def test_a_flaw_in_a_shared_constant_is_reported_once(desk, server):
    server.script(finds(claim(flaw="unrealistic_fills_costs", quote="FEE = 0.001")))
    audit = desk.audit(SHAPES["functions"], context_tokens=CONTEXT)
    assert spans(audit) == [("strategy.py", None, 3, 3)]


def test_one_failed_part_is_an_error(desk, server):
    server.script(Says(), Says("Hmm"), Says())
    assert "not JSON" in desk.audit(SHAPES["functions"], context_tokens=CONTEXT).errors[0]


def test_a_line_that_cannot_fit_is_an_error(desk, server):
    audit = desk.audit(f"x = 1\nprices = {list(range(3000))}\n", context_tokens=CONTEXT)
    assert audit.errors == ["strategy.py:2 is too long for one request; raise `context-tokens`"]
    assert server.calls == []


def test_a_module_of_forty_thousand_tokens_goes_whole_by_default(desk, server):
    desk.audit(functions(450))
    (call,) = server.calls
    assert estimate_tokens(call.user) > 40_000
