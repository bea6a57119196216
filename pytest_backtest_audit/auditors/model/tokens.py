"""Token counts without a tokenizer."""

from __future__ import annotations

import math
import re

_SMALL_PIECE = re.compile(r" ?[A-Za-z]{1,6}|\n| {2,16}|\t| ?[!-/:-@\[-`{-~]{1,2}|\S")
_LARGE_PIECE = re.compile(r"\w+|[^\w\s]+")
_TEMPLATE_TOKENS = 64  # what a chat template adds around the messages


def estimate_tokens(text: str) -> int:
    """Err high, as a tokenizer with a small vocabulary would, so that prompts fit."""
    multibyte_extra = (len(text.encode(errors="replace")) - len(text)) // 2
    return math.ceil(1.15 * len(_SMALL_PIECE.findall(text))) + multibyte_extra


def request_tokens(*texts: str) -> int:
    return estimate_tokens("".join(texts)) + _TEMPLATE_TOKENS


def fewest_tokens(text: str) -> int:
    """Err low: a server that counts fewer tokens than this has not read the whole text."""
    return int(0.7 * len(_LARGE_PIECE.findall(text)))
