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
from pytest_backtest_audit.auditors.model.http import count, send_only_the_key
from pytest_backtest_audit.auditors.model.settings import ModelSettings

_FORMAT_WORDS = r"response_format|json_schema|json_object|structured output|json mode"
# How a server complains of each optional feature. Without one, the next best thing is sent.
_COMPLAINTS = {
    "temperature": r"temperature",
    "max_tokens": r"max_completion_tokens",
    "json_schema": _FORMAT_WORDS,
    "json_object": _FORMAT_WORDS,
    "prompt_cache_options": r"prompt_cache",
}
# From this version a write to the prompt cache is charged, and by default is of the whole prompt.
_FIRST_WITH_BREAKPOINTS = (5, 6)


class Adapter:
    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        self._settings = settings
        self._endpoint = endpoint
        # Some imitators ignore `max_completion_tokens`, and OpenAI's newer models take no other.
        self._unsupported = {"max_tokens"} if endpoint.official else set()
        version = re.match(r"(?:ft:)?gpt-(\d+)(?:\.(\d+))?", settings.model)
        number = (int(version[1]), int(version[2] or 0)) if version else (0, 0)
        self.pays_to_cache = endpoint.official and number >= _FIRST_WITH_BREAKPOINTS

    def connect(self, http: httpx2.AsyncClient) -> Send:
        if not self._endpoint.official:
            send_only_the_key(http, self._endpoint, "Authorization", "Bearer ")
        client = openai.AsyncOpenAI(
            # Given no key, the SDK would take OPENAI_API_KEY.
            api_key=self._endpoint.key or "none",
            base_url=self._endpoint.url,
            http_client=http,
            timeout=http.timeout,
            max_retries=0,
        )
        return partial(self._send, client)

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
        if self.pays_to_cache and "prompt_cache_options" not in self._unsupported:
            explicit = {"mode": "explicit"}
            shared = {"type": "text", "text": request.system, "prompt_cache_breakpoint": explicit}
            body["messages"][0]["content"] = [shared]
            body["prompt_cache_options"] = explicit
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
                usage = completion.get("usage")
                return Reply(
                    text=_text(refusal or message.get("content") or ""),
                    finish="refusal" if refusal else str(reason),
                    prompt_tokens=count(usage, "prompt_tokens"),
                    completion_tokens=count(usage, "completion_tokens"),
                    model=str(completion.get("model") or ""),
                    cached_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
                    cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens"),
                )
        raise unreadable(completion, self._endpoint)


def _text(content: object) -> str:
    """Some servers send a list of parts, with the model's thinking among them."""
    match content:
        case list():
            return "".join(map(_text, content))
        case {"type": "text", "text": text} | {"type": "refusal", "refusal": text}:
            return str(text)
        case dict():
            return ""
    return str(content)
