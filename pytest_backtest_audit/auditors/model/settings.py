"""The settings that every model auditor has."""

from __future__ import annotations

import math
from dataclasses import dataclass

from pytest_backtest_audit.auditors.model.prompts import MODES, PERSONAS, PIPELINE
from pytest_backtest_audit.tables import Table

_SMALLEST_CONTEXT = 2048
_USUAL_CAP = 4096
# A pack can hold many flaws, and a reply that is cut off costs the whole request again.
_PIPELINE_CAP = 16_000
_PACK_TOKENS, _SMALLEST_PACK = 24_000, 1000


@dataclass(frozen=True)
class ModelSettings:
    model: str
    prompt: str
    persona: str
    temperature: float
    context_tokens: int
    max_output_tokens: int
    min_confidence: float
    pack_tokens: int

    @classmethod
    def read(cls, table: Table, *, context_tokens: int = 128_000, model: str = "") -> ModelSettings:
        """The caller reads its provider's own settings, and then finishes the table."""
        model = table.get("model", str, model).strip()
        if not model:
            raise table.error('name the model to ask: `model = "..."`')
        context = int(bounded(table, "context-tokens", context_tokens, _SMALLEST_CONTEXT))
        prompt = table.choice("prompt", MODES, PIPELINE)
        usual_cap = _PIPELINE_CAP if prompt == PIPELINE else _USUAL_CAP
        cap = bounded(table, "max-output-tokens", min(usual_cap, context // 8), 1, context // 3)
        return cls(
            model=model,
            prompt=prompt,
            persona=table.choice("persona", PERSONAS, "auditor"),
            temperature=bounded(table, "temperature", 0.0, 0, 2),
            context_tokens=context,
            max_output_tokens=int(cap),
            min_confidence=bounded(table, "min-confidence", 0.0, 0, 1),
            pack_tokens=int(bounded(table, "pack-tokens", _PACK_TOKENS, _SMALLEST_PACK)),
        )

    @property
    def prompt_tokens(self) -> int:
        """The longest prompt that leaves room to ask again with twice the cap."""
        return self.context_tokens - 2 * self.max_output_tokens


def bounded(table: Table, key: str, default: float, low: float, high: float = math.inf) -> float:
    """A number of the same type as `default`."""
    value = table.get(key, type(default), default)
    if not low <= value <= high:
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise table.error(f"`{key}` must be {limits}, not {value}")
    return value
