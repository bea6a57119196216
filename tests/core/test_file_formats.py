"""A flaw keeps its verdict and its cited line in every kind of file."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.reports.locations import Locations
from tests.core.file_formats import FORMATS, JUPYTEXT, MYST, marimo
from tests.core.support import CLEAN, FLAWED, errors_of, notebook, write

TWINS = [
    ("trend = close.rolling(5, center=True).mean()", "trend = close.rolling(5).mean()"),
    ("trend = close.shift(-2)", "trend = close.shift(2)"),
    ("trend = close.mean()", "trend = close.expanding().mean()"),
]
STEPS = [
    "import pandas as pd",
    'close = pd.read_csv("prices.csv", index_col="date")["close"]',
    "{}",
    "position = (\n    close > trend\n).shift(1)",
    "pnl = position * close.pct_change() - position.diff().abs() * 0.0005\nprint(pnl.sum())",
]
BETWEEN = st.sampled_from(["\n", "\n\n", "\n# a remark\n", '\nprint("""é\n  ü""")\n', "CUT"])


def cells_of(line, joints):
    text = "".join(step + joint for step, joint in zip(STEPS, [*joints, ""], strict=True))
    return [f"{cell}\n" for cell in text.format(line).split("CUT")]


def verdict(module):
    return module.status, [(finding.rule, finding.severity) for finding in module.findings]


@settings(max_examples=4, phases=[Phase.generate])
@given(
    st.sampled_from(TWINS),
    st.lists(BETWEEN, min_size=4, max_size=4),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_flaw_keeps_its_verdict_and_its_line_in_every_format(twins, joints, line_end):
    sides = dict(zip(("flawed", "clean"), twins, strict=True))
    files = {
        f"{side}/{name}": save(cells_of(line, joints)).replace("\n", line_end)
        for side, line in sides.items()
        for name, save in FORMATS.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), files)
        run = Session(Options(no_cache=True, jobs=1), Path(folder)).run()
        modules = {module.path: module for module in run.modules}
        assert modules.keys() == files.keys()
        assert [modules[f"{side}/module.py"].status for side in sides] == ["failed", "passed"]
        plain = modules["flawed/module.py"].findings[0].evidence[0]
        cited = twins[0][plain.column : plain.end_column]
        for name in FORMATS:
            for side in sides:
                assert verdict(modules[f"{side}/{name}"]) == verdict(modules[f"{side}/module.py"])
            span = modules[f"flawed/{name}"].findings[0].evidence[0]
            line = run.project.read(span.path).lines(span.cell)[span.line - 1]
            assert twins[0] in line, name
            assert line[span.column : span.end_column] == cited, name
            if span.cell is None:
                row = Locations(run.project).of(span).line
                assert twins[0] in files[span.path].split(line_end)[row - 1], name


def test_a_waiver_holds_in_every_format(desk):
    line = f"{TWINS[0][0]}  # audit-backtests: ignore[lookahead_bias] an oracle"
    desk.write({name: save(cells_of(line, ["CUT"] * 4)) for name, save in FORMATS.items()})
    outcome = desk.check()
    assert outcome.status == 0
    assert {path: len(each["waived"]) for path, each in outcome.modules.items()} == dict.fromkeys(
        FORMATS, 1
    )


@pytest.mark.parametrize("form", ["text", "github", "gitlab", "sarif", "markdown"])
def test_each_report_cites_a_documents_own_line(desk, form):
    desk.write({"study.qmd": "Prose.\n" * 36 + f"```{{python}}\n{FLAWED}```\n"})
    out = desk.run("check", "--format", form).out
    if form == "sarif":
        [place] = json.loads(out)["runs"][0]["results"][0]["locations"]
        assert place["physicalLocation"]["region"]["startLine"] == 40
    elif form == "gitlab":
        assert json.loads(out)[0]["location"]["lines"]["begin"] == 40
    else:
        assert ("line=40" if form == "github" else "study.qmd:40") in out


NOT_BACKTESTS = {
    "README.md": f"# Use it with jupyter\n\n```python\n{FLAWED}```\n",
    "blog.md": f"---\ntitle: Trend\n---\n```python\n{FLAWED}```\n",
    "how-to.md": f"````markdown\n```{{code-cell}}\n{FLAWED}```\n````\n",
    "shown.md": f"{MYST}\n```python\n{FLAWED}```\n",
    "julia.md": "---\nkernelspec: {language: julia}\n---\n```{code-cell}\nusing Plots\n```\n",
    "shown.qmd": f"```python\n{FLAWED}```\n```{{{{python}}}}\n{FLAWED}```\n",
    "only-r.Rmd": "```{r}\nsharpe <- mean(pnl) / sd(pnl)\n```\n",
    "deploy": f"#!/bin/sh\n{FLAWED}",
    "wrapped": f"#!/usr/bin/env -S uv run bash\n{FLAWED}",
    "settings.yaml": "lag: 1\n",
}


def test_other_files_are_not_searched_and_are_refused_by_name(desk):
    desk.write(NOT_BACKTESTS | {"a.py": CLEAN})
    desk.configure('include = ["*"]')
    assert desk.picked() == ["a.py"]
    outcome = desk.check(*NOT_BACKTESTS)
    assert outcome.status == 3
    assert all(
        outcome.modules[name]["errors"][0].startswith("not Python") for name in NOT_BACKTESTS
    )
    assert list(desk.check("--as-changed", "a.py", *NOT_BACKTESTS).modules) == ["a.py"]
    assert desk.check("--as-changed", *NOT_BACKTESTS).status == 0


LOAD = "\n".join(STEPS[:2]) + "\n"
LEAK, SOUND = (f"{line}\n" for line in TWINS[0])
TRADE = "\n".join(STEPS[3:]) + "\n"


def quarto(*chunks):
    return "".join(c if c.startswith(("{{<", "`")) else f"```{{python}}\n{c}```\n" for c in chunks)


def origins(desk, files):
    """For each file but the helpers: where its flaw starts, or why it was not audited."""
    desk.write(files)
    modules = desk.check(*(name for name in files if "/" not in name)).modules
    return {
        name: each["errors"][0]
        if each["errors"]
        else next((finding["evidence"][0]["path"] for finding in errors_of(each)), None)
        for name, each in modules.items()
    }


RUNS = {
    "%run parts/trend.py": "parts/trend.py",
    "%run -i -t -N 3 ./parts/trend 5 --fast": "parts/trend.py",
    "run parts/trend.py": "parts/trend.py",
    "%time %run parts\\trend.py": "parts/trend.py",
    "%run -m parts.trend": "parts/trend.py",
    "%run /content/drive/desk/parts/trend.py": "parts/trend.py",
    "%run {ROOT}/parts/trend.py": "parts/trend.py",
    "%load parts/trend.py": "parts/trend.py",
    "%%capture\nif close is not None:\n    %run parts/trend.py": "parts/trend.py",
    "get_ipython().magic('run parts/trend.py')": "parts/trend.py",
    "%run 'parts/my trend-2.ipynb'": "parts/my trend-2.ipynb",
    "%run parts/my\\ trend-2.ipynb": "parts/my trend-2.ipynb",
    "%run parts/outer.ipynb": "parts/trend.py",
    "%run parts/main.py": "parts/smoothing.py",
    "import import_ipynb\nfrom parts.book import smooth\ntrend = smooth(close)": "parts/book.ipynb",
}
SMOOTH = f"def smooth(close):\n    {LEAK}    return trend\n"
PARTS = {
    "parts/trend.py": LEAK,
    "parts/sound.py": SOUND,
    "parts/my trend-2.ipynb": notebook(None, f"%%time\n{LEAK}"),
    "parts/outer.ipynb": notebook("%run trend.py", "%run outer.ipynb"),
    "parts/main.py": "import smoothing\nif __name__ == '__main__':\n"
    "    trend = smoothing.smooth(close)\n",
    "parts/smoothing.py": SMOOTH,
    "parts/book.ipynb": notebook(SMOOTH),
    "parts/_trend.qmd": quarto(LEAK),
    "parts/_table.qmd": "```{r}\nx <- 1\n```\n",
}


def test_a_file_that_a_notebook_runs_overwrites_its_names_in_order(desk):
    files = {f"{n}.ipynb": notebook(LOAD, SOUND, magic, TRADE) for n, magic in enumerate(RUNS)}
    files["engine.ipynb"] = notebook("%run ../start.py", "book = QuantBook()", LOAD, SOUND, TRADE)
    files["cured.ipynb"] = notebook(LOAD, LEAK, "%run -i parts/sound.py", TRADE)
    files["too late.ipynb"] = notebook(LOAD, SOUND, TRADE, "%run -i parts/trend.py")
    files["writes.ipynb"] = notebook(LOAD, f"%%writefile made.py\n{LEAK}", "%run made.py", TRADE)
    assert origins(desk, files | PARTS) == {
        **{f"{n}.ipynb": origin for n, origin in enumerate(RUNS.values())},
        "engine.ipynb": None,
        "cured.ipynb": None,
        "too late.ipynb": None,
        "writes.ipynb": "writes.ipynb",
    }


def test_scripts_and_documents_bring_in_files_too(desk):
    files = {
        "percent.py": f"# %%\n{LOAD}{SOUND}# %run -i parts/trend.py\n{TRADE}",
        "exported.py": f"{LOAD}get_ipython().run_line_magic('run', '-i parts/trend.py')\n{TRADE}",
        "bricks.py": f"# Databricks notebook source\n{LOAD}# MAGIC %run ./parts/trend\n\n{TRADE}",
        "knitr.Rmd": quarto(LOAD, '```{python, file="parts/trend.py"}\n```\n', TRADE),
        "from-r.Rmd": quarto(LOAD, "```{r}\nsource_python('parts/trend.py')\n```\n", TRADE),
        "myst.md": "".join(
            f"```{{code-cell}}\n{cell}```\n" for cell in (LOAD, ":load: parts/trend.py\n", TRADE)
        ),
    }
    included = ("{{< include parts/_trend.qmd >}}\n", "{{< include parts/_table.qmd >}}\n")
    others = {
        "whole.qmd": quarto(LOAD, *included, TRADE),
        "comment.py": f"{LOAD}{SOUND}# %run -i parts/trend.py\n{TRADE}",
    }
    assert origins(desk, files | others | PARTS) == dict.fromkeys(files, "parts/trend.py") | {
        "whole.qmd": "parts/_trend.qmd",
        "comment.py": None,
    }


def test_python_under_any_line_magic_is_read(desk):
    files = {
        "profiled.ipynb": notebook(LOAD, f"%lprun -f close.rolling {LEAK}", TRADE),
        "setup.ipynb": notebook(LOAD, f"%%timeit -n 1 {LEAK}{TRADE}"),
        "cython.ipynb": notebook(LOAD, f"%%cython -a\n{LEAK}", TRADE),
        "computed.ipynb": notebook(f"%%script {{sys.executable}}\n{LOAD}{LEAK}{TRADE}"),
        "remarks.py": f"# %%\n# %time isn't money\n{LOAD}# %%\n# %load a.py\n{LEAK}{TRADE}",
        "percent.py": f"# %%\n{LOAD}# %time {LEAK}{TRADE}",
        "exported.py": LOAD
        + f"trend = get_ipython().run_line_magic('time', {LEAK[8:-1]!r})\n{TRADE}",
    }
    assert origins(desk, files) == {name: name for name in files}


def test_a_chunk_that_is_switched_off_can_bring_a_flaw_but_cures_none(desk):
    off = "#| eval: false\n"
    files = {
        "brings.qmd": quarto(LOAD, SOUND, off + LEAK, TRADE),
        "hides.qmd": quarto(LOAD, LEAK, off + SOUND, TRADE),
        "sketch.qmd": quarto(LOAD, f"{off}for each day:\n", LEAK, TRADE),
        "unclosed.qmd": quarto(LOAD, "```{r}\nx <- 1\n", LEAK, TRADE),
    }
    assert origins(desk, files) == {name: name for name in files}


def test_a_marimo_cell_keeps_its_private_names(desk):
    def app(own, other):
        lagged = f"_lag = {own}\ndef lagged(x):\n    return x.shift(_lag)\n"
        return marimo(
            [LOAD, lagged, f"_lag = {other}\nlag = _lag\n", "trend = lagged(close)\nlag\n", TRADE]
        )

    files = {"leaks.py": app(-2, 2), "sound.py": app(2, -2)}
    assert origins(desk, files) == {"leaks.py": "leaks.py", "sound.py": None}


UNKNOWN = {
    "magic.ipynb": (notebook(CLEAN, "%%novel\nno Python here"), "since `%%novel` is not known"),
    "gone.ipynb": (notebook(CLEAN, "%run gone.py"), "cell 2, line 1: `%run gone.py` names no"),
    "computed.ipynb": (notebook(CLEAN, "%run $script"), "`%run $script` names no file"),
    "remote.ipynb": (notebook(CLEAN, "%load https://example.com/a.py"), "names no file"),
    "broken.ipynb": (notebook(CLEAN, "%run parts/bad.py"), "parts/bad.py: syntax error at line 2"),
    "built.py": (CLEAN + "get_ipython().run_cell_magic('time', '', code)\n", "line 5: the code"),
    "reactive.py": (marimo([CLEAN]) + "app._unparsable_cell('x = (')\n", "marimo could not parse"),
    "syntax.qmd": ("Text\n\n" + quarto(CLEAN, "for x in y:\nprint(x)\n"), "statement on line 10"),
    "syntax.md": (f"{JUPYTEXT}```python\nx = (\n```\n", "syntax error at line 6"),
    "wide.qmd": (quarto(CLEAN).encode("utf-16"), "save the file as UTF-8"),
    "endless.ipynb": (notebook("%run parts/0.ipy"), "past the limit"),
}


def test_code_that_cannot_be_known_is_not_audited(desk):
    chain = {f"parts/{n}.ipy": f"%run {n + 1}.ipy\n" * 2 for n in range(25)}
    helpers = chain | {"parts/25.ipy": "", "parts/bad.py": "x = 1\ndef (\n"}
    found = origins(desk, {name: content for name, (content, _) in UNKNOWN.items()} | helpers)
    for name, (_, cause) in UNKNOWN.items():
        assert cause in (found[name] or ""), name


def test_a_cached_verdict_follows_the_file_that_is_run(desk):
    desk.write({"study.ipynb": notebook(LOAD, "%run -i trend", TRADE)})
    assert desk.check("study.ipynb").status == 3
    for line, status in ((SOUND, 0), (LEAK, 1)):
        desk.write({"trend.py": line})
        assert desk.check("study.ipynb").status == status


def test_pytest_audits_documents_and_scripts(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    names = ["myst.md", "quarto.qmd", "run-study"]
    write(pytester.path, {name: FORMATS[name]([FLAWED]) for name in names})
    for arguments in ([], names):
        options = ("-p", "pytest_backtest_audit.plugin", "--audit-backtests")
        pytester.runpytest(*options, *arguments).assert_outcomes(failed=3)
