"""Leads on what a pull request takes away, in real repositories."""

import json

import pytest

from tests.ci.repos import BASELINE, notebook, reviewer

START = 'import pandas as pd\nclose = pd.read_csv("prices.csv")["close"]\n'
# The analyzer knows nothing of this engine.
HANDED_OVER = f"""\
{START}import desk_engine
signal = close > close.rolling(20).mean()
orders = signal.shift(1)
desk_engine.backtest(orders, close)
"""
UNLAGGED = HANDED_OVER.replace(".shift(1)", "")
TRACED = f"""\
{START}signal = close > close.rolling(20).mean()
held = signal.shift(1)
pnl = held * close.pct_change() - held.diff().abs() * 0.001
print(pnl.sum())
"""
UNTRACED = TRACED.replace("held * close.pct_change() - held.diff().abs() * 0.001", "sim(held)")
HELPERS = "def late(s):\n    return s.shift(1)\ndef stale(s):\n    return s.shift(5)\n"
IMPORTER = "from helpers import late\n" + HANDED_OVER.replace("signal.shift(1)", "late(signal)")


def found(outcome):
    return [
        (each["rule"], each["evidence"][0]["path"], each["evidence"][0]["line"])
        for module in outcome.report["modules"]
        for each in module["findings"]
    ]


def leads(outcome):
    return [
        each for each in found(outcome) if each[0] in ("removed-safeguard", "no-longer-checked")
    ]


def test_a_removed_lag_is_a_lead_in_a_pull_request_only(repo):
    repo.branch({"run.py": HANDED_OVER}, {"run.py": UNLAGGED})
    outcome = repo.changed("run.py")
    [lead] = outcome.report["modules"][0]["findings"]
    assert (outcome.status, found(outcome)) == (0, [("removed-safeguard", "run.py", 5)])
    assert (lead["flaw"], lead["severity"], lead["lead"]) == ("lookahead_bias", "warning", True)
    assert "`orders = signal.shift(1)`" in lead["evidence"][0]["label"]
    assert found(repo.check("run.py")) == []


def test_the_old_line_is_quoted_without_its_key(repo):
    keyed = HANDED_OVER.replace("signal.shift", 'signal.where(ok(password="hunter2")).shift')
    repo.branch({"run.py": keyed}, {"run.py": keyed.replace(".shift(1)", "")})
    outcome = repo.changed("run.py")
    assert leads(outcome)
    assert "hunter2" not in outcome.out


def test_a_removal_is_seen_across_a_rename_and_in_a_notebook(repo):
    base = {"old.py": HANDED_OVER, "study.ipynb": notebook(HANDED_OVER)}
    change = {"old.py": None, "new.py": UNLAGGED, "study.ipynb": notebook("# Title", UNLAGGED)}
    repo.branch(base, change)
    outcome = repo.changed("new.py", "study.ipynb")
    assert [each[1:] for each in leads(outcome)] == [("new.py", 5), ("study.ipynb", 5)]
    assert outcome.report["modules"][1]["findings"][0]["evidence"][0]["cell"] == 2


def test_a_helper_is_cited_only_for_the_functions_that_the_backtest_uses(repo):
    bare = HELPERS.replace(".shift(1)", "").replace(".shift(5)", "")
    repo.branch({"helpers.py": HELPERS, "run.py": IMPORTER}, {"helpers.py": bare})
    assert leads(repo.changed("run.py")) == [("removed-safeguard", "helpers.py", 2)]
    repo.write({"run.py": IMPORTER.replace("late(signal)", "late(signal).shift(1)")})
    assert leads(repo.changed("run.py")) == []


def test_a_setting_in_another_module_is_cited_where_it_is_set(repo):
    run = "from knobs import BARS\n" + HANDED_OVER.replace("shift(1)", "shift(BARS)")
    repo.branch({"knobs.py": "BARS = 1\n", "run.py": run}, {"knobs.py": "BARS = 0\n"})
    assert leads(repo.changed("run.py")) == [("removed-safeguard", "knobs.py", 1)]


@pytest.mark.parametrize(
    ("removed", "rule"),
    [(".shift(1)", "same-bar-return"), (" - held.diff().abs() * 0.001", "no-costs")],
)
def test_what_the_analyzer_reports_is_not_said_twice(repo, removed, rule):
    repo.branch({"run.py": TRACED}, {"run.py": TRACED.replace(removed, "")})
    assert [each[0] for each in found(repo.changed())] == [rule]


def test_the_analyzer_clears_a_spare_lag_but_not_one_of_two_costs(repo):
    both = TRACED.replace("held = ", "signal = signal.shift(1)\nheld = ")
    repo.branch({"run.py": both.replace("0.001", "0.001 - slippage")}, {"run.py": TRACED})
    assert found(repo.changed()) == [("removed-safeguard", "run.py", 5)]


def test_a_known_flaw_does_not_hide_the_lag_that_softened_it(repo):
    leaky = TRACED.replace("close.rolling(20).mean()", "close.shift(-5)")
    twice = leaky.replace("held = ", "signal = signal.shift(2)\nheld = ")
    repo.branch({"run.py": twice}, {"run.py": leaky}, baseline=True)
    assert found(repo.gate()) == [("removed-safeguard", "run.py", 4)]


def test_a_backtest_that_can_no_longer_be_judged_is_a_lead(repo):
    base = {"run.py": TRACED, "old.py": TRACED, "never.py": HANDED_OVER}
    change = {"run.py": UNTRACED, "never.py": HANDED_OVER + "x = 1\n", "fresh.py": HANDED_OVER}
    repo.branch(base, change | {"old.py": None, "moved.py": UNTRACED})
    outcome = repo.changed("run.py", "moved.py", "never.py", "fresh.py")
    assert outcome.status == 0
    assert found(outcome) == [("no-longer-checked", name, 5) for name in ("moved.py", "run.py")]


def test_losing_the_helper_that_traded_is_a_lead(repo):
    body = (START.splitlines()[1], TRACED.splitlines()[4], "return pnl")
    engine = "import pandas as pd\ndef sim(held):\n" + "".join(f"    {line}\n" for line in body)
    run = f"from engine import sim\n{UNTRACED}"
    repo.branch({"engine.py": engine, "run.py": run}, {"engine.py": None})
    assert leads(repo.changed("run.py")) == [("no-longer-checked", "run.py", 1)]
    repo.write({"engine.py": engine, "run.py": "x = 1\n" + run.replace("sim(", "desk.run(")})
    assert leads(repo.changed("run.py")) == [("no-longer-checked", "run.py", 7)]


def test_leads_cost_no_model_call(repo, server):
    repo.branch({"pyproject.toml": reviewer(server), "run.py": HANDED_OVER}, {"run.py": UNLAGGED})
    assert leads(repo.gate("run.py", "--no-cache")) == [("removed-safeguard", "run.py", 5)]
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("settings", "status", "count"),
    [
        ('ignore = ["removed-safeguard"]', 0, 0),
        ('select = ["no-longer-checked"]', 0, 0),
        ('select = ["lookahead_bias"]', 0, 1),
        ('levels = {lookahead_bias = "error"}', 0, 1),
        ('levels = {removed-safeguard = "error"}', 1, 1),
    ],
)
def test_settings_know_the_rules(repo, settings, status, count):
    base = {"pyproject.toml": f"[tool.audit-backtests]\n{settings}\n", "run.py": HANDED_OVER}
    repo.branch(base, {"run.py": UNLAGGED})
    outcome = repo.changed("run.py")
    assert (outcome.status, len(leads(outcome))) == (status, count)


def test_a_waived_lead_is_shown_once_and_its_waiver_is_never_stale(repo):
    waiver = "orders = signal  # audit-backtests: ignore[removed-safeguard] the engine lags\n"
    repo.branch({"run.py": HANDED_OVER}, {"run.py": UNLAGGED.replace("orders = signal\n", waiver)})
    outcome = repo.changed("run.py")
    assert [each["new"] for each in outcome.report["modules"][0]["waived"]] == [True]
    assert (found(outcome), outcome.notices, repo.check("run.py").notices) == ([], "", "")
    repo.run("baseline", "run.py")
    assert "removed-safeguard" not in (repo.root / BASELINE).read_text()


@pytest.mark.parametrize("rule", ["removed-safeguard", "no-longer-checked"])
def test_the_rules_are_explained(repo, rule):
    assert "It is a lead" in " ".join(repo.run("explain", rule).out.split())
    assert json.loads(repo.run("explain", rule, "--format=json").out)["rules"][0]["id"] == rule
    assert rule in repo.run("explain").out


def test_a_change_that_cannot_be_compared_says_so(repo):
    too_long_to_print = f"mask = 0x{'f' * 5000}\n"
    repo.branch({"run.py": HANDED_OVER + too_long_to_print}, {"run.py": UNLAGGED})
    outcome = repo.changed("run.py")
    assert outcome.status == 0
    assert "not searched for removed safeguards" in outcome.out
