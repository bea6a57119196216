"""Whether a name says that its value is a credential."""

from __future__ import annotations

import re
from functools import lru_cache

Span = tuple[int, int]

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET = re.compile(
    r"""api_?(?:key|token|hash)|secret|passw(?:or)?d|passphrase|(?:^|_)(?:pwd?|pass)$|key_?id
    |(?:access|private|app|auth|licen[cs]e|consumer|subscription)_?key|mnemonic|seed_?phrase
    |(?:access|auth|bot|refresh)_?token|credential|(?:^|_)creds$|authorization|bearer""",
    re.VERBOSE,
)
# A token may be a coin and a key a column, so these count only if the value is neither.
_DOUBTFUL = re.compile(r"(?:token|key|auth|cookie|(?:^|_)(?:sid|ak|sk|api|appid|pin))s?$")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{14,}")
_SHORTEST_SECRET, _SHORTEST_TOKEN = 3, 16


@lru_cache(maxsize=4096)
def _spelled(name: str) -> str:
    return "_".join(_WORD.findall(name)).lower()


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(_spelled(name)))


def may_be_secret(name: str) -> bool:
    return is_secret(name) or bool(_DOUBTFUL.search(_spelled(name)))


def holds_secret(name: str, value: str) -> bool:
    if is_secret(name):
        return len(value) >= _SHORTEST_SECRET
    if not may_be_secret(name) or len(value.split()) != 1:
        return False
    is_emphatic = name.isupper() or _spelled(name).endswith("token")
    return is_opaque(value) or (is_emphatic and len(value) >= _SHORTEST_TOKEN)


def is_opaque(value: str) -> bool:
    """Whether it has a run of letters and digits that is too long for a word."""
    return any(not (run.isalpha() or run.isdigit()) for run in _LONG_RUN.findall(value))
