"""A finding stands only on a quote that is really in the source."""

import json

import pytest

from pytest_backtest_audit.auditors.model.aliases import classify
from pytest_backtest_audit.findings import Flaw, Severity
from tests.models.desk import LEAKY, claim, notebook, spans
from tests.models.server import Says, fails, finds

INVENTED = claim(quote="signal = close.shift(-5) > close")
LINE_3 = [("strategy.py", None, 3, 3)]


def test_a_verified_finding_is_reported(any_desk, server):
    server.script(finds(claim()))
    audit = any_desk.audit()
    (finding,) = audit.findings
    assert (finding.flaw, finding.severity) == (Flaw.LOOKAHEAD_BIAS, Severity.ERROR)
    assert (finding.auditor, finding.confidence) == ("reviewer", 0.9)
    assert (finding.message, finding.fix) == (claim()["explanation"], claim()["fix"])
    assert (spans(audit), audit.errors, len(server.calls)) == (LINE_3, [], 1)


@pytest.mark.parametrize(
    "slip",
    [
        {"line": 2, "end_line": 2},
        {"line": 900, "end_line": -1},
        {"line": 1, "end_line": 4},
        {"line": "3", "cell": 0},
        {"line": None, "path": None},
        {"path": "../../elsewhere.py"},
        {"quote": "close.shift(-1)"},
        {"quote": "3| signal = close.shift(-1) > close"},
        {"quote": "`signal=close.shift( -1 )>close`\n"},
    ],
)
def test_a_near_miss_is_anchored_on_the_quote(desk, server, slip):
    server.script(finds(claim(**slip)))
    assert spans(desk.audit()) == LINE_3
    assert len(server.calls) == 1


def test_a_quote_may_span_lines_or_skip_some(desk, server):
    rows = LEAKY.replace('"', "'").splitlines()
    skipping = claim(flaw="data_snooping", quote=f"{rows[1]}\n...\n{rows[3]}")
    server.script(finds(claim(quote=f"{rows[2]}\n{rows[3]}"), skipping))
    assert [span[2:] for span in spans(desk.audit())] == [(3, 4), (2, 2), (4, 4)]


def test_a_repeated_line_is_placed_where_the_model_pointed(desk, server):
    desk.write("helper.py", LEAKY)
    server.script(finds(claim(line=8), claim(path="helper.py")))
    audit = desk.audit(LEAKY + LEAKY + "import helper\n")
    assert spans(audit) == [("strategy.py", None, 7, 7), ("helper.py", None, 3, 3)]


def test_notebook_evidence_names_its_cell(desk, server):
    server.script(finds(claim(path="study.ipynb", cell=3, line=4)))
    audit = desk.audit(notebook("# Title", LEAKY, LEAKY), "study.ipynb")
    assert spans(audit) == [("study.ipynb", 3, 3, 3)]


@pytest.mark.parametrize(
    "quote",
    [
        INVENTED["quote"],
        "signal = close.shift(-1) > close\nposition = signal * 100",
        "signal = close.shift(-1) > close\nx = 1",
        "close",
        ")",
        "...",
        "",
        "FILE strategy.py",
    ],
)
def test_an_invented_quote_is_asked_about_once_more_and_never_reported(desk, server, quote):
    server.script(finds(claim(quote=quote)))
    audit = desk.audit()
    assert audit.findings == []
    assert "quotes are not in the source" in audit.errors[0]
    first, second = server.calls
    assert second.user.startswith(first.user)
    assert "not in the listing" in second.user


def test_a_short_quote_counts_as_a_whole_cited_line(desk, server):
    server.script(finds(claim(flaw="unrealistic_fills_costs", line=5, quote="FEE = 0")))
    assert spans(desk.audit(LEAKY + "FEE = 0\n")) == [("strategy.py", None, 5, 5)]


def test_the_second_answer_may_correct_the_first(desk, server):
    server.script(finds(INVENTED), finds(claim()))
    audit = desk.audit()
    assert (spans(audit), audit.errors) == (LINE_3, [])


@pytest.mark.parametrize(
    "replies",
    [
        [finds(INVENTED), finds()],
        [finds(INVENTED), finds(claim(flaw="data_snooping"))],
        [finds(claim(), INVENTED), finds(claim())],
        [finds(claim(), claim(flaw="wrong annualisation"))],
        [Says('{"findings": [{"flaw": "lookahead_bias", "pa', "length"), finds()],
        [Says('```json\n{"findings": []}\n```\nBut really: {"findings": [{"flaw"')],
        [Says('```\n{"findings": []}\n```\n```\n{"findings": [1]}\n```')],
        [Says('{"findings": [1], "findings": []}')],
        [Says('{"findings": [], "issues": ["It peeks."]}')],
    ],
)
def test_an_accusation_that_cannot_be_reported_leaves_the_module_not_audited(desk, server, replies):
    server.script(*replies)
    assert desk.audit().errors


@pytest.mark.parametrize("second", [finds(), finds(INVENTED), finds(claim()), fails(400, "No")])
def test_a_verified_finding_outlives_an_invented_neighbour(desk, server, second):
    server.script(finds(claim(), INVENTED), second)
    assert spans(desk.audit()) == LINE_3


def test_confidence_filters_only_on_request(desk, server):
    server.script(finds(claim(confidence=0.05)))
    assert spans(desk.audit()) == LINE_3
    assert spans(desk.audit(min_confidence=0.5)) == []
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("stated", "shown"), [(85, 0.85), (1.5, 1), (-1, 0), ("0.7", 0.7), ("high", 0.5), ("NaN", 0.5)]
)
def test_confidence_is_shown_from_zero_to_one(desk, server, stated, shown):
    server.script(finds(claim(confidence=stated)))
    assert desk.audit().findings[0].confidence == shown


@pytest.mark.parametrize(
    "wrapping", ["```json\n%s\n```", "Here it is:\n```\n%s\n```\nBye", "<think>{no}</think>\n%s"]
)
def test_a_reply_may_come_wrapped(desk, server, wrapping):
    server.script(Says(wrapping % json.dumps({"findings": [claim()]})))
    assert spans(desk.audit()) == LINE_3


def test_a_models_words_can_always_be_written_out(desk, server):
    server.script(finds(claim(explanation="half \ud83d pair\n" + "and more " * 1000)))
    message = desk.audit().findings[0].message
    assert message.encode().startswith(b"half ? pair and more")
    assert len(message) < 1100


@pytest.mark.parametrize(
    ("name", "flaw", "by_alias"),
    [
        ("Look-Ahead Bias", Flaw.LOOKAHEAD_BIAS, False),
        ("future data leakage", Flaw.LOOKAHEAD_BIAS, True),
        ("lookahead", Flaw.LOOKAHEAD_BIAS, True),
        ("look-ahead in normalization", Flaw.FULL_SAMPLE_LEAKAGE, True),
        ("Survivorship", Flaw.SURVIVORSHIP_BIAS, True),
        ("in-sample optimization", Flaw.DATA_SNOOPING, True),
        ("regime overfitting", Flaw.REGIME_OVERFIT, True),
        ("p-hacking", Flaw.P_HACKED_RULE, True),
        ("missing transaction_costs", Flaw.UNREALISTIC_FILLS_COSTS, True),
        ("KFold leakage", Flaw.OVERLAPPING_LABEL_LEAKAGE, True),
        ("LLM knowledge leak", Flaw.PARAMETRIC_LOOKAHEAD, True),
        ("stop hack", None, False),
    ],
)
def test_aliases(name, flaw, by_alias):
    assert classify(name) == (flaw, by_alias)


def test_the_transcript_keeps_the_raw_reply_and_the_alias_match(desk, server):
    reply = finds(claim(flaw="peeking"))
    server.script(reply)
    for cached in (False, True):
        audit = desk.audit(prompt="open")
        (record,) = audit.transcript
        assert audit.findings[0].flaw is Flaw.LOOKAHEAD_BIAS
        assert (record["reply"], record["prompt"]) == (reply.text, server.calls[0].user)
        assert (record["aliased"], record["cached"]) == (["lookahead_bias"], cached)


def test_a_verified_finding_of_no_known_class_is_not_a_pass(desk, server):
    server.script(finds(claim(flaw="wrong annualisation")))
    audit = desk.audit(prompt="open")
    assert "reports `wrong annualisation` at strategy.py:3" in audit.errors[0]
    assert audit.transcript[0]["unclassified"] == ["wrong annualisation"]
