"""Next-token logits of many short prompts, computing each shared prefix once a pass."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fincad.engine.attention import Layer, View, as_row, as_tokens
from fincad.engine.lanes import shared_length
from fincad.engine.runner import Runner


def next_logits(runner: Runner, prompts: Sequence[list[int]], vocabulary: list[int]) -> Tensor:
    """[prompts, vocabulary], for the tokens in `vocabulary` only."""
    wanted = runner.tensor(vocabulary)
    if not runner.packable:
        return torch.stack([runner.plain(prompt)[0][wanted] for prompt in prompts])
    order = sorted(range(len(prompts)), key=prompts.__getitem__)
    trees = [_Tree()]
    for index in order:
        if len(trees[-1].tokens) >= runner.pass_tokens + len(prompts[index]):
            trees.append(_Tree())
        trees[-1].add(prompts[index])
    return torch.cat([tree.logits(runner, wanted) for tree in trees])[
        runner.tensor(order).argsort()
    ]


class _Tree:
    """A prefix tree laid out depth first, so that a node's descendants directly follow it."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self._depths: list[int] = []
        self._last_descendants: list[int] = []
        self._leaves: list[int] = []
        self._path: list[int] = []

    def add(self, prompt: list[int]) -> None:
        """Add a prompt that sorts after all earlier ones."""
        shared = shared_length([self.tokens[node] for node in self._path], prompt)
        new = range(len(self.tokens), len(self.tokens) + len(prompt) - shared)
        self._path[shared:] = new
        self.tokens += prompt[shared:]
        self._depths += range(shared, len(prompt))
        self._last_descendants += new
        for node in self._path:
            self._last_descendants[node] = self._path[-1]
        self._leaves.append(self._path[-1])

    def logits(self, runner: Runner, vocabulary: Tensor) -> Tensor:
        depths = runner.tensor(self._depths)
        nodes = torch.arange(len(self.tokens), device=runner.device)
        descends = (nodes <= nodes[:, None]) & (
            nodes[:, None] <= runner.tensor(self._last_descendants)
        )
        view = View(depths[None], depths, descends)

        def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            return as_tokens(view.attend(layer, as_row(query), as_row(key), as_row(value)))

        tokens, leaves = runner.tensor(self.tokens), runner.tensor(self._leaves)
        return runner.packed(tokens, depths, leaves, attend, vocabulary)
