"""Language models' training cutoffs, as their makers state them."""

from __future__ import annotations

import datetime
from collections.abc import Mapping

# By the start of the model's name. A month stands for its first day, so no date is accused wrongly.
_MONTHS = {
    "text-davinci-003": (2021, 6),
    "gpt-3.5-turbo": (2021, 9),
    "gpt-35-turbo": (2021, 9),
    "gpt-4": (2021, 9),
    "gpt-4-1106": (2023, 4),
    "gpt-4-0125": (2023, 12),
    "gpt-4-turbo": (2023, 12),
    "gpt-4o": (2023, 10),
    "gpt-4.1": (2024, 6),
    "gpt-4.5": (2023, 10),
    "gpt-5": (2024, 9),
    "gpt-5-mini": (2024, 5),
    "gpt-5-nano": (2024, 5),
    "gpt-oss": (2024, 6),
    "o1": (2023, 10),
    "o3": (2024, 5),
    "o3-mini": (2023, 10),
    "o4-mini": (2024, 5),
    "claude-3": (2023, 8),
    "claude-3-5-sonnet": (2024, 4),
    "claude-3-5-haiku": (2024, 7),
    "claude-3-7-sonnet": (2024, 10),
    "claude-sonnet-4": (2025, 1),
    "claude-opus-4": (2025, 1),
    "claude-haiku-4-5": (2025, 2),
    "gemini-1.5": (2023, 11),
    "gemini-2.0": (2024, 6),
    "gemini-2.5": (2025, 1),
    "gemini-3": (2025, 1),
    "gemma-3": (2024, 8),
    "llama-2": (2022, 9),
    "llama-3": (2023, 3),
    "llama-3.1": (2023, 12),
    "llama-3.2": (2023, 12),
    "llama-3.3": (2023, 12),
    "llama-4": (2024, 8),
    "phi-3": (2023, 10),
    "phi-4": (2024, 6),
}
KNOWN = {name: datetime.date(year, month, 1) for name, (year, month) in _MONTHS.items()}


def _plain(name: str) -> str:
    name = name.lower().rpartition("/")[2].removeprefix("meta-").removeprefix("anthropic.")
    return name.replace("llama-", "llama").replace(":", "-")


def cutoff_of(model: str, configured: Mapping[str, datetime.date]) -> datetime.date | None:
    """The entry with the longest name that the model's starts with, up to a hyphen."""
    name = _plain(model)
    table = {_plain(key): day for key, day in {**KNOWN, **configured}.items()}
    matches = [key for key in table if name == key or name.startswith(f"{key}-")]
    return table[max(matches, key=len)] if matches else None
