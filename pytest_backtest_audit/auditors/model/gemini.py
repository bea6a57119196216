"""The adapter for Gemini, on Google's own API or on Vertex AI."""

from __future__ import annotations

import re
from functools import partial

import httpx2
from google import genai
from google.auth.exceptions import GoogleAuthError
from google.genai import errors, types

from pytest_backtest_audit.auditors.model.backend import Reply, Request
from pytest_backtest_audit.auditors.model.dispatch import Send
from pytest_backtest_audit.auditors.model.endpoint import Endpoint
from pytest_backtest_audit.auditors.model.failures import (
    no_credentials,
    server_error,
    unreachable,
    unreadable,
)
from pytest_backtest_audit.auditors.model.settings import ModelSettings

_FIRST_WITHOUT_TEMPERATURE = (3, 6)
_FINISHES = {"STOP": "stop", "MAX_TOKENS": "length"}


class Adapter:
    pays_to_cache = False

    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        self._settings = settings
        self._endpoint = endpoint

    def connect(self, http: httpx2.AsyncClient) -> Send:
        endpoint, service = self._endpoint, self._endpoint.service
        vertex = service.platform == "vertex"
        # Aliases and previews are not served by the stable API.
        unstable = re.search(r"-(latest|preview|exp)\b", self._settings.model)
        client = genai.Client(
            # Given no key, the SDK would take GOOGLE_API_KEY, or the cloud's credentials.
            api_key=None if endpoint.signs_in else endpoint.key or "none",
            vertexai=vertex,
            project=service.project or None,
            location=service.region if service.project else None,
            http_options=types.HttpOptions(
                base_url=endpoint.url,
                api_version=("v1beta1" if vertex else "v1beta") if unstable else "v1",
                httpx_async_client=http,
                extra_body=dict(endpoint.extra_body),
            ),
        )
        return partial(self._send, client)

    async def _send(self, client: genai.Client, request: Request) -> Reply:
        model = self._settings.model
        config = types.GenerateContentConfig(
            system_instruction=request.system,
            max_output_tokens=request.max_tokens,
            temperature=self._settings.temperature if _takes_temperature(model) else None,
            response_mime_type="application/json",
            response_json_schema=request.schema,
            automatic_continuation=True,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        try:
            response = await client.aio.models.generate_content(
                model=model, contents=request.user, config=config
            )
        except errors.APIError as error:
            headers = getattr(error.response, "headers", {})
            raise server_error(self._endpoint, error.code, error.details, headers) from None
        except GoogleAuthError as error:
            raise no_credentials(error, self._endpoint) from None
        except httpx2.RequestError as error:
            raise unreachable(error, self._endpoint) from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            # The SDK lets out whatever a body that is not Gemini's JSON makes it raise.
            raise unreadable(getattr(error, "doc", error), self._endpoint) from None
        usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        return Reply(
            text=response.text or "",
            finish=_finish(response),
            prompt_tokens=usage.prompt_token_count or 0,
            completion_tokens=(usage.candidates_token_count or 0)
            + (usage.thoughts_token_count or 0),
            model=response.model_version or "",
            cached_tokens=usage.cached_content_token_count or 0,
        )


def _takes_temperature(model: str) -> bool:
    version = re.search(r"gemini-(\d+)(?:\.(\d+))?", model)
    if version is None:
        return "gemini-" not in model
    return (int(version[1]), int(version[2] or 0)) < _FIRST_WITHOUT_TEMPERATURE


def _finish(response: types.GenerateContentResponse) -> str:
    if response.prompt_feedback and response.prompt_feedback.block_reason:
        return f"prompt blocked, {response.prompt_feedback.block_reason.value}"
    reason = response.candidates[0].finish_reason if response.candidates else None
    return _FINISHES.get(reason.value, reason.value) if reason else "no answer"
