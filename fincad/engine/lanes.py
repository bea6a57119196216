"""A lane is one branch of one row: its own prompt, followed by the row's reply."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor

from fincad.engine.runner import Runner


@dataclass(eq=False)
class Lane:
    prompt: list[int]
    reply: list[int] = field(default_factory=list)  # the same list in both of a row's lanes
    fed: int = 0  # how many of its tokens the model has read

    def unread(self) -> list[int]:
        return self.prompt[self.fed :] + self.reply[max(0, self.fed - len(self.prompt)) :]

    def rewind(self) -> None:
        """Go back to the prompt's last token, whose logits start a reply."""
        self.fed = len(self.prompt) - 1


class Stepper(Protocol):
    def start(self, contexts: Sequence[Lane], priors: Sequence[Lane], room: int) -> None:
        """Begin a batch whose replies have at most `room` tokens."""

    def step(self, lanes: Sequence[Lane]) -> Tensor:
        """Read what is new in each lane, forget all others, and give [lanes, vocabulary]."""

    def clear(self) -> None:
        """Free every cache."""


class PlainStepper:
    """One pass a lane, with the model's own attention and cache: slow, but fits any model."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._caches: dict[Lane, tuple[list[int], Any]] = {}

    def start(self, contexts: Sequence[Lane], priors: Sequence[Lane], room: int) -> None:
        self.clear()

    def step(self, lanes: Sequence[Lane]) -> Tensor:
        self._caches = {lane: self._caches.get(lane, ([], None)) for lane in lanes}
        return torch.stack([self._advance(lane) for lane in lanes])

    def clear(self) -> None:
        self._caches = {}

    def _advance(self, lane: Lane) -> Tensor:
        tokens = lane.prompt + lane.reply
        read, cache = self._caches[lane]
        if cache is not None and shared_length(read, tokens[:-1]) == len(read):
            # Recurrent layers take one token at a time once they hold a state.
            for token in tokens[len(read) :]:
                logits, cache = self._runner.plain([token], cache)
        else:
            logits, cache = self._runner.plain(tokens)
        self._caches[lane] = tokens, cache
        return logits


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
