"""Decoding that suppresses a language model's memory of the future."""

import importlib
from typing import TYPE_CHECKING, Any

from fincad.errors import FinCADError, FinCADWarning, needing_extra
from fincad.prompts import SEED_INSTRUCTION
from fincad.results import Generation, Probe

if TYPE_CHECKING:
    from fincad.api import FinCAD
    from fincad.processor import FinCADLogitsProcessor

__all__ = [
    "SEED_INSTRUCTION",
    "FinCAD",
    "FinCADError",
    "FinCADLogitsProcessor",
    "FinCADWarning",
    "Generation",
    "Probe",
]

# These bring torch with them, so they load on first use.
_LAZY = {"FinCAD": "fincad.api", "FinCADLogitsProcessor": "fincad.processor"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needing_extra():
        return getattr(importlib.import_module(_LAZY[name]), name)
