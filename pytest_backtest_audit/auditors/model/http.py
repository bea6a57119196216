"""The HTTP client that every SDK is given: where it may go, and what it may send and read."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator
from ssl import SSLContext
from urllib.parse import urlsplit

import httpx2

from pytest_backtest_audit.auditors.model.backend import MOST_REPLY_BYTES, TOO_LARGE
from pytest_backtest_audit.auditors.model.endpoint import Endpoint
from pytest_backtest_audit.findings import NotAuditedError

_CONNECT_SECONDS = 10
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_PLAIN_HEADERS = re.compile(r"host|accept.*|connection|content-.*|user-agent|anthropic-version")


def http_client(endpoint: Endpoint, tls: SSLContext) -> httpx2.AsyncClient:
    # A redirect would take the code, and Gemini's key, to a host that nobody configured.
    return httpx2.AsyncClient(
        follow_redirects=False,
        # Code meant for a server on this machine should not detour through a proxy.
        trust_env=urlsplit(endpoint.url).hostname not in _THIS_MACHINE,
        verify=tls,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        event_hooks={"response": [_bound]},
    )


def send_only_the_key(
    http: httpx2.AsyncClient, endpoint: Endpoint, header: str, scheme: str = ""
) -> None:
    """The SDKs add the organisation, project and custom headers of the user's account."""

    async def strip(request: httpx2.Request) -> None:
        for name in list(request.headers):
            if not _PLAIN_HEADERS.fullmatch(name):
                del request.headers[name]
        if endpoint.key:
            request.headers[header] = scheme + endpoint.key

    http.event_hooks["request"].append(strip)


def count(usage: object, *keys: str) -> int:
    """A count of tokens from a body that nothing has validated."""
    for key in keys:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return max(usage, 0) if isinstance(usage, int) else 0


async def _bound(response: httpx2.Response) -> None:
    # The limit is on the body as it is once decompressed.
    inner = httpx2.Response(200, headers=response.headers, stream=response.stream)
    response.headers.pop("content-encoding", None)
    response.stream = _Bounded(inner)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._response.aiter_bytes():
            size += len(chunk)
            if size > MOST_REPLY_BYTES:
                raise NotAuditedError(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()
