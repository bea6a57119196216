"""The options that `audit-backtests calibrate` and `pytest --audit-calibrate` share.

pytest imports this module on every run, so it imports nothing of weight.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pytest_backtest_audit.options import positive_integer


@dataclass(frozen=True)
class Request:
    prompt: Sequence[str] = ()
    surface: Sequence[str] = ()
    persona: Sequence[str] = ()
    strength: Sequence[float | str] = ()
    items: Path | None = None
    sample: int | None = None
    min_recall: float | None = None
    max_fpr: float | None = None

    @property
    def limited(self) -> bool:
        return self.min_recall is not None or self.max_fpr is not None

    @classmethod
    def from_namespace(cls, args: argparse.Namespace, prefix: str = "") -> Request:
        given = {field.name: getattr(args, prefix + field.name) for field in fields(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})


def add_flags(add_option: Callable[..., object], prefix: str = "") -> None:
    def add(name: str, metavar: str, purpose: str, **arguments: Any) -> None:
        add_option(f"--{prefix}{name}", metavar=metavar, help=purpose, **arguments)

    def add_axis(name: str, purpose: str, parse: Callable[[str], Sequence[object]]) -> None:
        add(name, "LIST", f"{purpose}, comma-separated", action="extend", type=parse)

    add_axis("prompt", "prompt modes to calibrate: pipeline, open, closed, clean-aware", _prompts)
    add_axis("surface", "surfaces to calibrate on: code (the default), prose", _surfaces)
    add_axis("persona", "personas to calibrate, such as auditor, risk-manager", _personas)
    add_axis("strength", "the local auditor's strengths: numbers, adaptive", _strengths)
    add("items", "DIR", "calibrate on your own paired cases", type=Path)
    add("sample", "N", "calibrate on N pairs only, spread over the classes", type=positive_integer)
    add("min-recall", "RATE", "fail a calibration whose recall is below this", type=_rate)
    add("max-fpr", "RATE", "fail a calibration whose false-positive rate is above this", type=_rate)


def _chosen(text: str, what: str, known: Sequence[str]) -> list[str]:
    from pytest_backtest_audit.tables import unknown

    names = [name.strip().lower().replace("_", "-") for name in text.split(",")]
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(unknown(what, name, known))
    return names


def _prompts(text: str) -> list[str]:
    from pytest_backtest_audit.auditors.model.prompts import MODES

    return _chosen(text, "prompt", MODES)


def _personas(text: str) -> list[str]:
    from pytest_backtest_audit.auditors.model.prompts import PERSONAS

    return _chosen(text, "persona", list(PERSONAS))


def _surfaces(text: str) -> list[str]:
    return _chosen(text, "surface", ("code", "prose"))


def _strengths(text: str) -> list[float | str]:
    wanted = "a number from 0 up, or `adaptive`"
    words = (word.strip().lower() for word in text.split(","))
    return [word if word == "adaptive" else _number(word, math.inf, wanted) for word in words]


def _rate(text: str) -> float:
    return _number(text, 1, "a rate from 0 to 1, such as 0.05")


def _number(text: str, highest: float, wanted: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not (math.isfinite(number) and 0 <= number <= highest):
        raise argparse.ArgumentTypeError(f"expected {wanted}, not {text!r}")
    return number
