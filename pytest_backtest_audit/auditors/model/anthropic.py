"""The adapter for Claude, on Anthropic's own API, Amazon Bedrock or Vertex AI."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import anthropic
import httpx2

from pytest_backtest_audit.auditors.model.backend import Reply, Request
from pytest_backtest_audit.auditors.model.dispatch import Send
from pytest_backtest_audit.auditors.model.endpoint import Endpoint
from pytest_backtest_audit.auditors.model.failures import (
    RejectedError,
    no_credentials,
    server_error,
    unreachable,
    unreadable,
)
from pytest_backtest_audit.auditors.model.http import count, send_only_the_key
from pytest_backtest_audit.auditors.model.settings import ModelSettings
from pytest_backtest_audit.findings import NotAuditedError

Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex

# Older models lack structured output, and on Vertex AI an organisation must allow it.
_NO_SCHEMA = re.compile(r"output_config|output format|structured.output", re.IGNORECASE)
_FINISHES = {"end_turn": "stop", "max_tokens": "length"}


class Adapter:
    pays_to_cache = True

    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        self._settings = settings
        self._endpoint = endpoint
        self._takes_schema = True

    def connect(self, http: httpx2.AsyncClient) -> Send:
        endpoint, service = self._endpoint, self._endpoint.service
        # Given no key, the SDK would look in the environment and on disk.
        key = None if endpoint.signs_in else endpoint.key or "none"
        common: dict[str, Any] = {
            "base_url": endpoint.url,
            "http_client": http,
            "timeout": http.timeout,
            "max_retries": 0,
            "open_telemetry": False,  # a trace can hold the code
        }
        client: Client
        if service.platform == "bedrock":
            client = anthropic.AsyncAnthropicBedrock(
                api_key=key, aws_region=service.region, **common
            )
            client.api_key = key  # or the SDK would take an empty variable for a token
        elif service.platform == "vertex":
            client = anthropic.AsyncAnthropicVertex(
                access_token=key, region=service.region, project_id=service.project, **common
            )
        else:
            client = anthropic.AsyncAnthropic(api_key=key, **common)
        if not endpoint.official:
            header = ("X-Api-Key",) if service.platform == "api" else ("Authorization", "Bearer ")
            send_only_the_key(http, endpoint, *header)
        return partial(self._send, client)

    async def _send(self, client: Client, request: Request) -> Reply:
        with_schema = self._takes_schema
        try:
            return await self._post(client, self._body(request))
        except RejectedError as error:
            if not (with_schema and _NO_SCHEMA.search(error.detail)):
                raise
        self._takes_schema = False
        return await self._post(client, self._body(request))

    def _body(self, request: Request) -> dict[str, Any]:
        shared = {"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}
        body = {
            "model": self._settings.model,
            "max_tokens": request.max_tokens,
            "system": [shared],
            "messages": [{"role": "user", "content": request.user}],
            **self._endpoint.extra_body,
        }
        if self._takes_schema:
            schema = {"type": "json_schema", "schema": request.schema}
            body["output_config"] = {"format": schema, **body.get("output_config", {})}
        return body

    async def _post(self, client: Client, body: dict[str, Any]) -> Reply:
        try:
            # The typed `create` validates nothing in a 200, so the response is read here.
            response = await client.post("/v1/messages", cast_to=httpx2.Response, body=body)
        except anthropic.APIStatusError as error:
            headers = error.response.headers
            raise server_error(self._endpoint, error.status_code, error.body, headers) from None
        except anthropic.APIConnectionError as error:
            raise unreachable(error.__cause__ or error, self._endpoint) from None
        except NotAuditedError:
            raise
        except Exception as error:
            # Each cloud's library has errors of its own, and none may be installed.
            if self._endpoint.signs_in:
                raise no_credentials(error, self._endpoint) from None
            raise
        try:
            message = response.json()
        except ValueError:
            raise unreadable(response.text, self._endpoint) from None
        return self._reply(message)

    def _reply(self, message: Any) -> Reply:
        match message:
            case {"error": dict(error)}:
                status = 529 if error.get("type") in ("overloaded_error", "api_error") else 400
                raise server_error(self._endpoint, status, error, {})
            case {"content": list(blocks), "stop_reason": reason}:
                usage = message.get("usage")
                read = count(usage, "cache_read_input_tokens")
                written = count(usage, "cache_creation_input_tokens")
                return Reply(
                    text=_text(blocks),
                    finish=_FINISHES.get(str(reason), str(reason or "no reason given")),
                    prompt_tokens=count(usage, "input_tokens") + read + written,
                    completion_tokens=count(usage, "output_tokens"),
                    model=str(message.get("model") or ""),
                    cached_tokens=read,
                    cache_write_tokens=written,
                )
        raise unreadable(message, self._endpoint)


def _text(blocks: list[Any]) -> str:
    """The answer is the last block of text. An earlier one is kept if it may be an answer too."""
    texts = [str(b.get("text")) for b in blocks if isinstance(b, dict) and b.get("type") == "text"]
    return "\n".join([*(text for text in texts[:-1] if "{" in text), *texts[-1:]])
