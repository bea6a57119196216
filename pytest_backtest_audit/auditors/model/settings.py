"""The settings that every model auditor has."""

from __future__ import annotations

import math
from dataclasses import dataclass

from pytest_backtest_audit.auditors.model.prompts import MODES, PERSONAS
from pytest_backtest_audit.tables import Table

_SMALLEST_CONTEXT = 2048
_USUAL_CAP = 4096


@dataclass(frozen=True)
class ModelSettings:
    model: str
    prompt: str
    persona: str
    temperature: float
    context_tokens: int
    max_output_tokens: int
    min_confidence: float

    @classmethod
    def read(cls, table: Table, *, context_tokens: int = 128_000) -> ModelSettings:
        """The caller reads its provider's own settings, and then finishes the table."""
        model = table.get("model", str, "").strip()
        if not model:
            raise table.error('name the model to ask: `model = "..."`')
        context = int(bounded(table, "context-tokens", context_tokens, _SMALLEST_CONTEXT))
        cap = bounded(table, "max-output-tokens", min(_USUAL_CAP, context // 8), 1, context // 3)
        return cls(
            model=model,
            prompt=table.choice("prompt", MODES, "clean-aware"),
            persona=table.choice("persona", PERSONAS, "auditor"),
            temperature=bounded(table, "temperature", 0.0, 0, 2),
            context_tokens=context,
            max_output_tokens=int(cap),
            min_confidence=bounded(table, "min-confidence", 0.0, 0, 1),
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
