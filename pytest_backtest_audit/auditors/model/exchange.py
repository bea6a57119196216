"""One question to a model until it is settled, and the reviews that are made of such questions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

from pytest_backtest_audit.auditors.model.aliases import classify
from pytest_backtest_audit.auditors.model.backend import Reply, Request
from pytest_backtest_audit.auditors.model.evidence import Shown, Span
from pytest_backtest_audit.auditors.model.listing import Line
from pytest_backtest_audit.auditors.model.replies import (
    Claim,
    begins_a_finding,
    excerpt,
    read_claims,
)
from pytest_backtest_audit.auditors.protocol import Audit
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources import Source

_CAP_GROWTH = 4
_MOST_RAISES = 2

Located = tuple[Claim, list[Span]]


class Exchange(ABC):
    """Send `request` and pass the answer to `receive`, until `request` is None."""

    # Whether it is worth asking if no reply is stored.
    wanted = True
    # The tokens of the requests that its answer is likely to lead to, for each of its own.
    sequel = 0.0

    def __init__(self, request: Request, lines: Sequence[Line]) -> None:
        self.request: Request | None = request
        self.lines = lines
        self.error: str | None = None
        self.replies: list[Reply] = []
        self.transcript: list[dict[str, Any]] = []
        self._highest_cap = request.max_tokens * _CAP_GROWTH**_MOST_RAISES

    def limit_cap(self, tokens: int) -> None:
        self._highest_cap = min(self._highest_cap, tokens)

    def receive(self, answer: Reply | NotAuditedError, *, cached: bool = False) -> None:
        request, self.request = self.request, None
        assert request is not None
        record = {"system": request.system, "prompt": request.user, "cached": cached}
        self.transcript.append(record | _NO_REPLY)
        try:
            if isinstance(answer, NotAuditedError):
                raise NotAuditedError(*answer.args)
            self._take(request, answer)
        except NotAuditedError as error:
            self.error = self.transcript[-1]["error"] = str(error)

    def abandon(self, reason: str | None) -> None:
        self.request, self.error = None, reason

    def _take(self, request: Request, reply: Reply) -> None:
        self.replies.append(reply)
        self.transcript[-1].update(
            reply=reply.text,
            model=reply.model,
            finish=reply.finish,
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
        )
        if reply.finish == "stop":
            self._read(request, reply.text)
            self.transcript[-1]["parsed"] = True
        elif reply.finish != "length":
            reason = f"{excerpt(reply.finish)}: {excerpt(reply.text)}".rstrip(": ")
            raise NotAuditedError(f"the model refused or broke off ({reason})")
        elif request.max_tokens < self._highest_cap:
            cap = min(request.max_tokens * _CAP_GROWTH, self._highest_cap)
            self.request = replace(request, max_tokens=cap)
        else:
            raise NotAuditedError(
                f"the model's reply was still cut off at {request.max_tokens} tokens; "
                "raise `max-output-tokens` or `context-tokens`"
            )

    @abstractmethod
    def _read(self, request: Request, text: str) -> None:
        """Take in a whole reply, and set `request` to ask again."""

    @cached_property
    def shown(self) -> Shown:
        return Shown(self.lines)

    def _claims(self, text: str) -> list[Located]:
        claims = read_claims(text)
        cut = (reply.text for reply in self.replies if reply.finish == "length")
        if not claims and any(map(begins_a_finding, cut)):
            raise NotAuditedError(
                "the model began a finding in a reply that was cut off, and then gave none; "
                "raise `max-output-tokens`"
            )
        located = [(claim, self.shown.locate(claim)) for claim in claims]
        classes = [(claim.flaw, *classify(claim.flaw)) for claim, spans in located if spans]
        exact = {flaw for _, flaw, by_alias in classes if not by_alias}
        self.transcript[-1].update(
            parsed=True,
            unverified=len(claims) - len(classes),
            aliased=sorted({flaw.value for _, flaw, _ in classes if flaw and flaw not in exact}),
            unclassified=[excerpt(name, 80) for name, flaw, _ in classes if flaw is None],
        )
        return located


class Review(Protocol):
    """Some code that is being read, on behalf of the `sources` whose verdicts wait for it."""

    @property
    def sources(self) -> Sequence[Source]: ...

    def exchanges(self) -> Sequence[Exchange]:
        """All that there are so far. Settling one may bring more."""

    def conclude(self, source: Source) -> Audit: ...


def unclassified(claim: Claim, spans: Sequence[Span]) -> str:
    where = f" at {spans[0]}" if spans else ""
    return (
        f"the model reports `{excerpt(claim.flaw, 80)}`{where}, "
        f"which is no known class: {excerpt(claim.explanation, 1000)}"
    )


def unquoted(claim: Claim) -> str:
    return (
        f"the model reports `{excerpt(claim.flaw, 80)}`, but its quotes are not in the source: "
        f"{excerpt(claim.explanation, 1000)}"
    )


def doubted(count: int) -> list[str]:
    return [f"findings dropped for being below `min-confidence`: {count}"] if count else []


_NO_REPLY: dict[str, Any] = {
    "reply": None,
    "model": None,
    "finish": None,
    "prompt_tokens": 0,
    "completion_tokens": 0,
    "error": None,
    "parsed": False,
    "unverified": 0,
    "aliased": (),
    "unclassified": (),
}
