"""What a model auditor needs from whatever runs the model."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from pytest_backtest_audit.findings import NotAuditedError

MOST_REPLY_BYTES = 8_000_000
TOO_LARGE = f"the reply is over {MOST_REPLY_BYTES // 1_000_000} MB, and was not read"


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """One question. `code` is the audited text in `user`, without its numbers and fence.

    Requests with the same `gist`, if there is one, may share a stored reply.
    """

    system: str
    user: str
    schema: Mapping[str, Any]
    max_tokens: int
    code: str
    gist: str = ""
    accusations: int = 0  # on each of which the reply must give a verdict


@dataclass(frozen=True, slots=True)
class Reply:
    """`finish` is "stop", "length" (cut at the cap), or any other reason that the model gave."""

    text: str
    finish: str = "stop"
    prompt_tokens: int = 0
    completion_tokens: int = 0
    model: str = ""
    # Those of `prompt_tokens` that the provider read from its prompt cache, or wrote to it.
    cached_tokens: int = 0
    cache_write_tokens: int = 0


Answer = tuple[Request, Reply | NotAuditedError]


class Backend(Protocol):
    @property
    def destination(self) -> str:
        """Where the code goes, for a dry run."""

    @property
    def identity(self) -> Mapping[str, str | float | None]:
        """Whatever shapes replies besides the common settings and the destination."""

    @property
    def charges(self) -> bool:
        """Whether each request costs enough that unrelated scripts should share one."""

    def complete(self, requests: Iterable[Request]) -> Generator[Answer, None, None]:
        """Answer in any order, taking requests only as there is room for them.

        A yielded NotAuditedError fails one request; a raised one stops the auditor.
        """


@runtime_checkable
class Mailbox(Protocol):
    """A backend whose replies come between runs. It keeps them itself, in place of the cache."""

    def collect(self, request: Request) -> Reply | NotAuditedError | None: ...

    def post(self, request: Request) -> str:
        """Leave the request to be answered, and say how."""
