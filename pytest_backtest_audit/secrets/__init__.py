"""Masking credentials before text is sent, shown or stored. Lines keep their numbers."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pytest_backtest_audit.secrets import formats, syntax, text
from pytest_backtest_audit.secrets.names import Span

if TYPE_CHECKING:
    from pytest_backtest_audit.config import Settings

MASK = "<masked>"

_USUAL_KEY_VARIABLES = (
    "OPENAI_API_KEY",
    "GOOGLE_API_KEY",
    "GEMINI_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
)
# Keys of self-hosted servers are often placeholders ("ollama", "EMPTY") that are ordinary words.
_SHORTEST_KEY = 8
_SECRET_FILE = re.compile(r"secret|credential|passw|token|service.?account|auth|keys?\.", re.I)
_WRITES_SETTINGS = re.compile(r"\s*%%(?:write)?file\b(?!.*\.py\b)")


def configured_keys(settings: Settings) -> list[str]:
    """Every auditor's key, so that none reaches another's endpoint inside the source."""
    named = (str(each.options.get("api-key-env", "")) for each in settings.auditors.values())
    return [os.environ.get(name, "").strip() for name in (*named, *_USUAL_KEY_VARIABLES)]


def mask_secrets(code: str, keys: Iterable[str] = ()) -> str:
    """Python, a fragment of it, or prose, with `keys` and all credentials replaced by `MASK`."""
    code = mask_keys(code, keys)
    spans = [*syntax.secrets_in(code), *text.secrets_in(code), *formats.secrets_in(code)]
    if _WRITES_SETTINGS.match(code):
        spans += text.secrets_in_settings(code)
    return _masked(code, spans)


def mask_settings(settings: str, keys: Iterable[str] = ()) -> str:
    """The same for YAML, TOML, INI, JSON or SQL, where a value needs no quotes."""
    settings = mask_secrets(settings, keys)
    return _masked(settings, [*text.secrets_in_settings(settings), *formats.random_words(settings)])


def mask_keys(said: str, keys: Iterable[str]) -> str:
    for key in keys:
        if len(key) >= _SHORTEST_KEY:
            said = said.replace(key, MASK)
    return said


def is_secret_file(name: str) -> bool:
    return bool(_SECRET_FILE.search(name))


def _masked(whole: str, spans: Iterable[Span]) -> str:
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    pieces: list[str] = []
    done = 0
    for start, stop in merged:
        pieces += whole[done:start], re.sub(r"\S[^\r\n]*", MASK, whole[start:stop])
        done = stop
    return "".join([*pieces, whole[done:]])
