"""Reading a reply into claims. Nothing here is believed yet."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass

from pytest_backtest_audit.findings import NotAuditedError

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_CODE_BLOCK = re.compile(r"^```(?:json)?\s*(\{.*?\})\s*```$", re.DOTALL | re.MULTILINE | re.I)
_UNSTATED_CONFIDENCE = 0.5


@dataclass(frozen=True, slots=True)
class Claim:
    flaw: str
    path: str
    cell: int | None
    line: int | None
    quote: str
    explanation: str
    fix: str
    confidence: float


def read_claims(text: str) -> list[Claim]:
    """Allow for what models add when no schema binds them: thinking first, and a code block."""
    text = _THINKING.sub("", text).strip()
    if not text:
        raise NotAuditedError("the model's reply was empty")
    blocks = _CODE_BLOCK.findall(text)
    try:
        reply = json.loads(blocks[0] if len(blocks) == 1 else text, strict=False)
    except (ValueError, RecursionError):
        raise NotAuditedError(f"the model's reply was not JSON: {excerpt(text)}") from None
    findings = reply.get("findings") if isinstance(reply, dict) else None
    if not isinstance(findings, list):
        raise NotAuditedError(f'the model\'s reply has no list of "findings": {excerpt(text)}')
    return [_claim(finding) for finding in findings]


def excerpt(text: str, length: int = 200) -> str:
    """Someone else's words, on one line and of a size that suits an error message."""
    text = " ".join(well_formed(text).split())
    return text if len(text) <= length else f"{text[:length]}..."


def well_formed(text: str) -> str:
    """JSON can spell half a surrogate pair, which no report could then write."""
    return text.encode(errors="replace").decode()


def _claim(finding: object) -> Claim:
    if not isinstance(finding, dict):
        raise NotAuditedError("the model's reply is malformed: a finding is not an object")
    for key in ("flaw", "quote", "explanation"):
        if not isinstance(finding.get(key), str):
            raise NotAuditedError(f'the model\'s reply is malformed: a finding has no "{key}"')
    return Claim(
        flaw=excerpt(finding["flaw"], 80),
        path=str(finding.get("path") or ""),
        cell=_whole_number(finding.get("cell")),
        line=_whole_number(finding.get("line")),
        quote=finding["quote"],
        explanation=excerpt(finding["explanation"], 1000),
        fix=excerpt(str(finding.get("fix") or ""), 1000),
        confidence=_confidence(finding.get("confidence")),
    )


def _number(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _whole_number(value: object) -> int | None:
    number = _number(value)
    return None if number is None else int(number)


def _confidence(value: object) -> float:
    number = _number(value)
    if number is None:
        return _UNSTATED_CONFIDENCE
    is_percentage = number > 10
    return min(max(number / 100 if is_percentage else number, 0.0), 1.0)
