"""The adapter for OpenAI's chat completions, and the many servers that imitate them."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import httpx2
import openai

from pytest_backtest_audit.auditors.model.backend import Reply, Request
from pytest_backtest_audit.auditors.model.dispatch import Send
from pytest_backtest_audit.auditors.model.endpoint import Endpoint
from pytest_backtest_audit.auditors.model.failures import (
    RejectedError,
    TransientError,
    server_error,
    unreachable,
    unreadable,
)
from pytest_backtest_audit.auditors.model.settings import ModelSettings

_FORMAT_WORDS = r"response_format|json_schema|json_object|structured output|json mode"
# How a server complains of each optional feature. Without one, the next best thing is sent.
_COMPLAINTS = {
    "temperature": r"temperature",
    "max_tokens": r"max_completion_tokens",
    "json_schema": _FORMAT_WORDS,
    "json_object": _FORMAT_WORDS,
}
_PLAIN_HEADERS = re.compile(r"host|accept.*|connection|content-.*|user-agent")


class Adapter:
    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        self._settings = settings
        self._endpoint = endpoint
        # Some imitators ignore `max_completion_tokens`, and OpenAI's newer models take no other.
        self._unsupported = {"max_tokens"} if endpoint.official else set()

    def connect(self, http: httpx2.AsyncClient) -> Send:
        if not self._endpoint.official:
            http.event_hooks["request"].append(self._drop_ambient_headers)
        client = openai.AsyncOpenAI(
            # Given no key, the SDK would take OPENAI_API_KEY.
            api_key=self._endpoint.key or "none",
            base_url=self._endpoint.url,
            http_client=http,
            timeout=http.timeout,
            max_retries=0,
        )
        return partial(self._send, client)

    async def _drop_ambient_headers(self, request: httpx2.Request) -> None:
        """The SDK adds the organisation, project and custom headers of the user's account."""
        for name in list(request.headers):
            if not _PLAIN_HEADERS.fullmatch(name):
                del request.headers[name]
        if self._endpoint.key:
            request.headers["Authorization"] = f"Bearer {self._endpoint.key}"

    async def _send(self, client: openai.AsyncOpenAI, request: Request) -> Reply:
        while True:
            body = self._body(request)
            try:
                return await self._post(client, body)
            except RejectedError as error:
                sent = {*body, body.get("response_format", {}).get("type")}
                self._unsupported.update(
                    feature
                    for feature, complaint in _COMPLAINTS.items()
                    if feature in sent and re.search(complaint, error.detail, re.IGNORECASE)
                )
                if self._body(request) == body:
                    raise

    def _body(self, request: Request) -> dict[str, Any]:
        cap = "max_completion_tokens" if "max_tokens" in self._unsupported else "max_tokens"
        body: dict[str, Any] = {
            "model": self._settings.model,
            "messages": [
                {"role": "system", "content": request.system},
                {"role": "user", "content": request.user},
            ],
            cap: request.max_tokens,
        }
        if "temperature" not in self._unsupported:
            body["temperature"] = self._settings.temperature
        if "json_schema" not in self._unsupported:
            schema = {"name": "backtest_audit", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif "json_object" not in self._unsupported:
            body["response_format"] = {"type": "json_object"}
        if self._endpoint.official:
            body["store"] = False
        return {**body, **self._endpoint.extra_body}

    async def _post(self, client: openai.AsyncOpenAI, body: dict[str, Any]) -> Reply:
        try:
            # The typed `create` validates nothing in a 200, so the response is read here.
            response = await client.post("/chat/completions", cast_to=httpx2.Response, body=body)
        except openai.APIStatusError as error:
            headers = error.response.headers
            raise server_error(self._endpoint, error.status_code, error.body, headers) from None
        except openai.APIConnectionError as error:
            raise unreachable(error.__cause__ or error, self._endpoint) from None
        try:
            completion = response.json()
        except ValueError:
            raise unreadable(response.text, self._endpoint) from None
        return self._reply(completion)

    def _reply(self, completion: Any) -> Reply:
        match completion:
            # OpenRouter reports an upstream failure inside a 200.
            case {"error": dict(error)} | {"choices": [{"error": dict(error)}]}:
                status = error["code"] if isinstance(error.get("code"), int) else 400
                raise server_error(self._endpoint, status, error, {})
            case {"choices": [{"finish_reason": "insufficient_system_resource"}]}:
                raise TransientError("the server ran out of resources")
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                refusal = message.get("refusal")
                # Ollama gives none when it ends a reply that keeps repeating one token.
                reason = choice.get("finish_reason") or "no reason given"
                return Reply(
                    text=str(refusal or message.get("content") or ""),
                    finish="refusal" if refusal else str(reason),
                    prompt_tokens=_count(completion.get("usage"), "prompt_tokens"),
                    completion_tokens=_count(completion.get("usage"), "completion_tokens"),
                    model=str(completion.get("model") or ""),
                )
        raise unreadable(completion, self._endpoint)


def _count(usage: object, key: str) -> int:
    count = usage.get(key) if isinstance(usage, dict) else None
    return max(count, 0) if isinstance(count, int) else 0
