"""The exchange with a model about one listing: ask, check the answer, perhaps ask again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pytest_backtest_audit.auditors.model.aliases import classify
from pytest_backtest_audit.auditors.model.backend import Reply, Request
from pytest_backtest_audit.auditors.model.evidence import Span, locate
from pytest_backtest_audit.auditors.model.listing import Line
from pytest_backtest_audit.auditors.model.prompts import ASK_AGAIN
from pytest_backtest_audit.auditors.model.replies import Claim, excerpt, read_claims
from pytest_backtest_audit.findings import NotAuditedError

_CAP_GROWTH = 4
_MOST_RAISES = 2


class Review:
    """Send `request` and pass the answer to `receive`, until `request` is None."""

    def __init__(self, request: Request, lines: Sequence[Line], highest_cap: int) -> None:
        self.request: Request | None = request
        self.verified: list[tuple[Claim, list[Span]]] = []
        self.invented = 0
        self.error: str | None = None
        self.replies: list[Reply] = []
        self.transcript: list[dict[str, Any]] = []
        self._lines = lines
        self._highest_cap = min(highest_cap, request.max_tokens * _CAP_GROWTH**_MOST_RAISES)
        self._asked_again = False

    def receive(self, answer: Reply | NotAuditedError, *, cached: bool = False) -> None:
        request, self.request = self.request, None
        assert request is not None
        record = {"system": request.system, "prompt": request.user, "cached": cached}
        self.transcript.append(record | _NO_REPLY)
        try:
            if isinstance(answer, NotAuditedError):
                raise NotAuditedError(*answer.args)
            self._read(request, answer)
        except NotAuditedError as error:
            self.error = self.transcript[-1]["error"] = str(error)

    def abandon(self, reason: str) -> None:
        self.request, self.error = None, reason

    def _read(self, request: Request, reply: Reply) -> None:
        self.replies.append(reply)
        self.transcript[-1].update(
            reply=reply.text,
            model=reply.model,
            finish=reply.finish,
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
        )
        if reply.finish == "stop":
            self._check(request, read_claims(reply.text))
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

    def _check(self, request: Request, claims: list[Claim]) -> None:
        located = [(claim, locate(claim, self._lines)) for claim in claims]
        verified = [(claim, spans) for claim, spans in located if spans]
        self.verified += verified
        self.invented = len(claims) - len(verified)
        classes = [(claim.flaw, *classify(claim.flaw)) for claim, _ in verified]
        exact = {flaw for _, flaw, by_alias in classes if not by_alias}
        self.transcript[-1].update(
            parsed=True,
            unverified=self.invented,
            aliased=sorted({flaw.value for _, flaw, _ in classes if flaw and flaw not in exact}),
            unclassified=[name for name, flaw, _ in classes if flaw is None],
        )
        if self.invented and not self._asked_again:
            self._asked_again = True
            self.request = replace(request, user=f"{request.user}\n\n{ASK_AGAIN}")
        elif self.invented and not self.verified:
            raise NotAuditedError(
                "asked twice, the model gave only unverified findings: "
                "its quotes are not in the source"
            )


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
