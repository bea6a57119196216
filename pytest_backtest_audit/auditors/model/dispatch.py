"""Sending requests side by side, each retried with back-off under one deadline.

The SDKs' timeouts apply to each read, which a trickle of keep-alive bytes outlasts. Only a
cancelled task really ends, so requests run on an event loop, in a thread of its own.
"""

from __future__ import annotations

import asyncio
import random
from collections.abc import Awaitable, Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import cached_property
from itertools import islice
from ssl import SSLContext
from typing import Protocol

import httpx2
from anyio.from_thread import start_blocking_portal

from pytest_backtest_audit.auditors.model.backend import Answer, Reply, Request
from pytest_backtest_audit.auditors.model.endpoint import Endpoint
from pytest_backtest_audit.auditors.model.failures import CapError, FatalError, TransientError
from pytest_backtest_audit.auditors.model.http import http_client
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens, fewest_tokens
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.secrets import mask_keys

FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30
# A cached prefix can be read once the first response has begun.
HEAD_START_SECONDS = 5.0
# After a fatal error, replies that are already paid for get this long to arrive.
_GRACE_SECONDS = 1
_MOST_FAILURES_IN_A_ROW = 8
# Servers cut prompts to a window of at least this, so a lower count is a placeholder.
_SMALLEST_WINDOW = 1024
_PADDING = "\nReply with one word."

Send = Callable[[Request], Awaitable[Reply]]


class Adapter(Protocol):
    pays_to_cache: bool

    def connect(self, http: httpx2.AsyncClient) -> Send:
        """A function that makes one attempt, and raises the errors of `failures`."""


class Dispatcher:
    def __init__(self, adapter: Adapter, endpoint: Endpoint) -> None:
        self._adapter = adapter
        self._endpoint = endpoint
        self._failures_in_a_row = 0
        self._output_limit: int | None = None

    def complete(self, requests: Iterable[Request]) -> Generator[Answer, None, None]:
        queue = iter(requests)
        running: dict[Future[Reply | NotAuditedError], Request] = {}
        fatal: FatalError | None = None
        leaders: dict[str, asyncio.Event] = {}
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(http_client(self._endpoint, self._tls)) as http,
        ):
            send = self._adapter.connect(http)
            try:
                while not fatal:
                    for request in islice(queue, self._endpoint.concurrency - len(running)):
                        task = portal.start_task_soon(self._in_turn, send, request, leaders)
                        running[task] = request
                    if not running:
                        return
                    done, _ = wait(running, return_when=FIRST_COMPLETED)
                    for future in done:
                        answer = future.result()
                        fatal = answer if isinstance(answer, FatalError) else fatal
                        yield running.pop(future), answer
                for future in wait(running, timeout=_GRACE_SECONDS).done:
                    yield running.pop(future), future.result()
                raise NotAuditedError(*fatal.args)
            finally:
                for future in running:
                    future.cancel()

    @cached_property
    def _tls(self) -> SSLContext:
        return httpx2.create_ssl_context()

    async def _in_turn(
        self, send: Send, request: Request, leaders: dict[str, asyncio.Event]
    ) -> Reply | NotAuditedError:
        """Requests that start together would each pay to cache the instructions they share."""
        if not self._adapter.pays_to_cache:
            return await self._answer(send, request)
        if request.system in leaders:
            await leaders[request.system].wait()
            return await self._answer(send, request)
        cached = leaders[request.system] = asyncio.Event()
        asyncio.get_running_loop().call_later(HEAD_START_SECONDS, cached.set)
        try:
            return await self._answer(send, request)
        finally:
            cached.set()

    async def _answer(self, send: Send, request: Request) -> Reply | NotAuditedError:
        try:
            reply = await self._within_the_limit(send, request)
            cut = await self._was_cut(send, request, reply.prompt_tokens)
        except TransientError as error:
            self._failures_in_a_row += 1
            if self._failures_in_a_row < _MOST_FAILURES_IN_A_ROW:
                return error
            return FatalError(f"stopped after {_MOST_FAILURES_IN_A_ROW} failures in a row: {error}")
        except NotAuditedError as error:
            return error
        self._failures_in_a_row = 0
        if cut:
            return NotAuditedError(
                f"the server cut the prompt to {reply.prompt_tokens:,} tokens; "
                "enlarge its context window, or set `context-tokens` to what it can hold"
            )
        return replace(reply, text=mask_keys(reply.text, [self._endpoint.key]))

    async def _within_the_limit(self, send: Send, request: Request) -> Reply:
        """A cap above the model's limit is refused, and the refusal may state the limit."""
        while True:
            cap = min(request.max_tokens, self._output_limit or request.max_tokens)
            try:
                reply = await self._retrying(send, replace(request, max_tokens=cap))
            except CapError as error:
                if not (lower := [limit for limit in error.stated if limit < cap]):
                    raise
                self._output_limit = max(lower)
                continue
            if reply.finish == "length" and cap == self._output_limit:
                raise NotAuditedError(f"the reply was cut off at the model's limit, {cap:,} tokens")
            return reply

    async def _was_cut(self, send: Send, request: Request, counted: int) -> bool:
        """Ollama drops what its window cannot hold, and only its count of tokens shows that."""
        prompt = request.system + request.user
        if not _SMALLEST_WINDOW <= counted < estimate_tokens(prompt):
            return False
        if counted < fewest_tokens(prompt):
            return True
        if self._endpoint.official or (counted % 1024 and counted % 1000):
            return False
        # A round count is chance, or a full window, in which a longer prompt counts no more.
        longer = replace(request, user=request.user + _PADDING, max_tokens=1)
        return (await self._retrying(send, longer)).prompt_tokens == counted

    async def _retrying(self, send: Send, request: Request) -> Reply:
        seconds, loop = self._endpoint.timeout, asyncio.get_running_loop()
        deadline = loop.time() + seconds
        attempt = 0
        while True:
            attempt += 1
            try:
                async with asyncio.timeout_at(deadline):
                    return await send(request)
            except TimeoutError:
                raise TransientError(f"timed out: no reply within {seconds:g} s") from None
            except TransientError as error:
                backoff = min(FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1), _LONGEST_BACKOFF_SECONDS)
                delay = max(error.delay, backoff * random.uniform(1, 1.25))
                if attempt > self._endpoint.retries:
                    raise TransientError(f"{error}; gave up at attempt {attempt}") from None
                if loop.time() + delay >= deadline:
                    raise TransientError(f"{error}; no time to retry in {seconds:g} s") from None
                await asyncio.sleep(delay)
