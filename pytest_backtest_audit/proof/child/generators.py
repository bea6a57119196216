"""Random numbers: the same in every run, unless a run is to show what chance alone changes."""

from __future__ import annotations

import ast
import hashlib
import random
import sys
from typing import Any

import numpy as np

_SEEDERS = {"seed", "default_rng", "RandomState", "Random", "Generator"}
_MOST_FOLLOWED = 1000


def seedings(tree: ast.Module) -> list[ast.expr]:
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and (getattr(node.func, "attr", None) or getattr(node.func, "id", None)) in _SEEDERS
    ]


class Generators:
    def __init__(self, salted: bool) -> None:
        self._salted = salted
        self._made: list[Any] = []

    def start(self) -> None:
        random.seed(0)
        np.random.seed(0)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(0)
        self.seeded(0, None)

    def seeded(self, site: int, made: Any) -> Any:
        """`made` is a new generator, or None if a global one was seeded."""
        is_own = isinstance(made, random.Random | np.random.RandomState | np.random.Generator)
        if is_own and len(self._made) < _MOST_FOLLOWED:
            self._made.append(made)
        for generator in ([made] if is_own else [random, np.random]) if self._salted else ():
            for _ in range(7):
                generator.random()
        return made

    def state(self) -> str:
        following = [generator.random() for generator in (random, np.random, *self._made)]
        return hashlib.sha256(repr(following).encode()).hexdigest()
