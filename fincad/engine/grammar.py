"""Replies that are bound to a JSON schema, through llguidance."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import llguidance
import llguidance.hf
import torch
from torch import Tensor

from fincad.engine.runner import to_device
from fincad.errors import FinCADError

# One fixed spacing lets keys and punctuation be forced, and leaves no whitespace to loop on.
_SPACING: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Constraint:
    """One reply's progress through its schema."""

    def __init__(self, matcher: llguidance.LLMatcher) -> None:
        self._matcher = matcher

    @property
    def complete(self) -> bool:
        return self._matcher.is_stopped()

    def allowed(self) -> bytes:
        """A bit for each token, the lowest first."""
        bits = self._matcher.compute_bitmask()
        self._check()
        return bits

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def take_forced(self) -> list[int]:
        """The tokens that must come next, whatever the model thinks."""
        forced = self._matcher.compute_ff_tokens()
        self._matcher.consume_tokens(forced)
        self._check()
        return forced

    def _check(self) -> None:
        if self._matcher.is_error():
            reason = self._matcher.get_error().splitlines()[0]
            raise FinCADError(f"the JSON schema cannot be enforced: {reason}")


def forbid(scores: Tensor, constraints: Sequence[Constraint | None]) -> None:
    """Rule out, in place, what each row's schema does not allow: one copy for all the rows."""
    if not any(constraints):
        return
    rows, tokens = scores.shape
    size = -(-tokens // 8)
    masks = (each.allowed()[:size] if each else b"\xff" * size for each in constraints)
    packed = to_device(torch.frombuffer(bytearray().join(masks), dtype=torch.uint8), scores.device)
    places = torch.arange(8, dtype=torch.uint8, device=scores.device)
    bits = (packed[:, None] >> places) & 1
    scores.masked_fill_(bits.view(rows, -1)[:, :tokens] == 0, -torch.inf)


class Grammars:
    def __init__(self, tokenizer: Any, vocabulary_size: int, ends: Collection[int]) -> None:
        self._arguments = tokenizer, vocabulary_size, sorted(ends) or None
        self._compiled = lru_cache(maxsize=64)(self._compile)

    def constraint(self, schema: Mapping[str, Any]) -> Constraint:
        return Constraint(self._compiled(json.dumps(schema)).deep_copy())

    @cached_property
    def _tokenizer(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(*self._arguments)

    def _compile(self, schema: str) -> llguidance.LLMatcher:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, defaults=_SPACING)
        if problem := llguidance.LLMatcher.validate_grammar(grammar):
            raise FinCADError(f"the JSON schema cannot be enforced: {problem.splitlines()[0]}")
        return llguidance.LLMatcher(self._tokenizer, grammar, log_level=0)
