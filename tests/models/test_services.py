"""What sets each hosted service apart, through its real SDK."""

import gc
import gzip
import json
import time

import google.auth
import google.oauth2.credentials
import pytest

from pytest_backtest_audit.auditors.model import dispatch, services
from pytest_backtest_audit.findings import UsageError
from pytest_backtest_audit.tables import Table
from tests.models.desk import KEY, claim
from tests.models.server import Http, Says, fails, finds

OFFICIAL = {"base_url": None, "api_key_env": None}
REAL_SERVICES = dict(services.SERVICES)
EMPTY = '{"findings": []}'


@pytest.fixture
def google_account(monkeypatch):
    credentials = google.oauth2.credentials.Credentials("cloud-token")
    monkeypatch.setattr(credentials, "refresh", lambda request: None)
    monkeypatch.setattr(google.auth, "default", lambda **_: (credentials, "desk"))


@pytest.fixture
def aws_account(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "cloud-token")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")


def claude_says(*texts, stop="end_turn", **usage):
    blocks = [{"type": "text", "text": text} for text in texts]
    return Http(200, {"content": blocks, "stop_reason": stop, "usage": usage})


def test_claude_gets_a_schema_a_cached_prefix_and_no_temperature(claude_desk, server):
    counts = {"cache_read_input_tokens": 500, "cache_creation_input_tokens": None}
    server.script(claude_says("Let me look.", EMPTY, input_tokens=200, **counts))
    auditor = claude_desk.auditor(
        max_output_tokens=30_000, extra_body={"output_config": {"effort": "low"}}
    )
    (audit,) = claude_desk.run(auditor, claude_desk.many(1))
    (call,) = server.calls
    assert (audit.errors, call.path, call.headers["x-api-key"]) == ([], "/v1/messages", KEY)
    assert call.headers["anthropic-version"]
    assert call.body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert set(call.body["output_config"]) == {"format", "effort"}
    assert "temperature" not in call.body
    usage = auditor.usage()
    assert (usage["input tokens"], usage["tokens read from the prompt cache"]) == (700, 500)


@pytest.mark.parametrize(
    "response",
    [
        claude_says(EMPTY, stop="schema_enforcement_failed"),
        claude_says(EMPTY, stop="model_context_window_exceeded"),
        claude_says(EMPTY, stop="pause_turn"),
        claude_says(EMPTY, stop=None),
        claude_says(json.dumps({"findings": [claim()]}), EMPTY),
        Http(200, {"type": "error", "error": {"type": "invalid_request_error"}}),
    ],
)
def test_claude_passes_code_only_with_one_whole_answer(claude_desk, server, response):
    server.script(response)
    assert claude_desk.audit().errors


def test_claude_without_structured_output_is_asked_in_words(claude_desk, server):
    server.script(fails(400, "Organization policy disallows structured_outputs"), Says())
    assert claude_desk.audit().errors == []
    assert ["output_config" in call.body for call in server.calls] == [True, False]


def test_the_first_request_fills_the_prompt_cache_alone(claude_desk, server, monkeypatch):
    monkeypatch.setattr(dispatch, "HEAD_START_SECONDS", 30)
    meanwhile = []
    server.script(
        lambda _: time.sleep(0.2) or meanwhile.append(len(server.calls)) or Says(), Says()
    )
    claude_desk.audit_all(claude_desk.many(3))
    assert (meanwhile, len(server.calls)) == ([1], 3)


@pytest.mark.parametrize(
    ("token", "scheme"), [("", "AWS4-HMAC-SHA256 Credential=cloud-token"), ("bear", "Bearer bear")]
)
def test_bedrock(claude_desk, official_server, aws_account, monkeypatch, token, scheme):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", token)
    assert claude_desk.audit(platform="bedrock", region="eu-west-1", **OFFICIAL).errors == []
    (call,) = official_server.calls
    assert call.path == "/model/m/invoke"
    assert call.headers["authorization"].startswith(scheme)


@pytest.mark.parametrize(
    ("provider", "ending"),
    [("anthropic", "anthropic/models/m:rawPredict"), ("gemini", "google/models/m:generateContent")],
)
def test_vertex(desk, official_server, google_account, monkeypatch, provider, ending):
    desk.provider = provider
    monkeypatch.setenv("GOOGLE_API_KEY", "ambient")
    assert desk.audit(platform="vertex", region="us-east5", project="desk", **OFFICIAL).errors == []
    (call,) = official_server.calls
    assert call.path.endswith(f"/projects/desk/locations/us-east5/publishers/{ending}")
    assert call.headers["authorization"] == "Bearer cloud-token"
    assert "ambient" not in repr(call)


CLOUDS = [
    ("anthropic", {"platform": "bedrock", "region": "us-east-1"}),
    ("anthropic", {"platform": "vertex", "region": "global", "project": "desk"}),
    ("gemini", {"platform": "vertex", "project": "desk"}),
]


@pytest.mark.parametrize(("provider", "options"), CLOUDS)
def test_a_clouds_credentials_go_to_no_other_host(
    desk, server, google_account, aws_account, monkeypatch, provider, options
):
    desk.provider = provider
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "cloud-token")
    assert desk.audit(api_key_env=None, **options).errors == []
    assert "cloud-token" not in repr(server.calls)


@pytest.mark.parametrize(("provider", "options"), CLOUDS[1:])
def test_a_failure_to_sign_in_is_named(desk, official_server, provider, options):
    desk.provider = provider
    assert "cannot sign in to Vertex AI" in desk.audit(**options, **OFFICIAL).errors[0]
    assert official_server.calls == []


@pytest.mark.parametrize(
    ("environment", "host"),
    [
        ({}, "generativelanguage"),
        ({"GENAI_USE_VERTEXAI": "True"}, "aiplatform"),
        ({"GENAI_USE_ENTERPRISE": "1", "CLOUD_LOCATION": "asia-east1"}, "asia-east1-aiplatform"),
        ({"GENAI_USE_VERTEXAI": "1", "CLOUD_LOCATION": "eu"}, "aiplatform.eu.rep"),
        ({"GENAI_USE_VERTEXAI": "1", "GENAI_USE_ENTERPRISE": "false"}, "generativelanguage"),
    ],
)
def test_gemini_goes_where_the_environment_says(monkeypatch, environment, host):
    monkeypatch.setattr(services, "SERVICES", REAL_SERVICES)
    for name, value in environment.items():
        monkeypatch.setenv(f"GOOGLE_{name}", value)
    assert services.choose("gemini", Table({}, "")).url == f"https://{host}.googleapis.com"


def test_vertex_takes_a_key_when_there_is_no_project(gemini_desk, official_server, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    with pytest.raises(UsageError, match="GOOGLE_CLOUD_PROJECT"):
        gemini_desk.auditor(**OFFICIAL)
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    assert gemini_desk.audit(**OFFICIAL).errors == []
    assert official_server.calls[0].path == "/v1/publishers/google/models/m:generateContent"


@pytest.mark.parametrize(("region", "message"), [(None, "AWS_REGION"), ("a.b/", "must look like")])
def test_a_cloud_needs_a_plain_region(claude_desk, region, message):
    with pytest.raises(UsageError, match=message):
        claude_desk.auditor(platform="bedrock", region=region)


def test_gemini_resumes_an_unfinished_reply(gemini_desk, server):
    begun = {"content": {"parts": [{"text": EMPTY[:5]}]}, "finishReason": "CONTINUATION"}
    first = {
        "candidates": [begun | {"continuationToken": "bW9yZQ=="}],
        "usageMetadata": {"promptTokenCount": 300},
    }
    server.script(Http(200, first), Says(EMPTY[5:], prompt_tokens=300))
    audit = gemini_desk.audit()
    assert (audit.errors, audit.transcript[0]["prompt_tokens"]) == ([], 600)
    assert "bW9yZQ==" in json.dumps(server.calls[1].body)


@pytest.mark.parametrize(("model", "marked"), [("gpt-5.5", False), ("gpt-6-luna", True)])
def test_openai_caches_only_the_instructions_where_writes_cost(
    desk, official_server, model, marked
):
    details = {"prompt_tokens_details": {"cached_tokens": 3, "cache_write_tokens": 4}}
    choice = {"message": {"content": EMPTY}, "finish_reason": "stop"}
    official_server.script(Http(200, {"choices": [choice], "usage": details}))
    auditor = desk.auditor(model=model, base_url=None)
    list(desk.run(auditor, desk.many(1)))
    (call,) = official_server.calls
    assert ("prompt_cache_options" in call.body) == marked
    assert ("prompt_cache_breakpoint" in call.system[0]) == marked
    assert list(auditor.usage().values())[-2:] == [3, 4]


def test_a_reply_in_parts_is_joined_without_its_thinking(desk, server):
    text = json.dumps({"findings": [claim()]})
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": EMPTY}]}]
    parts += [{"type": "text", "text": piece} for piece in (text[:9], text[9:])]
    server.script(
        Http(200, {"choices": [{"message": {"content": parts}, "finish_reason": "stop"}]})
    )
    assert len(desk.audit().findings) == 1


@pytest.mark.parametrize(
    "refusal",
    [
        "max_tokens is too large: 4000. This model supports at most 1,000 completion tokens.",
        "max_tokens: 4000 > 1000, which is the maximum allowed for claude-3-2024-1106",
        "maxOutputTokens of 4000, but the range is from 1 (inclusive) to 1001 (exclusive).",
    ],
)
def test_a_cap_above_the_models_limit_is_lowered_once(any_desk, server, refusal):
    server.script(lambda call: fails(400, refusal) if call.cap > 1000 else Says())
    audits = any_desk.audit_all(any_desk.many(2), concurrency=1, max_output_tokens=4000)
    assert not any(audit.errors for audit in audits)
    assert [call.cap for call in server.calls] == [4000, 1000, 1000]


def test_a_limit_that_is_not_stated_or_is_too_low_is_explained(desk, server):
    server.script(fails(400, "max_tokens is too large"))
    assert "set `max-output-tokens`" in desk.audit().errors[0]
    server.script(fails(400, "max_tokens must be at most 600"), Says("", "length"))
    assert "the model's limit, 600 tokens" in desk.audit().errors[0]


def test_code_that_moderation_flags_spoils_only_its_module(desk, server):
    server.script(fails(403, "Not allowed", metadata={"flagged_input": "x"}), finds())
    audits = desk.audit_all(desk.many(2), concurrency=1)
    assert [bool(audit.errors) for audit in audits] == [True, False]


@pytest.mark.parametrize("compressed", [False, True])
def test_a_huge_reply_is_refused(any_desk, server, compressed):
    body = b" " * 9_000_000
    server.script(
        Http(200, gzip.compress(body, 1), {"Content-Encoding": "gzip"})
        if compressed
        else Http(200, body)
    )
    assert ("over 8 MB" in any_desk.audit().errors[0], len(server.calls)) == (True, 1)


def test_a_compressed_reply_is_read(claude_desk, server):
    body = json.dumps(claude_says(EMPTY).body).encode()
    server.script(Http(200, gzip.compress(body), {"Content-Encoding": "gzip"}))
    assert claude_desk.audit().errors == []


def test_the_garbage_collector_is_left_alone(any_desk):
    before = gc.get_freeze_count()
    any_desk.audit()
    assert gc.get_freeze_count() <= before
