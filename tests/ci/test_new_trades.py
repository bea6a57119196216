"""What excuses an origin excuses only the trades that it was written for."""

import json
from dataclasses import replace

import pytest

from pytest_backtest_audit.findings import ModuleResult, Severity
from pytest_backtest_audit.gate.baseline import Baseline, Ledger
from pytest_backtest_audit.gate.baseline_file import dumps, loads
from pytest_backtest_audit.sources import Project
from tests.ci.repos import BASELINE, LEAKY_HELPER, SOUND, importing, reviewer
from tests.core.support import finding
from tests.models.desk import claim
from tests.models.server import finds
from tests.released.files import baseline_of

pytestmark = pytest.mark.slow

START = 'import pandas as pd\nclose = pd.read_csv("prices.csv")["close"]\n'
ORIGIN = "ahead = close.shift(-2)\n"
BOUND = """\
oracle = (ahead > close).shift(1)
bound = oracle * close.pct_change() - oracle.diff().abs() * 0.001
print(bound.sum())
"""
LIVE = BOUND.replace("oracle", "held").replace("bound", "live")
ONE_TRADE = START + ORIGIN + BOUND
WAIVER = "  # audit-backtests: ignore[future-shift] an upper bound\n"
ON_ORIGIN = ONE_TRADE.replace("(-2)\n", "(-2)" + WAIVER)
ORDERS = """\
from backtesting import Strategy
class Cross(Strategy):
    def init(self):
        self.ahead = self.I(lambda: self.data.Close.s.shift(-2))
    def next(self):
        if self.ahead[-1] > self.data.Close[-1]:
            self.buy()
"""
KEY = "horse" + "staple" + "0042"
KEYED = ONE_TRADE.replace("close.shift(-2)", f'feed.get(close, api_key="{KEY}").shift(-2)')
# The key straddles the length at which a statement is cut.
LONG = KEYED.replace("get(close,", f'get(close, note="{"x " * 123}",')
RECORDED = {"run.py": ONE_TRADE, "keyed.py": KEYED, "long.py": LONG}
RELEASED = baseline_of(*RECORDED)

HARMLESS_EDITS = {
    "another cost": ONE_TRADE.replace("0.001", "FEE / 2"),
    "a renamed result": ONE_TRADE.replace("bound", "ceiling"),
    "a renamed position": ONE_TRADE.replace("oracle", "seer"),
    "the cost on its own line": ONE_TRADE.replace("bound = ", "gross = ").replace(
        " - oracle", "\nbound = gross - oracle"
    ),
    "wrapped": ONE_TRADE.replace("= oracle *", "= (\n  oracle *").replace("0.001", "0.001\n)"),
    "in a function": "def run():\n" + "".join(f"    {x}\n" for x in ONE_TRADE.splitlines()),
}


def on_trade(code):
    return code.removesuffix("\n").replace("0.001\n", "0.001" + WAIVER) + "\n"


def trades(outcome):
    """The lines of the trades that fail the run."""
    return [
        path[-1]["line"]
        for module in outcome.report["modules"]
        for each in module["findings"]
        for path in (each["evidence"], *each["other_paths"])
        if each["severity"] == "error"
    ]


def waived(outcome):
    return [
        (each["waiver"]["line"], each["finding"]["evidence"][-1]["line"], each["new"])
        for module in outcome.report["modules"]
        for each in module["waived"]
    ]


def listed(repo):
    [entry] = repo.recorded()["run.py"]
    return [trade["code"].split()[0] for trade in entry["trades"]]


@pytest.mark.parametrize("recorded", [True, False], ids=["baseline", "merge base"])
def test_a_known_origin_fails_at_a_new_trade_only(repo, recorded):
    repo.branch({"run.py": ONE_TRADE}, baseline=recorded)
    for code, line in (ONE_TRADE + LIVE, 8), (START + ORIGIN + LIVE + BOUND, 5):
        repo.write({"run.py": code})
        outcome = repo.gate()
        assert (trades(outcome), outcome.report["summary"]["known"]) == ([line], 1)
        assert "this trade on it is new" in outcome.out
    repo.write({"run.py": START + ORIGIN + LIVE})
    assert trades(repo.gate()) == [5]


@pytest.mark.parametrize("edit", HARMLESS_EDITS)
def test_an_edited_trade_is_still_known_and_still_waived(repo, edit):
    code = HARMLESS_EDITS[edit]
    change = {
        "run.py": None,
        "moved.py": code,
        "waived.py": code.replace("(-2)\n", "(-2)" + WAIVER),
    }
    repo.branch({"run.py": ONE_TRADE, "waived.py": ON_ORIGIN}, change, baseline=True)
    outcome = repo.gate()
    assert (outcome.status, outcome.notices, outcome.report["summary"]["known"]) == (0, "", 1)
    assert [new for *_, new in waived(outcome)] == [False]


def test_of_two_like_orders_the_added_one_is_cited(repo):
    added = "        if self.ahead[-1] > self.data.Open[-1]:\n            self.buy()\n"
    change = ORDERS.replace("        if self", added + "        if self")
    repo.branch({"run.py": ORDERS}, {"run.py": change}, baseline=True)
    assert trades(repo.check()) == [7]


def test_recording_adds_a_trade_and_pruning_only_removes_one(repo):
    repo.branch({"run.py": ONE_TRADE}, {"run.py": ONE_TRADE + LIVE}, baseline=True)
    repo.run("baseline", "--prune")
    assert listed(repo) == ["bound"]
    assert "1 known, 0 added, 0 removed; 1 added among their trades" in repo.run("baseline").out
    assert (listed(repo), repo.check().status) == (["bound", "live"], 0)

    repo.write({"run.py": START + ORIGIN + LIVE})
    assert "stale baseline entry: the trade on lookahead_bias at `bound" in repo.check().notices
    repo.run("baseline", "--prune")
    assert (listed(repo), repo.check().notices) == (["live"], "")

    repo.write({"run.py": ONE_TRADE})
    repo.run("baseline", "--prune")
    assert repo.recorded() == {}


def test_version_1_excuses_every_trade_but_those_that_a_change_adds(repo):
    repo.branch(RECORDED | {BASELINE: RELEASED}, {"run.py": HARMLESS_EDITS["another cost"]})
    assert repo.gate().status == 0
    repo.write({"run.py": ONE_TRADE + LIVE})
    outcome = repo.check()
    assert (outcome.status, outcome.notices, outcome.report["summary"]["known"]) == (0, "", 3)
    assert trades(repo.gate()) == trades(repo.changed()) == [8]


def test_version_1_keeps_its_meaning_when_the_merge_base_cannot_be_read(repo):
    repo.branch({"run.py": ONE_TRADE + "def (", BASELINE: RELEASED}, {"run.py": ONE_TRADE})
    assert repo.gate().status == 0


@pytest.mark.parametrize("options", [[], ["--prune"], ["run.py"]])
def test_a_rewrite_migrates_version_1_and_drops_its_keys(repo, options):
    assert KEY in RELEASED
    assert f"api_key='{KEY[:8]}" in RELEASED.replace(KEY, "")
    repo.write(RECORDED | {BASELINE: RELEASED})
    assert "3 known, 0 added, 0 removed\n" in repo.run("baseline", *options).out
    text = (repo.root / BASELINE).read_text()
    assert (json.loads(text)["version"], listed(repo)) == (2, ["bound"])
    assert KEY[:5] not in text
    assert repo.check().status == 0
    repo.write({"run.py": ONE_TRADE + LIVE})
    assert trades(repo.check()) == [8]


def test_no_key_is_recorded_and_a_new_key_is_no_new_flaw(repo):
    code = KEYED.replace("* 0.001", f'* fee(password="{KEY}")')
    repo.branch({"run.py": code}, {"run.py": code.replace(KEY, "another-key")}, baseline=True)
    assert KEY not in (repo.root / BASELINE).read_text()
    assert repo.check().status == 0


def test_a_stale_entry_is_named_without_its_key(repo):
    repo.write({"run.py": SOUND, BASELINE: RELEASED})
    notices = repo.check().notices
    assert "feed.get" in notices
    assert KEY not in notices


def test_a_model_may_end_its_evidence_elsewhere(repo, server):
    code = SOUND + "print(pnl.sum())\n"

    def cite(*lines):
        quote = "\n...\n".join(code.splitlines()[line - 1] for line in lines)
        server.script(finds(claim(line=lines[0], end_line=lines[-1], quote=quote)))

    cite(2, 5)
    repo.branch({"strategy.py": code, "pyproject.toml": reviewer(server)}, baseline=True)
    cite(2, 4)
    assert trades(repo.check("--no-cache", "--no-baseline")) == [4]
    assert repo.check("--no-cache").status == 0


@pytest.mark.parametrize("severity", list(Severity))
def test_a_known_lead_excuses_only_a_lead(tmp_path, severity):
    (tmp_path / "a.py").write_text(ONE_TRADE)
    ledger = Ledger(Project(tmp_path), {"static"})
    flaw = finding(("a.py", 3), ("a.py", 5), severity=severity)
    lead = replace(flaw, lead=True)
    baseline = Baseline(loads(dumps({"a.py": ledger.entries([lead])}).encode(), ""), ledger)
    result = baseline.match("a.py", [flaw, lead]).set_aside(ModuleResult("a.py", (flaw, lead)))
    assert (result.findings, result.known) == ((flaw,), (lead,))


def test_a_waiver_on_one_trade_covers_no_other(repo):
    repo.write({"run.py": on_trade(ONE_TRADE) + LIVE})
    assert trades(repo.check()) == [8]
    repo.write({"run.py": ONE_TRADE + on_trade(LIVE)})
    outcome = repo.check()
    assert (trades(outcome), waived(outcome), outcome.notices) == ([5], [(8, 8, False)], "")


def test_an_old_waiver_needs_renewing_for_a_new_trade(repo):
    repo.branch({"run.py": ON_ORIGIN}, {"run.py": ON_ORIGIN + LIVE})
    outcome = repo.changed()
    assert (trades(outcome), waived(outcome)) == ([8], [(3, 5, False)])
    assert "the waiver at run.py:3 (an upper bound) is older than this trade" in outcome.out

    reworded = ON_ORIGIN.replace("an upper bound", "two upper bounds") + LIVE
    for code, line in (ON_ORIGIN + on_trade(LIVE), 8), (reworded, 3):
        repo.write({"run.py": code})
        outcome = repo.changed()
        assert (outcome.status, outcome.notices) == (0, "")
        assert waived(outcome) == [(3, 5, False), (line, 8, True)]


def test_renaming_the_file_does_not_renew_its_waiver(repo):
    repo.branch({"run.py": ON_ORIGIN}, {"run.py": None, "moved.py": ON_ORIGIN + LIVE})
    assert trades(repo.changed()) == [8]


def test_a_waiver_that_hid_nothing_does_not_excuse_a_first_trade(repo):
    label = START + ORIGIN.replace("\n", WAIVER)
    repo.branch({"run.py": label + SOUND.removeprefix(START)}, {"run.py": label + LIVE})
    assert trades(repo.changed()) == [5]


def test_a_waived_origin_may_be_edited_and_is_then_shown(repo):
    repo.branch({"run.py": ON_ORIGIN}, {"run.py": ON_ORIGIN.replace("(-2)", "(-3)")})
    outcome = repo.changed()
    assert (outcome.status, waived(outcome)) == (0, [(3, 5, True)])


def test_a_helpers_waiver_does_not_excuse_a_new_backtests_trade(repo):
    helper = LEAKY_HELPER.removesuffix("\n") + WAIVER
    repo.branch({"helpers.py": helper, "old.py": importing()}, {"new.py": importing()})
    assert repo.changed().statuses == {"new.py": "failed"}


def test_a_new_backtest_may_call_an_engine_whose_own_trade_is_waived(repo):
    body = "".join(f"    {line}\n" for line in ON_ORIGIN.splitlines()[2:])
    caller = f"from engine import run\n{START}run(close)\n"
    repo.branch({"engine.py": f"def run(close):\n{body}"}, {"new.py": caller})
    outcome = repo.changed("new.py")
    assert (outcome.status, waived(outcome)) == (0, [(2, 4, True)])


@pytest.mark.parametrize("excuse", ["baseline", "origin", "trade"])
def test_a_further_call_of_the_function_that_trades_is_a_new_trade(repo, excuse):
    code = f"{START}{ORIGIN}def run(oracle):\n    {BOUND.splitlines()[1]}\n    print(bound.sum())\n"
    if excuse != "baseline":
        end = "(-2)" if excuse == "origin" else "0.001"
        code = code.replace(f"{end}\n", end + WAIVER)
    old, new = "run((ahead > close).shift(1))\n", "run((ahead < close).shift(1))\n"
    repo.branch({"run.py": code + old}, {"run.py": code + new + old}, baseline=True)
    [failing] = repo.gate().report["modules"][0]["findings"]
    assert [span["line"] for span in failing["evidence"]] == [3, 7, 5]
    repo.write({"run.py": code + new.replace("\n", WAIVER) + old.replace("ahead >", "0 + ahead >")})
    assert repo.gate().status == 0
