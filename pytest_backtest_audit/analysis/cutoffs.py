"""Language models' training cutoffs, as their makers state them."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping

# Where a maker also states an earlier "reliable knowledge" date, the training data's counts.
_MODELS = {
    "2021-06": "text-davinci-003",
    "2021-09": "gpt-3.5-turbo gpt-35-turbo gpt-4",
    "2022-09": "llama-2",
    "2023-03": "llama-3",
    "2023-04": "gpt-4-1106",
    "2023-08": "claude-3-haiku claude-3-sonnet claude-3-opus",
    "2023-10": "gpt-4o gpt-4o-mini chatgpt-4o gpt-4.5 o1 o1-mini o1-pro o3-mini"
    " phi-3 phi-3-mini phi-3-small phi-3-medium",
    "2023-11": "gemini-1.5-flash gemini-1.5-pro",
    "2023-12": "gpt-4-0125 gpt-4-turbo llama-3.1 llama-3.2 llama-3.3",
    "2024-04": "claude-3.5-sonnet",
    "2024-05": "gpt-5-mini gpt-5-nano o3 o3-pro o4-mini",
    "2024-06": "gpt-4.1 gpt-4.1-mini gpt-4.1-nano gpt-oss phi-4 phi-4-mini"
    " gemini-2.0-flash gemini-2.0-flash-lite",
    "2024-07": "claude-3.5-haiku",
    "2024-08": "gemma-3 llama-4 llama-4-scout llama-4-maverick",
    "2024-09": "gpt-5 gpt-5-pro gpt-5.1",
    "2024-10": "claude-3.7-sonnet",
    "2025-01": "gemini-2.5-flash gemini-2.5-flash-lite gemini-2.5-pro gemini-3-flash gemini-3-pro",
    "2025-03": "claude-sonnet-4 claude-sonnet-4.0 claude-opus-4 claude-opus-4.0 claude-opus-4.1",
    "2025-07": "claude-haiku-4.5 claude-sonnet-4.5",
    "2025-08": "claude-opus-4.5 claude-opus-4.6 gpt-5.2 gpt-5.2-pro gpt-5.4-mini",
    "2025-12": "gpt-5.5",
    "2026-01": "claude-sonnet-4.6 claude-opus-4.7 claude-opus-4.8 claude-sonnet-5 claude-fable-5",
    "2026-02": "gpt-5.6-sol",
    "2026-05": "claude-opus-5 gpt-6-luna",
    "2026-06": "claude-opus-5.5 claude-sonnet-5.5 claude-fable-5.1",
}
# A month stands for its first day, so no date is accused wrongly.
KNOWN = {
    name: datetime.date.fromisoformat(f"{month}-01")
    for month, names in _MODELS.items()
    for name in names.split()
}
_HOST = re.compile(r"^(\w+[.:])*?(anthropic|openai|meta|google|google_genai|ollama)[.:-]")
_FINE_TUNED = re.compile(r"^ft:([^:]+).*")
# What may follow a name without making it another model: a snapshot, a size, a packaging.
_SAME_MODEL = re.compile(
    r"(-(20\d\d-\d\d-\d\d|\d{3,8}|0\d-\d\d|\d\d-20\d\d|v\d(-\d)?|\d+[bke]|q\d\w*|fp\d+|latest"
    r"|preview|exp|instruct|chat|it|hf|versatile|instant|free))*"
)


def _plain(name: str) -> str:
    """One spelling for those of the makers, the clouds and the routers."""
    name = _FINE_TUNED.sub(r"\1", name.strip().lower().rpartition("/")[2])
    name = re.sub(r"[.:@]", "-", _HOST.sub("", name))
    name = re.sub(r"^(llama|gemma|phi)(?=\d)", r"\1-", name)
    return re.sub(r"^claude-(\d(?:-\d)?)-([a-z]+)", r"claude-\2-\1", name)


def cutoff_of(model: str, configured: Mapping[str, datetime.date]) -> datetime.date | None:
    """The entry for this very family and version. A later version is unknown, not the same."""
    name = _plain(model)
    table = {_plain(key): day for key, day in [*KNOWN.items(), *configured.items()]}
    matches = [k for k in table if name.startswith(k) and _SAME_MODEL.fullmatch(name[len(k) :])]
    return table[max(matches, key=len)] if matches else None
