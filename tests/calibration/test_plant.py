"""`calibrate --plant`, through the command."""

import json
import re
from textwrap import indent

import pytest

from pytest_backtest_audit.auditors import pool
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens
from tests.calibration.team import accuse
from tests.calibration.test_page import MARKUP, Page
from tests.models.server import Says, fails

HEAD = 'import pandas as pd\nclose = pd.read_csv("prices.csv")["close"]\n'
TRADE = "position = signal.shift(1)\npnl = position * close.pct_change()\nprint(pnl.sum())\n"
SOUND = HEAD + "signal = close > close.ewm(span=9).mean()\n" + TRADE
UNUSED = "SPARE_EMBARGO = 5"
HELPER = "def trend(close):\n    return close.rolling(20).max()\n"
IMPORTER = "from indicators import trend\n" + HEAD + "signal = close >= trend(close)\n" + TRADE
LOGGED = ("--log", "run.jsonl", "--no-cache")


def write(team, **files):
    for name, text in files.items():
        (team.root / (name if "." in name else f"{name}.py")).write_text(text)


def plant(team, *arguments, auditor="static"):
    return team.command("calibrate", "--plant", "--auditor", auditor, *arguments)


def figures(team, *arguments, **options):
    (run,) = plant(team, "--format", "json", *arguments, **options).runs
    return run


def outcomes(run):
    return {each["operator"]: each["outcome"] for each in run["plants"]}


def spots_a_flip(call):
    return accuse(call, "shift(-1)") if "shift(-1)" in call.user else Says()


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_leaks_are_blocked_or_listed_and_no_file_is_written(team, monkeypatch, start):
    monkeypatch.setattr(pool, "START_METHOD", start)
    write(team, backtest=IMPORTER + UNUSED, indicators=HELPER)
    before = {path: path.stat().st_mtime_ns for path in team.root.rglob("*.py")}
    run = figures(team, "backtest.py", "--jobs", 1, *LOGGED)
    assert outcomes(run) == {
        "drop-lag": "blocked",
        "flip-lag": "blocked",
        "centre-window": "blocked",
        "remove-gap": "silent",
        "larger-margin": "silent",
        "longer-lag": "silent",
        "other-window": "silent",
    }
    assert (run["recall"], run["fpr"]) == (0.75, 0)
    assert run["recall_ci"] == pytest.approx([0.3006, 0.9544], abs=1e-4)
    assert run["leaks"]["by_operator"]["centre-window"]["blocked"] == 1
    (spot,) = run["blind_spots"]
    assert (spot["path"], spot["line"], spot["before"]) == ("backtest.py", 8, UNUSED)
    assert {path: path.stat().st_mtime_ns for path in team.root.rglob("*.py")} == before
    assert not (team.root / "audit-calibration.json").exists()


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


QUARTO = "- Steps\n\n" + indent(f"```{{python}}\n{SOUND}```\n", "  ")
MARIMO = "import marimo\napp = marimo.App()\n@app.cell\ndef _():\n{}    return\n"


@pytest.mark.parametrize(
    ("files", "where"),
    [
        ({"a.ipynb": notebook("%matplotlib inline", SOUND)}, ("a.ipynb", 2, 4)),
        ({"a.ipynb": notebook("%run steps.py"), "steps": SOUND}, ("steps.py", None, 4)),
        ({"a.qmd": QUARTO}, ("a.qmd", None, 7)),
        ({"a.py": MARIMO.format(indent(SOUND, "    "))}, ("a.py", None, 8)),
    ],
)
def test_notebooks_and_documents_are_planted_in(team, files, where):
    write(team, **files)
    run = figures(team, next(iter(files)), "--jobs", 1)
    assert [(p["path"], p["cell"], p["line"]) for p in run["plants"]] == [where] * 3
    assert (run["recall"], run["fpr"]) == (1, 0)


def test_the_text_has_the_blind_spots_the_unchecked_share_and_the_caveat(team):
    write(team, backtest=SOUND, loader="import pandas as pd\n" + UNUSED)
    ran = plant(team, "backtest.py", "loader.py")
    diff = f"loader.py:2: remove-gap\n  - {UNUSED}\n  + {UNUSED.replace('5', '0')}\n"
    assert diff + "  = no trade was judged" in ran.out
    assert (
        "3 leaks planted: 2 blocked, 0 warned, 1 silent; 0 false alarms on 2 controls." in ran.out
    )
    assert "1 of 2 backtests (50.0%)" in ran.out
    assert "lower bound" in ran.out
    assert ran.status == 0


def test_a_finding_that_the_untouched_code_had_counts_for_nothing(team):
    leaky = SOUND.replace("close.ewm(span=9).mean()", "close.shift(-3)")
    write(team, backtest=leaky + UNUSED)
    assert team.command("check", "--auditor", "static", "backtest.py").status == 1
    found = outcomes(figures(team, "backtest.py"))
    assert (found["remove-gap"], found["longer-lag"]) == ("silent", "silent")


def test_an_old_waiver_hides_no_plant(team):
    waiver = "  # audit-backtests: ignore[lookahead_bias] agreed"
    write(team, backtest="".join(f"{line}{waiver}\n" for line in SOUND.splitlines()))
    assert figures(team, "backtest.py")["recall"] == 1


def test_a_level_of_warning_counts_as_warned_and_fails_the_limit(team):
    team.configure('levels = {lookahead_bias = "warning"}')
    write(team, backtest=SOUND)
    ran = plant(team, "backtest.py", "--format", "json", "--min-recall", 0.5)
    assert (ran.status, ran.runs[0]["leaks"]["warned"], ran.runs[0]["recall"]) == (1, 2, 0)


def test_a_model_reads_only_the_backtests_that_reach_a_plant_and_one_plant_at_a_time(team):
    team.server.script(spots_a_flip)
    write(team, first=IMPORTER, second=SOUND, idle=HEAD, indicators=HELPER)
    ran = plant(team, "first.py", "second.py", "idle.py", "--format", "json", auditor="reviewer")
    calls = team.server.calls
    asked = [re.search(r"^FILE (\S+)", call.user, re.M)[1] for call in calls]
    assert (asked.count("first.py"), asked.count("second.py"), len(asked)) == (6, 4, 10)
    assert not any("center" in call.user and "shift(1)" not in call.user for call in calls)
    assert ran.runs[0]["leaks"]["by_operator"]["flip-lag"]["blocked"] == 2
    assert (ran.runs[0]["leaks"]["blocked"], ran.runs[0]["modules"]["unchecked"]) == (2, 0)

    audits, tokens = re.search(r"(\d+) audits by m, about ([\d,]+) input", ran.err).groups()
    sent = sum(estimate_tokens(call.system + call.user) for call in calls)
    assert (int(audits), int(tokens.replace(",", ""))) == (10, pytest.approx(sent, rel=0.15))
    assert ran.err.index("input tokens") < ran.err.index("untouched backtests")


def test_a_dry_run_lists_the_plants_and_the_cost_and_sends_nothing(team):
    write(team, backtest=SOUND)
    ran = plant(team, "backtest.py", "--dry-run", auditor="reviewer")
    assert (ran.status, team.server.calls) == (0, [])
    assert "  + position = signal.shift(-1)" in ran.out
    assert "4 audits" in ran.err


def test_a_model_that_objects_to_a_control_raises_a_false_alarm(team):
    team.server.script(lambda call: accuse(call, "shift(2)") if "shift(2)" in call.user else Says())
    write(team, backtest=SOUND)
    ran = plant(team, "backtest.py", "--max-fpr", 0.1, auditor="reviewer")
    assert ran.status == 1
    assert re.search(r"False alarms of reviewer.*\nbacktest.py:4: longer-lag", ran.out)


def test_a_plant_that_was_not_audited_is_counted_apart_and_asked_again(team):
    def refuses_a_drop(call):
        return fails(400, "no") if "position = signal\n" in call.user else spots_a_flip(call)

    team.server.script(refuses_a_drop)
    write(team, backtest=SOUND)
    command = ("backtest.py", "--format", "json", "--min-recall", 0.9, *LOGGED)
    ran = plant(team, *command, auditor="reviewer")
    leaks = ran.runs[0]["leaks"]
    assert (ran.status, leaks["blocked"], leaks["not_audited"], leaks["silent"]) == (3, 1, 1, 0)

    team.server.calls.clear()
    team.server.script(spots_a_flip)
    ran = plant(team, *command, auditor="reviewer")
    assert (ran.status, ran.runs[0]["recall"], len(team.server.calls)) == (1, 0.5, 1)


def test_a_backtest_that_cannot_be_parsed_holds_up_no_plant(team):
    write(team, backtest=IMPORTER, broken=IMPORTER + "def (", indicators=HELPER)
    run = figures(team, "backtest.py", "broken.py")
    assert (run["recall"], run["leaks"]["not_audited"]) == (1, 0)
    assert [each["path"] for each in run["modules"]["not_audited"]] == ["broken.py"]


def test_a_killed_run_carries_on_unless_the_code_has_changed(team):
    write(team, backtest=SOUND)
    whole, log = figures(team, "backtest.py", *LOGGED), team.root / "run.jsonl"
    torn = log.read_bytes()[:-20]
    log.write_bytes(torn)
    unfinished = team.command("calibrate", "--plant", "--rescore", log, "--format", "json")
    assert (unfinished.status, unfinished.runs[0]["complete"]) == (3, False)
    ran = plant(team, "backtest.py", "--format", "json", *LOGGED)
    assert (ran.runs, "static: 1 plants to audit" in ran.err) == ([whole], True)

    log.write_bytes(torn)
    write(team, backtest=SOUND.replace("span=9", "span=8"))
    assert "static: 3 plants to audit" in plant(team, "backtest.py", *LOGGED).err
    assert "of a run with --plant" in team.command("calibrate", "--rescore", log).err


def test_a_sample_takes_from_each_operator_and_follows_its_seed(team):
    write(team, backtest=SOUND + "".join(f"v{n} = close.ffill()\n" for n in range(30)))
    first, again, other = (
        plant(team, "backtest.py", "--dry-run", "--sample", 4, "--seed", seed).out
        for seed in (1, 1, 2)
    )
    assert first == again != other
    operators = re.findall(r": ([a-z-]+)$", first, re.M)
    assert operators == ["drop-lag", "flip-lag", "longer-lag", "backward-fill", "backward-fill"]


def test_no_secret_reaches_a_report_or_the_log(team):
    secret = "hunter2hunter2"
    line = f'broker = Broker("run.yaml", password="{secret}", fee=0.001)\n'
    write(team, backtest=SOUND + line, **{"run.yaml": f"b: {{password: {secret}, fee: 2}}\n"})
    ran = plant(team, "backtest.py", "--format", "json", "--html", "page.html", *LOGGED)
    shown = [ran.out, plant(team, "backtest.py", "--dry-run").out]
    for text in shown + [(team.root / name).read_text() for name in ("page.html", "run.jsonl")]:
        assert secret not in text
        assert "run.yaml" in text
    assert 'password="<masked>", fee=0.0)' in json.dumps(ran.runs).replace("\\", "")


def test_code_stays_text_in_the_terminal_and_on_the_page(team):
    write(team, backtest=f"{SOUND}{UNUSED}  # {MARKUP}\x1b[2J\n")
    ran = plant(team, "backtest.py", "--html", "page.html")
    page = Page(team.root / "page.html")
    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    assert MARKUP in page.text
    assert "Blind spots (1)" in page.text
    assert "\x1b" not in ran.out


def test_nothing_to_plant_in_is_no_pass(team):
    write(team, backtest=HEAD)
    ran = plant(team, "backtest.py", "--min-recall", 0.9)
    assert (ran.status, "to plant a leak in" in ran.err) == (3, True)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--plant", "--save"], "takes no --save"),
        (["--plant", "--items", "pairs"], "takes no --items"),
        (["--plant", "missing.py"], "no such file"),
        (["--plant", "--rescore", "x.jsonl", "--seed", 1], "--rescore reports every run"),
        (["--seed", 1], "go with --plant"),
        (["pairs"], "go with --plant"),
    ],
)
def test_options_that_do_not_fit_are_refused(team, arguments, complaint):
    ran = team.command("calibrate", *arguments)
    assert (ran.status, complaint in ran.err) == (2, True)
