import json

import pytest
from markdown_it import MarkdownIt

from pytest_backtest_audit.findings import Edit, ModuleResult, Repair, Waived, Waiver
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.reports import FORMATS, render
from pytest_backtest_audit.sources import Project
from tests.ci.test_formats import sarif_run
from tests.core.support import finding, notebook, write

CODE = "a = 1\nb = a.shift(-1)\nc = 3\n"
LAG = Edit("a.py", None, 2, ("b = a.shift(-1)",), ("b = a.shift(1)",))
INSERTION = Edit("a.py", None, 1, (), ("import x", "import y"))
DELETION = Edit("a.py", None, 3, ("c = 3",), ())
SECRET = "correct-horse-battery"


def repaired(*edits, summary="lag it"):
    return finding(("a.py", 2), repair=Repair(summary, edits))


@pytest.fixture
def report(tmp_path):
    def rendered(format_name, *edits, files=None, **words):
        write(tmp_path, {"a.py": CODE} | (files or {}))
        module = ModuleResult("a.py", (repaired(*edits, **words),))
        return render(format_name, Run((module,), Project(tmp_path)))

    return rendered


def test_the_help_shows_the_repair(report):
    text = report("text", INSERTION, LAG, DELETION)
    assert (
        "   = help: lag it:\n"
        " 1 + import x\n"
        " 2 + import y\n"
        " 2 - b = a.shift(-1)\n"
        " 2 + b = a.shift(1)\n"
        " 3 - c = 3\n"
        "   = note: this changes the strategy's returns; rerun the backtest\n"
    ) in text
    assert "1 finding has a repair: `audit-backtests check --diff` shows it, and `--fix`" in text


def test_another_file_or_cell_is_named(report):
    cell = Edit("n.ipynb", 2, 1, ("x",), ("y",))
    text = report("text", cell, LAG, files={"n.ipynb": notebook(None, "x")})
    assert "  --> n.ipynb:cell 2:1\n 1 - x\n 1 + y\n  --> a.py:2\n 2 - b" in text


def test_a_long_line_is_cut_to_what_changes(report):
    old, new = (f"b = {'a + ' * 200}a.shift({n}){' + a' * 200}" for n in (-1, 1))
    text = report("text", Edit("a.py", None, 2, (old,), (new,)))
    shown = [line for line in text.splitlines() if line.startswith((" 2 -", " 2 +"))]
    assert "shift(-1)" in shown[0]
    assert "shift(1)" in shown[1]
    assert max(map(len, shown)) < 200


def test_json_holds_the_repair(report):
    parsed = json.loads(report("json", LAG))
    assert Repair.from_json(parsed["modules"][0]["findings"][0]["repair"]).edits == (LAG,)
    assert parsed["summary"]["repairable"] == 1


def test_code_stays_inside_the_diff_block(report):
    odd = Edit("a.py", None, 2, ("````",), ("```", "<b>x</b>\r```", "# title"))
    tokens = MarkdownIt().parse(report("markdown", odd, summary="`x` <b>y</b>\n# z"))
    (diff,) = (token.content for token in tokens if token.info == "diff")
    assert diff == "@@ a.py:2 @@\n-````\n+```\n+<b>x</b>\\r```\n+# title\n"
    inline = {child.type for token in tokens for child in token.children or ()}
    assert inline == {"text", "code_inline"}


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize(
    ("path", "code", "new"),
    [
        ("a.py", f'password = (\n  "{SECRET}"); b = a.shift(-1)\n', f'  "{SECRET}"); b = a'),
        ("a.py", f'a = 1\nb = get(password="{SECRET}")\n', f'b = get("{SECRET}")'),
        ("s.yaml", f"a: 1\nb: {{lag: 0, password: {SECRET}}}\n", f"b: {{password: {SECRET}}}"),
    ],
)
def test_a_repair_shows_no_secret(tmp_path, format_name, path, code, new):
    write(tmp_path, {"a.py": CODE} | {path: code})
    edit = Edit(path, None, 2, (code.splitlines()[1],), (new,))
    found = repaired(edit, summary=f"keep `{SECRET}`")
    waived = Waived(found, Waiver("a.py", None, 2, "x", "why"), new=True)
    module = ModuleResult("a.py", (found,), waived=(waived,), known=(found,))
    text = render(format_name, Run((module,), Project(tmp_path)))
    assert "horse" not in text
    assert '"fixes"' not in text


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_sarif_fix_gives_the_repaired_file(report, newline):
    code = CODE.replace("\n", newline)
    (result,) = sarif_run(report("sarif", INSERTION, LAG, DELETION, files={"a.py": code}))[
        "results"
    ]
    (change,) = result["fixes"][0]["artifactChanges"]
    lines = code.split(newline)

    def offset(line, column):
        return sum(len(each + newline) for each in lines[: line - 1]) + column - 1

    for replacement in reversed(change["replacements"]):
        region = replacement["deletedRegion"]
        start = offset(region["startLine"], region.get("startColumn", 1))
        last = region["endLine"]
        end = offset(last, region.get("endColumn", len(lines[last - 1]) + 1))
        code = code[:start] + replacement["insertedContent"]["text"] + code[end:]
    assert code.split(newline) == ["import x", "import y", "a = 1", "b = a.shift(1)", ""]


def test_sarif_gives_no_part_of_a_repair_that_edits_a_cell(report):
    cell = Edit("n.ipynb", 1, 1, ("x",), ("y",))
    (result,) = sarif_run(report("sarif", LAG, cell, files={"n.ipynb": notebook("x")}))["results"]
    assert "fixes" not in result
