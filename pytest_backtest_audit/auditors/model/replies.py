"""Reading a reply against its schema. Nothing here is believed yet."""

from __future__ import annotations

import json
import math
import re
from typing import Any, Literal, TypeVar

import msgspec

from pytest_backtest_audit.findings import NotAuditedError

T = TypeVar("T")

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_FENCE = re.compile(r"^```(?:json)?|```[ \t]*\r?$", re.MULTILINE | re.IGNORECASE)
_BEGUN_FINDING = re.compile(r'"findings"\s*:\s*\[\s*\{')
_UNSTATED_CONFIDENCE = 0.5

# Where no schema binds a model, it writes numbers as it pleases.
Number = float | str | None


class Quote(msgspec.Struct, frozen=True, kw_only=True):
    """Lines that a model says it has copied, and where it says they are."""

    quote: str
    path: str | None = None
    cell: Number = None
    line: Number = None
    role: str | None = None


class Claim(Quote, frozen=True, kw_only=True):
    flaw: str
    explanation: str
    claim: str | None = None
    fix: str | None = None
    confidence: Number = None
    reaches: tuple[Quote, ...] | None = None

    @property
    def certainty(self) -> float:
        stated = number(self.confidence)
        if stated is None:
            return _UNSTATED_CONFIDENCE
        is_percentage = stated > 10
        return min(max(stated / 100 if is_percentage else stated, 0.0), 1.0)


Grade = Literal["confirmed", "unsure", "minor", "refuted"]


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    verdict: str
    reason: str
    trace: tuple[Quote, ...] = ()

    @property
    def grade(self) -> Grade:
        """Some servers do not hold a model to the case of an enum."""
        grade: Grade = _validated(self.verdict.strip().lower(), Grade)  # type: ignore[arg-type]
        return grade


def read_claims(text: str) -> list[Claim]:
    return _validated(_list_in(text, "findings"), list[Claim])


def read_verdicts(text: str) -> list[Verdict]:
    return _validated(_list_in(text, "verdicts"), list[Verdict])


def begins_a_finding(text: str) -> bool:
    return bool(_BEGUN_FINDING.search(_THINKING.sub("", text)))


def _list_in(text: str, key: str) -> list[Any]:
    """Allow for what models add when no schema binds them: thinking first, and a code block."""
    text = _THINKING.sub("", text).strip()
    if not text:
        raise NotAuditedError("the model's reply was empty")
    if not text.startswith("{") and len(pieces := _FENCE.split(text)) > 2:
        if sum("{" in piece for piece in pieces) > 1:
            raise NotAuditedError(f"the model's reply holds more than one answer: {excerpt(text)}")
        text = next((piece for piece in pieces[1::2] if "{" in piece), text)
    try:
        reply = json.loads(text, strict=False, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        raise NotAuditedError(f"the model's reply was not JSON: {excerpt(text)}") from None
    entries = reply.pop(key, None) if isinstance(reply, dict) else None
    if not isinstance(entries, list):
        raise NotAuditedError(f'the model\'s reply has no list of "{key}": {excerpt(text)}')
    if any(value and isinstance(value, list | dict) for value in reply.values()):
        raise NotAuditedError(f'the model\'s reply lists more than "{key}": {excerpt(text)}')
    return entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A later key would silently replace an earlier one."""
    entries = {well_formed(k): well_formed(v) if isinstance(v, str) else v for k, v in pairs}
    if len(entries) < len(pairs):
        raise NotAuditedError("the model's reply is malformed: it repeats a key")
    return entries


def _validated(value: object, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise NotAuditedError(f"the model's reply is malformed: {excerpt(str(error))}") from None


def number(value: Number) -> float | None:
    try:
        stated = float(str(value))
    except ValueError:
        return None
    return stated if math.isfinite(stated) else None


def excerpt(text: str | None, length: int = 200) -> str:
    """Someone else's words, on one line and of a size that suits an error message."""
    text = " ".join(well_formed(text or "").split())
    return text if len(text) <= length else f"{text[:length]}..."


def well_formed(text: str) -> str:
    """JSON can spell half a surrogate pair, which no report could then write."""
    return text.encode(errors="replace").decode()
