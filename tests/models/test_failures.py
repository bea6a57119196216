"""Through the real SDKs: whatever goes wrong, the module does not pass."""

import socket
import time

import pytest

from tests.models.desk import KEY, claim
from tests.models.server import HANG_UP, TRICKLE, Http, Says, fails, finds

pytestmark = pytest.mark.slow

PER_DAY = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}]


@pytest.mark.parametrize(
    "hiccup",
    [
        fails(429, "Slow down", code="rate_limit_exceeded"),
        fails(500, "Oops"),
        Http(503, "<html>Bad gateway</html>"),
        HANG_UP,
    ],
)
def test_a_passing_failure_is_retried(any_desk, server, hiccup):
    server.script(hiccup, hiccup, finds(claim()))
    audit = any_desk.audit()
    assert (len(audit.findings), audit.errors, len(server.calls)) == (1, [], 3)


def test_retries_end(any_desk, server):
    server.script(fails(503, "Overloaded"))
    (error,) = any_desk.audit(max_retries=2).errors
    assert "HTTP 503: Overloaded" in error
    assert len(server.calls) == 3


@pytest.mark.parametrize(
    "limited",
    [
        fails(429, "Wait", {"Retry-After": "0.3"}),
        fails(429, "Wait", {"retry-after-ms": "300", "Retry-After": "0"}),
        fails(429, "Wait", details=[{"retryDelay": "0.3s"}]),
    ],
)
def test_a_retry_waits_as_long_as_the_server_asks(any_desk, server, limited):
    times = []

    def respond(call):
        times.append(time.monotonic())
        return limited if len(times) == 1 else Says()

    server.script(respond)
    assert any_desk.audit().errors == []
    assert times[1] - times[0] >= 0.29


@pytest.mark.parametrize("until", ["3600", "Fri, 31 Dec 2100 23:59:59 GMT"])
def test_a_wait_past_the_deadline_is_not_begun(any_desk, server, until):
    server.script(fails(429, "Wait", {"Retry-After": until}))
    assert "no time to retry" in any_desk.audit().errors[0]
    assert len(server.calls) == 1


def test_keep_alive_bytes_do_not_outlast_the_deadline(any_desk, server):
    server.script(TRICKLE)
    assert any_desk.audit(timeout=0.4).errors == ["timed out: no reply within 0.4 s"]


def test_a_dead_server_is_not_asked_about_every_module(any_desk, server):
    server.script(fails(500, "Down"))
    audits = any_desk.audit_all(any_desk.many(20), concurrency=1, max_retries=0)
    assert all("Down" in audit.errors[0] for audit in audits)
    assert (len(audits), len(server.calls)) == (20, 8)


def test_a_refused_connection_names_the_address(any_desk):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert f"connection to {url} failed" in any_desk.audit(base_url=url).errors[0]


def test_a_cut_reply_is_asked_again_with_a_higher_cap(any_desk, server):
    server.script(Says('{"findings": [{"fl', "length"), Says(None, "length"), finds(claim()))
    audit = any_desk.audit(max_output_tokens=100)
    assert [call.cap for call in server.calls] == [100, 400, 1600]
    assert (len(audit.findings), audit.errors) == (1, [])


def test_a_reply_that_is_always_cut_is_an_error_even_if_it_parses(any_desk, server):
    server.script(Says('{"findings": []}', "length"))
    assert "raise `max-output-tokens`" in any_desk.audit().errors[0]


def test_a_higher_cap_stays_inside_the_context(desk, server):
    server.script(Says("", "length"))
    desk.audit(context_tokens=4096)
    assert 2048 < server.calls[-1].cap < 4096 - 700


@pytest.mark.parametrize(
    ("fatal", "cause"),
    [
        (fails(401, f"Incorrect API key provided: {KEY}"), "refused the key in DESK_KEY"),
        (fails(403, "Forbidden"), "refused the key"),
        (fails(400, "API key not valid. Please pass a valid API key."), "refused the key"),
        (fails(429, "Check your plan", code="insufficient_quota"), "quota or credit"),
        (fails(429, "Exhausted", details=PER_DAY), "quota or credit"),
        (fails(402, "Insufficient Balance"), "quota or credit"),
        (fails(403, "Key limit exceeded (total limit)"), "quota or credit"),
        (fails(400, "Your credit balance is too low to access the API"), "quota or credit"),
        (fails(404, "No such model"), "check `model` and `base-url`"),
    ],
)
def test_a_bad_key_or_spent_quota_stops_at_once(any_desk, server, fatal, cause):
    server.script(fatal)
    audits = any_desk.audit_all(any_desk.many(5), concurrency=1)
    assert len(server.calls) == 1
    assert [cause in audit.errors[0] for audit in audits] == [True] * 5
    assert KEY not in repr(audits)


def test_a_fatal_error_does_not_wait_for_requests_that_hang(desk, server):
    server.script(TRICKLE, fails(401, "No"))
    audits = desk.audit_all(desk.many(3), concurrency=2)
    assert ["refused the key" in audit.errors[0] for audit in audits] == [True] * 3


def test_audits_finished_before_a_failure_stay_cached(any_desk, server):
    names = any_desk.many(4)
    server.script(Says(), Says(), fails(402, "Insufficient Balance"), Says())
    first = any_desk.audit_all(names, concurrency=1)
    second = any_desk.audit_all(names, concurrency=1)
    assert [bool(audit.errors) for audit in first] == [False, False, True, True]
    assert not any(audit.errors for audit in second)
    assert len(server.calls) == 3 + 2


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Says(""), "empty"),
        (Says(None), "empty"),
        (Says("I cannot help with that."), "not JSON: I cannot help"),
        (Says('I will not say {"findings": []} of this.'), "not JSON"),
        (Says('{"findings": ['), "not JSON"),
        (Says("[" * 100_000), "reply"),
        (Says("[]"), 'no list of "findings"'),
        (Says("{}"), 'no list of "findings"'),
        (Says('{"findings": null}'), 'no list of "findings"'),
        (Says('{"findings": ["look-ahead"]}'), "malformed"),
        (Says('{"findings": [{"flaw": "lookahead_bias"}]}'), "malformed"),
        (Says('{"findings": []}', "content_filter"), "refused"),
        (Http(200, ""), ""),
        (Http(200, {}), ""),
        (Http(200, [1]), ""),
        (Http(200, {"choices": 3, "candidates": 3}), ""),
        (Http(200, "<html>Sign in</html>", {"Content-Type": "text/html"}), "Sign in"),
        (fails(400, "Too long", type="exceed_context_size_error"), "set `context-tokens`"),
        (fails(400, "The prompt was filtered"), "HTTP 400: The prompt was filtered"),
    ],
)
def test_a_useless_response_is_an_error_and_is_not_cached(any_desk, server, response, cause):
    server.script(response, Says())
    audit = any_desk.audit()
    assert audit.findings == []
    assert cause in audit.errors[0]
    assert not audit.transcript[-1]["parsed"]
    assert any_desk.audit().errors == []


def test_one_bad_reply_spoils_only_its_module(desk, server):
    server.script(lambda call: Says("Hmm" if "strategy_01" in call.user else '{"findings": []}'))
    audits = desk.audit_all(desk.many(3))
    assert [bool(audit.errors) for audit in audits] == [False, True, False]


def test_openai_refusal(desk, server):
    message = {"content": None, "refusal": "I won't."}
    server.script(Http(200, {"choices": [{"message": message, "finish_reason": "stop"}]}))
    assert desk.audit().errors == ["the model refused or broke off (refusal: I won't.)"]


def test_a_reply_that_ends_for_no_stated_reason_is_an_error(desk, server):
    server.script(Says('{"findings": []}', finish=None))
    (error,) = desk.audit().errors
    assert "broke off (no reason given:" in error


def test_an_error_inside_a_200_counts_as_that_error(desk, server):
    upstream = Http(200, {"error": {"code": 502, "message": "Provider down"}})
    server.script(upstream, Http(200, {"error": {"code": 402, "message": "No credit"}}))
    assert "quota or credit" in desk.audit().errors[0]
    assert len(server.calls) == 2


def test_gemini_blocked_prompt(gemini_desk, server):
    server.script(Http(200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}))
    assert "prompt blocked, PROHIBITED_CONTENT" in gemini_desk.audit().errors[0]


def averages(count):
    return "".join(f"mean_{n} = close.rolling({n}).mean()\n" for n in range(count))


def test_a_prompt_that_the_server_silently_cut_is_an_error(desk, server):
    server.script(Says(prompt_tokens=2050))
    assert "cut the prompt to 2,050 tokens" in desk.audit(averages(400)).errors[0]


@pytest.mark.parametrize("window", [2048, 3000])
def test_a_prompt_cut_only_a_little_is_an_error(desk, server, window):
    server.script(Says(prompt_tokens=window))
    assert f"cut the prompt to {window:,} tokens" in desk.audit(averages(130)).errors[0]
    assert [call.cap for call in server.calls] == [4096, 1]


def test_a_prompt_that_only_happens_to_be_of_a_round_size_is_audited(desk, server):
    server.script(Says(prompt_tokens=2048), Says("Ok", "length", prompt_tokens=2054))
    assert desk.audit(averages(130)).errors == []
    assert [call.cap for call in server.calls] == [4096, 1]


def test_invalid_python_is_not_sent(desk, server):
    assert "syntax error at line 1" in desk.audit("def broken(:\n").errors[0]
    assert server.calls == []
