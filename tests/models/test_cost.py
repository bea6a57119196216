"""The cache, concurrency, the token budget and dry runs."""

import threading

import pytest

from tests.models.desk import LEAKY, SOUND, claim, spans
from tests.models.server import TRICKLE, Says, finds


def test_the_same_code_keeps_its_verdict_and_costs_nothing_twice(any_desk, server):
    server.script(Says("", "length"), finds(claim(quote="made up line")), finds(claim()), Says())
    name = any_desk.write("strategy.py", LEAKY)
    first, second = any_desk.auditor(), any_desk.auditor(concurrency=2, timeout=9)
    verdicts = [spans(audit) for each in (first, second) for audit in any_desk.run(each, [name])]
    assert verdicts == [[("strategy.py", None, 3, 3)]] * 2
    assert first.usage() == {"calls": 3, "cache hits": 0, "input tokens": 2100, "output tokens": 90}
    assert second.usage() == {"calls": 0, "cache hits": 3, "input tokens": 0, "output tokens": 0}


@pytest.mark.parametrize(
    "change",
    [
        {"model": "other"},
        {"prompt": "closed"},
        {"persona": "risk-manager"},
        {"temperature": 0.5},
        {"extra_body": {"seed": 1}},
    ],
)
def test_whatever_shapes_a_reply_changes_the_cache_key_and_the_identity(desk, server, change):
    desk.audit()
    desk.audit(**change)
    assert len(server.calls) == 2
    assert desk.auditor().identity != desk.auditor(**change).identity


def test_code_imports_cap_and_endpoint_are_in_the_cache_key(desk, server):
    desk.write("helper.py", "LAG = 1\n")
    desk.audit("import helper\n")
    desk.audit("import helper\nx = 1\n")
    desk.write("helper.py", "LAG = -1\n")
    desk.audit("import helper\n")
    desk.audit("import helper\n", max_output_tokens=99)
    desk.audit("import helper\n", base_url=f"{server.url}/other")
    assert len(server.calls) == 5


def test_the_cache_serves_a_run_from_another_folder(desk, server):
    server.script(finds(claim()))
    desk.audit(name="research/strategy.py")
    (audit,) = desk.run(desk.auditor(), ["research/strategy.py"], cwd=desk.root / "research")
    assert (spans(audit), len(server.calls)) == ([("strategy.py", None, 3, 3)], 1)


def test_a_damaged_cache_entry_is_asked_again(desk, server):
    server.script(finds(claim()))
    desk.audit()
    for entry in desk.cache.folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-20])
    assert (len(desk.audit().findings), len(server.calls)) == (1, 2)


def test_an_interrupted_run_keeps_what_it_finished_and_leaves_nothing_running(desk, server):
    names = desk.many(3)
    server.script(lambda call: Says() if "strategy_00" in call.user else TRICKLE)
    audits = desk.run(desk.auditor(), names)
    assert next(audits).source.name == names[0]
    with pytest.raises(KeyboardInterrupt):
        audits.throw(KeyboardInterrupt)
    assert not [thread for thread in threading.enumerate() if "portal" in thread.name]
    server.script(Says())
    cached = [audit.transcript[0]["cached"] for audit in desk.audit_all(names)]
    assert cached == [True, False, False]


def test_requests_run_together_up_to_the_limit(any_desk, server):
    together, seen = threading.Barrier(4, timeout=30), []

    def respond(call):
        if together.wait() == 0:
            seen.append(len(server.calls))
        together.wait()
        return Says()

    server.script(respond)
    audits = any_desk.audit_all(any_desk.many(12), concurrency=4, max_retries=0)
    assert not any(audit.errors for audit in audits)
    assert seen == [4, 8, 12]


def test_the_token_budget_stops_the_run_and_the_next_one_goes_on(desk, server):
    names = desk.many(6)
    audits = desk.audit_all(names, token_budget=2700, concurrency=1)
    stopped = ["stopped by the token budget of 2,700"]
    assert [audit.errors for audit in audits] == [[]] * 3 + [stopped] * 3
    assert not any(
        audit.errors for audit in desk.audit_all(names, token_budget=2700, concurrency=1)
    )
    assert len(server.calls) == 6


def test_a_follow_up_goes_first_so_that_a_stopped_run_has_finished_something(desk, server):
    names = desk.many(3)
    server.script(Says("", "length"), Says(), Says("", "length"))
    audits = desk.audit_all(names, token_budget=2700, concurrency=1)
    assert [names[0] in call.user for call in server.calls] == [True, True, False]
    assert [bool(audit.errors) for audit in audits] == [False, True, True]


def test_requests_in_flight_count_against_the_budget(desk, server):
    audits = desk.audit_all(desk.many(16), token_budget=2700, concurrency=16)
    assert len(server.calls) == sum(not audit.errors for audit in audits) == 2


def test_a_dry_run_says_what_would_go_where_and_needs_no_key(any_desk, server):
    any_desk.write("helper.py", "LAG = 1\n")
    (line,) = any_desk.audit("import helper\n" + SOUND, dry_run=True, api_key_env="UNSET").errors
    assert line.startswith("dry run: would send strategy.py, helper.py, about ")
    assert line.endswith(f" tokens, to m at {server.url}")
    assert server.calls == []
