import json
import re

import pytest

from pytest_backtest_audit.findings import Evidence, ModuleResult, Waived, Waiver
from pytest_backtest_audit.gate.verdict import Notice, Run
from pytest_backtest_audit.reports import colour, render, text
from pytest_backtest_audit.sources import Project
from tests.core.support import finding, notebook, write

MOMENTUM = """\
def run(close):
    trend = close.rolling(5, center=True).mean()
    signal = close > trend

    position = signal.shift(1)
    return position * close.pct_change()
"""
LEAK = finding(
    Evidence("momentum.py", 2, 2, "origin: row t reads closes through t+2", None, 29, 40),
    Evidence("momentum.py", 3, 3, "path: inherits t+2", None, 21, 26),
    Evidence("momentum.py", 6, 6, "decision: earns bar t's return", None, 11, 19),
    notes=("this changes the strategy's returns",),
)


@pytest.fixture
def project(tmp_path):
    write(tmp_path, {"momentum.py": MOMENTUM})
    return Project(tmp_path)


def quoted(project, code, *spans):
    write(project.root, {"a.py": code})
    lines = text.diagnostic(finding(*spans), project).splitlines()
    return lines[3 : lines.index("   = confidence: high (0.95)") - 1]


def test_the_text_report(project):
    modules = (ModuleResult("momentum.py", (LEAK,)), ModuleResult("b.py", errors=("unreadable",)))
    run = Run(modules, project, (Notice("stale waiver", "c.ipynb", 2, 7),), {"gpt": {"calls": 2}})
    assert (
        render("text", run)
        == """\
error[lookahead_bias]: the signal reads tomorrow's close
  --> momentum.py:2:30
   |
 2 |     trend = close.rolling(5, center=True).mean()
   |                              ----------- origin: row t reads closes through t+2
 3 |     signal = close > trend
   |                      ----- path: inherits t+2
...
 6 |     return position * close.pct_change()
   |            ^^^^^^^^ decision: earns bar t's return
   |
   = confidence: high (0.95)
   = help: use past closes
   = note: this changes the strategy's returns
   = docs: audit-backtests explain future-shift
   = replay: audit-backtests check momentum.py

not audited: b.py: unreadable
note: c.ipynb:cell 2:7: stale waiver
gpt: 2 calls
2 backtests: 0 passed, 1 failed, 0 unchecked, 1 not audited
"""
    )


def test_the_json_report(project):
    run = Run((ModuleResult("momentum.py", (finding(("momentum.py", 2)),)),), project)
    span = {"path": "momentum.py", "cell": None, "line": 2, "end_line": 2, "label": "here"}
    report = json.loads(render("json", run))
    assert report["modules"] == [
        {
            "path": "momentum.py",
            "status": "failed",
            "findings": [
                {
                    "flaw": "lookahead_bias",
                    "rule": "future-shift",
                    "severity": "error",
                    "confidence": 0.95,
                    "auditor": "static",
                    "message": "the signal reads tomorrow's close",
                    "fix": "use past closes",
                    "evidence": [span | {"column": None, "end_column": None}],
                    "notes": [],
                    "also_found_by": [],
                    "other_paths": [],
                    "lead": False,
                    "repair": None,
                }
            ],
            "errors": [],
            "waived": [],
            "known": [],
            "notes": [],
            "coverage": {"trades": [], "lost": []},
        }
    ]
    assert (report["version"], report["exit_status"], report["summary"]["failed"]) == (1, 1, 1)


def test_a_result_survives_json():
    waived = Waived(LEAK, Waiver("momentum.py", None, 2, "future-shift", "why"))
    result = ModuleResult("momentum.py", (LEAK,), ("cause",), (waived,), (LEAK,), ("note",))
    assert ModuleResult.from_json(json.loads(json.dumps(result.to_json()))) == result


def test_a_finding_reached_from_several_modules_is_printed_once(project):
    modules = tuple(ModuleResult(f"run {n}.py", (LEAK,)) for n in range(5))
    report = render("text", Run(modules, project))
    assert report.count("error[lookahead_bias]") == 1
    assert "reached from: run 0.py, run 1.py, run 2.py and 2 more\n" in report
    assert "replay: audit-backtests check 'run 0.py'\n" in report
    assert "5 backtests: 0 passed, 5 failed" in report


def test_evidence_may_cross_files_and_cells(project):
    write(project.root, {"study.ipynb": notebook(None, "%time pnl = run(close)")})
    decision = Evidence("study.ipynb", 1, 1, "decision", 2, 12, 22)
    assert (
        "  --> study.ipynb:cell 2:1:13\n"
        "   |\n"
        " 1 | %time pnl = run(close)\n"
        "   |             ^^^^^^^^^^ decision\n"
    ) in text.diagnostic(finding(LEAK.evidence[0], decision), project)


def test_underlines_allow_for_tabs_and_wide_characters(project):
    assert quoted(project, "\t信号 = 收盘.shift(-1)", Evidence("a.py", 1, 1, "x", None, 6, 8)) == [
        " 1 |     信号 = 收盘.shift(-1)",
        "   |            ^^^^ x",
    ]


def test_a_tall_span_is_cut_short(project):
    code = "x = f(\n" + "    a,\n" * 7 + ")\n"
    assert quoted(project, code, Evidence("a.py", 1, 9, "call", None, 4, 1))[4:] == [
        " 3 |     a,",
        "   |     ^^",
        "...",
        " 9 | )",
        "   | ^ call",
    ]


def test_a_long_line_is_cut_to_its_span(project):
    code = "a + " * 500 + "leak" + " + b" * 500
    quote, underline = quoted(project, code, Evidence("a.py", 1, 1, "x", None, 2000, 2004))
    assert len(quote) < 200
    assert quote.index("leak") == underline.index("^^^^")


@pytest.mark.parametrize("format_name", ["text", "json"])
def test_users_text_cannot_steer_a_terminal_or_a_ci_log(project, format_name):
    hostile = "\x1b[2J\x07\x9b\u202e##[error]x"
    name = f"::error::\n{hostile}.py"
    write(project.root, {name: f"x = 1  # {hostile}", "b.py": "y = 2"})
    words = f"{hostile}\r\n::warning::y"
    spans = Evidence(name, 1, 1, words), Evidence("b.py", 1, 1, words)
    leak = finding(*spans, message=words, fix=words, notes=(words,))
    module = ModuleResult(name, (leak,), (words,), notes=(words,))
    report = render(format_name, Run((module,), project, (Notice(words, name),)))
    assert report.replace("\n", "").isprintable()
    assert "##[" not in report
    assert not re.search(r"^\s*::", report, re.MULTILINE)


def test_colour_adds_nothing_but_colour(project):
    run = Run((ModuleResult("momentum.py", (LEAK,)),), project)
    painted = text.render(run, colour.ansi)
    assert "\x1b[1;31merror[lookahead_bias]\x1b[0m" in painted
    assert re.sub(r"\x1b\[[\d;]+m", "", painted) == text.render(run)
