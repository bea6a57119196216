"""Credentials that are known by their own look: an issuer's format, or plain randomness."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from pytest_backtest_audit.secrets.names import HINT, OPTION_SYMBOL, Span

# The scanner is slow to import, so it is asked only about words that could be in some format.
_WORD = re.compile(r"[\w.:+/=-]{20,}", re.ASCII)
_RUN = re.compile(r"[A-Za-z0-9]{10,}")
_LONGEST_WORD = 4000
# Issuers that it lacks: OpenAI's imitators and Anthropic, Google, GitHub, and Hugging Face.
_OTHER_ISSUERS = re.compile(
    r"\b(?:sk-[\w-]{16,}|AIza[\w-]{30,}|github_pat_\w{20,}|hf_[A-Za-z0-9]{30,})"
)

# A random-looking word is masked only in text, since in code it would be a variable's name.
_TEXT = re.compile(r"""(?<=["'])[\w+/=-]{16,}(?=["'])|\#.*|://[^\s"']+""", re.ASCII)
_LONG_WORD = re.compile(r"[\w+/=-]{16,}", re.ASCII)
# So is a long word of one case with digits in it, when quoted or said to be a credential.
_UNBROKEN, _NEAR = re.compile(r"(?<![\w])[A-Za-z0-9]{18,}+(?!\w)"), 60
_CHANGE_OF_KIND = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])")
_HEX_OR_UUID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def secrets_in(text: str) -> Iterator[Span]:
    yield from (found.span() for found in _OTHER_ISSUERS.finditer(text))
    for word in _WORD.finditer(text):
        if any(map(_is_no_word, _RUN.findall(word[0]))):
            for pattern in _detectors():
                if found := pattern.search(word[0][:_LONGEST_WORD]):
                    yield word.start() + found.start(), word.end()
    for part in _TEXT.finditer(text):
        yield from random_words(text, *part.span())
    for word in _UNBROKEN.finditer(text):
        is_quoted = text[word.start() - 1] in "\"'"
        near = text[max(word.start() - _NEAR, 0) : word.start()].rpartition("\n")[2]
        if _is_no_name(word[0]) and (is_quoted or HINT.search(near)):
            yield word.span()


def random_words(text: str, start: int = 0, stop: int | None = None) -> Iterator[Span]:
    words = _LONG_WORD.finditer(text, start, len(text) if stop is None else stop)
    return (word.span() for word in words if _looks_random(word[0]))


@cache
def _detectors() -> list[re.Pattern[str]]:
    """Those of detect-secrets for issuers' formats. None is asked to verify a key online."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector

    kinds: list[type] = list(get_mapping_from_secret_type_to_class().values())
    return [
        pattern
        for kind in kinds
        if issubclass(kind, RegexBasedDetector) and kind.__name__ != "IPPublicDetector"
        for pattern in kind().denylist
    ]


def _is_no_name(word: str) -> bool:
    is_mixed = not word.isalpha() and (word.islower() or word.isupper())
    return is_mixed and not OPTION_SYMBOL.fullmatch(word)


def _is_no_word(run: str) -> bool:
    return not run.isalpha() or len(run) >= (20 if run.isupper() else 32)


def _looks_random(literal: str) -> bool:
    """Tell a key from a name such as "ret_5d_lag1_z20" or the option "AAPL240119C00150000"."""
    return bool(_HEX_OR_UUID.search(literal)) or any(
        len(run) >= 12 and len(_CHANGE_OF_KIND.findall(run)) >= max(5, len(run) / 4.5)
        for run in re.split(r"[_/=-]", literal)
    )
