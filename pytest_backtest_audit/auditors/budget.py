"""The most tokens that a run's auditors may use between them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(slots=True)
class TokenBudget:
    """Prompts are charged before they go, and replies as they come."""

    limit: int | None = None
    spent: int = 0

    def reserve(self, tokens: int) -> bool:
        if self.limit is not None and self.spent + tokens > self.limit:
            return False
        self.spent += tokens
        return True
