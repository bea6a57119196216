"""Leaks and their honest twins. The line to be blamed ends in `# leak`."""

import inspect
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Pair:
    leaky: Any
    data: Any
    says: str
    options: dict = field(default_factory=dict)
    honest: Any = None

    def twin(self, function):
        self.honest = function
        return function

    @property
    def line(self):
        lines, first = inspect.getsourcelines(self.leaky)
        (offset,) = (i for i, text in enumerate(lines) if text.rstrip().endswith("# leak"))
        return first + offset


def leak(data, says="", **options):
    return lambda function: Pair(function, data, says, options)


def pairs_in(*modules):
    return {
        name: pair
        for module in modules
        for name, pair in vars(module).items()
        if isinstance(pair, Pair)
    }
