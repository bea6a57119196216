"""The default review: an accusation, its verification, and the settings that shape both."""

import json

import pytest

from pytest_backtest_audit.auditors.model.tokens import estimate_tokens
from tests.calibration.team import write_case
from tests.models.desk import LEAKY, SOUND, claim
from tests.models.firm import PEEK, TRADE, is_verification, quotes, reader, strategy
from tests.models.server import Says, fails, finds, rules

MISQUOTED = claim(quote="signal = close.shift(-1).gt(close)")
INVENTED = {"path": "strategy.py", "line": 4, "quote": "signal = signal.shift(5)", "role": "cure"}
REAL = INVENTED | {"quote": TRADE}
LEAD = """\
import pandas as pd
import vendor
close = pd.read_csv("prices.csv")["close"]
signal = vendor.align(close.shift(-1) > close)
pnl = signal.shift(1) * close.pct_change()
print(pnl.mean() / pnl.std())
"""


@pytest.fixture(autouse=True)
def _a_leaky_strategy(firm):
    firm.write({"strategy.py": LEAKY})


@pytest.mark.parametrize(
    ("grade", "status", "levels"),
    [
        ("confirmed", 1, ["error"]),
        ("Unsure", 1, ["error"]),
        ("minor", 0, ["warning"]),
        ("refuted", 0, []),
    ],
)
def test_the_verifiers_grade_sets_the_level(firm, grade, status, levels):
    firm.reads(reader(grade))
    report = firm.check()
    assert (report.status, [each["severity"] for each in report.findings]) == (status, levels)
    assert "I followed it." in report.text
    assert (firm.check().modules, firm.server.calls) == (report.modules, [])


def test_evidence_runs_from_the_origin_to_the_trade_and_only_real_quotes_count(firm):
    firm.server.script(finds(claim()), rules("confirmed", trace=[INVENTED, REAL]))
    (finding,) = firm.check().findings
    assert [span["line"] for span in finding["evidence"]] == [3, 4]
    assert "confirmed it: I followed it." in firm.run("check", "--auditor", "reviewer").text


def test_the_verifier_gets_the_claim_and_not_the_reasoning(firm):
    firm.server.script(finds(claim(claim="It peeks.")), rules("confirmed"))
    firm.check()
    (asked,) = firm.verifications
    assert "1. lookahead_bias, entering at strategy.py line 3. It peeks." in asked
    assert TRADE in asked
    assert claim()["explanation"] not in asked


@pytest.mark.parametrize("trace", [[], [INVENTED], [REAL, INVENTED]])
def test_a_dismissal_without_real_quotes_leaves_a_warning(firm, trace):
    firm.server.script(finds(claim()), rules("refuted", trace=trace))
    assert [each["severity"] for each in firm.check().findings] == ["warning"]


@pytest.mark.parametrize(
    "verdict",
    [rules(), rules("refuted", "confirmed"), rules("fine"), finds(), Says("No."), fails(400, "No")],
)
def test_an_accusation_without_a_verdict_is_not_audited_and_is_verified_next_time(firm, verdict):
    firm.server.script(finds(claim()), verdict, rules("confirmed"))
    assert firm.check().status == 3
    assert (firm.check().status, firm.proposals) == (1, [])


@pytest.mark.parametrize("path", ["strategy.py", "elsewhere.py"])
@pytest.mark.parametrize(("trace", "status"), [([REAL], 1), ([], 3), ([INVENTED], 3)])
def test_a_misquoted_accusation_stands_on_the_verifiers_quotes(firm, path, trace, status):
    firm.server.script(finds(MISQUOTED | {"path": path}), rules("confirmed", trace=trace))
    assert firm.check().status == status
    assert PEEK in firm.verifications[0]


def test_many_accusations_are_verified_in_several_requests(firm):
    firm.write({"strategy.py": SOUND + "".join(f"x{n} = {PEEK}\n" for n in range(8))})
    assert (len(firm.check().findings), len(firm.verifications)) == (8, 2)


@pytest.mark.parametrize(
    ("grade", "status"), [("confirmed", 1), ("unsure", 0), ("minor", 0), ("refuted", 0)]
)
def test_a_lead_is_raised_only_when_confirmed_and_is_never_cleared(firm, grade, status):
    firm.write({"strategy.py": LEAD})
    firm.configure('select = ["lookahead_bias"]')
    firm.reads(reader(grade, words="no such line"))
    report = firm.check("--auditor", "static")
    (finding,) = report.findings
    assert (report.status, finding["lead"]) == (status, not status)
    assert "static analyzer" in firm.verifications[0]


def test_a_lead_that_the_model_also_found_is_verified_once(firm):
    firm.write({"strategy.py": LEAD})
    firm.configure('select = ["lookahead_bias"]')
    assert len(firm.check("--auditor", "static").findings) == len(firm.verifications) == 1


def test_a_flaw_in_a_library_fails_only_the_backtests_that_use_it(firm):
    firm.write(
        {
            "strategy.py": strategy("idle", "lib"),
            "lib.py": f"def peek(close):\n    return {PEEK}\n",
            "a.py": strategy("a", "lib").replace("> close.shift(1)", "> lib.peek(close)"),
            "b.py": strategy("b", "lib").replace("> close.shift(1)", "> lib.peek(close)"),
        }
    )
    statuses = firm.check("a.py", "b.py", "strategy.py").statuses
    assert statuses == {"a.py": "failed", "b.py": "failed", "strategy.py": "passed"}
    assert (firm.check("b.py").status, firm.server.calls) == (1, [])
    alone = firm.check("strategy.py")
    assert (alone.status, "outside this run" in alone.text) == (0, True)


@pytest.mark.parametrize("prompt", ["pipeline", "clean-aware"])
@pytest.mark.parametrize(
    ("setting", "words", "present"),
    [
        ('same-close-fills = "forbid"', "however it is written", True),
        ('same-close-fills = "allow"', "his team a", True),
        ("", "however it is written", False),
        ('ignore = ["regime_overfit"]', "regime_overfit", False),
        ('select = ["lookahead_bias"]', "data_snooping", False),
        ('conventions = "Bars are stamped at their end."', "stamped at their end", True),
    ],
)
def test_settings_reach_every_prompt(firm, prompt, setting, words, present):
    firm.configure(setting, f'prompt = "{prompt}"')
    assert firm.check().status == 1
    assert {words in call.system for call in firm.server.calls} == {present}


def test_a_long_note_of_conventions_is_refused(firm):
    firm.configure(f'conventions = "{"x" * 2001}"')
    assert "2,000 characters" in firm.check().text


def test_model_review_can_be_ignored_lowered_or_waived(firm):
    firm.write({"strategy.py": SOUND})
    firm.reads(reader(words="signal ="))
    firm.configure('ignore = ["model-review"]')
    assert (firm.check("--auditor", "static").findings, firm.server.calls) == ([], [])
    assert firm.check().status == 2
    firm.configure('levels.model-review = "warning"')
    assert [each["severity"] for each in firm.check().findings] == ["warning"]
    firm.configure('select = ["model-review"]')
    assert firm.check().status == 1
    firm.edit("strategy.py", "\npnl", "  # audit-backtests: ignore[model-review] it is lagged\npnl")
    assert firm.check().status == 0


def test_a_dry_run_gives_the_tokens_by_address(firm):
    usage = json.loads(firm.check("--dry-run").text)["usage"]["reviewer"]
    assert firm.server.calls == []
    firm.check()
    proposal = firm.server.calls[0]
    sent = estimate_tokens(proposal.system + proposal.user)
    assert usage[f"tokens to send to {firm.server.url}"] == pytest.approx(sent, rel=0.05)
    assert usage["more estimated for verification"] > 0


def test_a_budget_that_stops_verification_passes_nothing(firm):
    report = firm.check("--token-budget", "2000")
    assert (report.status, len(firm.server.calls)) == (3, 1)


def test_calibrate_compares_the_pipeline_with_a_single_request_and_keeps_twins_apart(firm):
    write_case(firm.root / "pairs/gold", "gold")
    arguments = ["--items", "pairs", "--prompt", "pipeline,clean-aware", "--format", "json"]
    runs = json.loads(firm.run("calibrate", "--auditor", "reviewer", *arguments).out)["runs"]
    scores = [(run["prompt"], run["recall"], run["fpr"]) for run in runs]
    assert scores == [("pipeline", 1, 0), ("clean-aware", 1, 0)]
    asked = [call.user for call in firm.server.calls]
    assert [len(quotes(text, "signal =")) for text in asked] == [1] * 5
    assert sum(map(is_verification, asked)) == 1
