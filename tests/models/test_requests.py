"""What is sent: the prompts, the schema, and each server's dialect."""

import json
import re
import sys

import jsonschema
import pytest

from pytest_backtest_audit.auditors.model import prompts
from pytest_backtest_audit.findings import AuditorUnavailableError, Flaw, UsageError
from tests.models.desk import LEAKY, claim, notebook
from tests.models.server import Says, fails


def test_a_single_request_is_the_auditors_at_temperature_zero(desk, server):
    desk.audit()
    (call,) = server.calls
    assert call.path == "/chat/completions"
    assert call.system == prompts.system_prompt("clean-aware", "auditor")
    assert call.body["temperature"] == 0
    assert call.body["response_format"]["json_schema"]["strict"] is True


def test_the_model_sees_the_numbered_module_and_what_it_imports(any_desk, server):
    any_desk.write("lib/signals.py", "from lib import costs\n")
    any_desk.write("lib/costs.py", "\nFEE = 0.001\n")
    any_desk.write("lib/unrelated.py", "PRIVATE = 1\n")
    any_desk.audit("import lib.signals\n" + LEAKY)
    user = server.calls[0].user
    assert "FILE strategy.py\n1| import lib.signals\n2| import pandas as pd\n" in user
    assert "FILE lib/costs.py\n1| \n2| FEE = 0.001\n" in user
    assert "PRIVATE" not in user
    assert str(any_desk.root) not in user


def test_a_notebook_is_numbered_within_its_cells(desk, server):
    desk.audit(notebook("# Title", "%time a = 1", "b = 2\nc = 3"), "study.ipynb")
    listing = "FILE study.ipynb CELL 2\n1| %time a = 1\nFILE study.ipynb CELL 3\n1| b = 2\n2| c = 3"
    assert listing in server.calls[0].user


def test_a_description_is_audited_as_prose(desk, server):
    desk.write("helper.py", "PRIVATE = 1\n")
    assert desk.audit("We buy the winners (it's simple).\nimport helper", "plan.md").errors == []
    assert "described in plan.md" in server.calls[0].user
    assert "PRIVATE" not in server.calls[0].user


@pytest.mark.parametrize("persona", prompts.PERSONAS)
def test_open_shows_no_class_and_no_convention_even_in_its_schema(any_desk, server, persona):
    any_desk.audit("x = 1\n", prompt="open", persona=persona)
    sent = json.dumps(server.calls[0].body).lower()
    hints = r"look.?ahead|surviv|snoop|leak|overlap|fills|regime|hack|parametric|shift|sound|enum"
    assert not re.search(hints, sent)


def test_closed_adds_the_classes_and_clean_aware_the_conventions():
    closed, aware = (prompts.system_prompt(mode, "auditor") for mode in ("closed", "clean-aware"))
    assert all(flaw in closed and flaw in aware for flaw in Flaw)
    assert "signal.shift(1) * returns" in aware
    assert "accepted" not in closed


def test_personas_differ_only_in_their_role():
    texts = {prompts.system_prompt("closed", persona) for persona in prompts.PERSONAS}
    assert len(texts) == 4
    assert len({text.split(". ", 1)[1] for text in texts}) == 1


@pytest.mark.parametrize(("mode", "accepted"), [("open", True), ("closed", False)])
def test_the_schema_fits_the_reply_format(mode, accepted):
    validator = jsonschema.Draft202012Validator(prompts.reply_schema(mode))
    assert validator.is_valid({"findings": [claim(), claim(cell=2)]})
    assert validator.is_valid({"findings": [claim(flaw="peeking")]}) == accepted


def test_a_server_without_schemas_gets_json_mode_and_then_plain_text(desk, server):
    unsupported = fails(400, "This response_format type is unavailable now")
    server.script(unsupported, unsupported, Says())
    audits = desk.audit_all(desk.many(2), concurrency=1)
    formats = [call.body.get("response_format", {}).get("type") for call in server.calls]
    assert formats == ["json_schema", "json_object", None, None]
    assert not any(audit.errors for audit in audits)


def test_a_reasoning_model_gets_no_temperature_and_the_newer_cap(desk, server):
    def respond(call):
        if "max_tokens" in call.body:
            return fails(400, "Unsupported parameter. Use 'max_completion_tokens' instead.")
        return (
            fails(400, "Unsupported", param="temperature") if "temperature" in call.body else Says()
        )

    server.script(respond)
    assert not any(audit.errors for audit in desk.audit_all(desk.many(6)))


def test_a_complaint_that_nothing_cures_ends(desk, server):
    server.script(fails(400, "Bad temperature"))
    assert "Bad temperature" in desk.audit(extra_body={"temperature": 9}).errors[0]
    assert len(server.calls) == 1


def test_openai_itself_is_told_not_to_store_the_code(desk, official_server):
    desk.audit(base_url=None)
    body = official_server.calls[0].body
    assert (body["store"], body["max_completion_tokens"]) == (False, 4096)
    assert "max_tokens" not in body


def test_extra_body_reaches_the_server(any_desk, server):
    any_desk.audit(extra_body={"generationConfig": {"seed": 7}})
    assert server.calls[0].body["generationConfig"]["seed"] == 7
    assert server.calls[0].cap == 4096


@pytest.mark.parametrize(
    ("model", "version", "temperature"),
    [
        ("gemini-2.5-flash-lite", "v1", 0),
        ("gemini-3.8-flash", "v1", None),
        ("gemini-4-hydrogen", "v1", None),
        ("gemini-flash-latest", "v1beta", None),
    ],
)
def test_gemini_dialects(gemini_desk, server, model, version, temperature):
    gemini_desk.audit(model=model)
    (call,) = server.calls
    assert call.path == f"/{version}/models/{model}:generateContent"
    assert call.body["generationConfig"].get("temperature") == temperature
    assert call.body["generationConfig"]["responseJsonSchema"] == prompts.reply_schema("closed")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None}, "name the model"),
        ({"prompt": "clean_aware"}, "did you mean `clean-aware`"),
        ({"persona": "sceptical-reviewer"}, "did you mean `skeptical-reviewer`"),
        ({"concurency": 4}, "did you mean `concurrency`"),
        ({"concurrency": 0}, "`concurrency` must be from 1 to 256"),
        ({"timeout": float("nan")}, "`timeout` must be from"),
        ({"context_tokens": 100}, "`context-tokens` must be at least 2048"),
        ({"context_tokens": 3000, "max_output_tokens": 2000}, "must be from 1 to 1000"),
        ({"base_url": "localhost:8000"}, "must look like http"),
        ({"base_url": "http://localhost:port"}, "must look like http"),
    ],
)
def test_wrong_settings_say_what_is_right(desk, options, message):
    with pytest.raises(UsageError, match=message):
        desk.auditor(**options)


@pytest.mark.parametrize("value", [None, "", " \n"])
def test_a_missing_or_empty_key_makes_the_auditor_unavailable(any_desk, monkeypatch, value):
    if value is not None:
        monkeypatch.setenv("FORK_KEY", value)
    with pytest.raises(AuditorUnavailableError, match="FORK_KEY is not set, or is empty"):
        any_desk.auditor(api_key_env="FORK_KEY")


def test_a_missing_sdk_answers_with_its_install_command(any_desk, monkeypatch):
    for sdk in ("openai", "google.genai", "anthropic"):
        monkeypatch.setitem(sys.modules, sdk, None)
    with pytest.raises(AuditorUnavailableError, match=rf"`{any_desk.provider}`.*pip install"):
        any_desk.auditor()
