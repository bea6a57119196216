"""Whether a name says that its value is a credential."""

from __future__ import annotations

import re
from enum import Enum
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
HINT = re.compile(r"key|token|secret|pass|pw|auth|log_?[io]n|sign_?in|api|cred|client", re.I)
OPTION_SYMBOL = re.compile(r"[A-Z]+\d{6}[CP]\d+")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{14,}")
_SHORTEST_SECRET, _SHORTEST_TOKEN = 3, 16


class Secrecy(Enum):
    """Which values are credentials under some name."""

    NEVER, IF_OPAQUE, IF_LONG, ALWAYS = range(4)

    def covers(self, value: str) -> bool:
        if self is Secrecy.ALWAYS:
            return len(value) >= _SHORTEST_SECRET
        if self is Secrecy.NEVER or len(value.split()) != 1:
            return False
        return _is_opaque(value) or (self is Secrecy.IF_LONG and len(value) >= _SHORTEST_TOKEN)


@lru_cache(maxsize=4096)
def _spelled(name: str) -> str:
    return "_".join(_WORD.findall(name)).lower()


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(_spelled(name)))


def may_be_secret(name: str) -> bool:
    return is_secret(name) or bool(_DOUBTFUL.search(_spelled(name)))


def secrecy(name: str) -> Secrecy:
    if is_secret(name):
        return Secrecy.ALWAYS
    if not may_be_secret(name):
        return Secrecy.NEVER
    is_emphatic = name.isupper() or _spelled(name).endswith("token")
    return Secrecy.IF_LONG if is_emphatic else Secrecy.IF_OPAQUE


def holds_secret(name: str, value: str) -> bool:
    return secrecy(name).covers(value)


def _is_opaque(value: str) -> bool:
    """Whether it has a run of letters and digits that is too long for a word."""
    runs = (run for run in _LONG_RUN.findall(value) if not OPTION_SYMBOL.fullmatch(run))
    return any(not (run.isalpha() or run.isdigit()) for run in runs)
