"""Next-token logits of many short prompts, computing each shared prefix once a pass."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fincad.engine.attention import Layer, View
from fincad.engine.lanes import shared_length
from fincad.engine.runner import Runner

_CHUNK = 16
_VECTOR = 8  # Keys past a multiple of this go through the softmax one by one.


def tree_logits(runner: Runner, prompts: Sequence[list[int]], vocabulary: list[int]) -> Tensor:
    """[prompts, vocabulary], in fp32, for the tokens in `vocabulary` only."""
    wanted = runner.tensor(vocabulary)
    order = sorted(range(len(prompts)), key=prompts.__getitem__)
    trees = [_Tree()]
    for index in order:
        if len(trees[-1].tokens) >= runner.pass_tokens + len(prompts[index]):
            trees.append(_Tree())
        trees[-1].add(prompts[index])
    with runner.fp32.applied():
        logits = torch.cat([tree.logits(runner, wanted) for tree in trees])
    return logits[runner.tensor(order).argsort()]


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
        depths, ends = runner.tensor(self._depths), runner.tensor(self._last_descendants)
        queries, keys, real = map(runner.tensor, self._chunks())
        nodes, seen = queries[:, None, :, None], keys[:, None, None, :]
        descends = (seen <= nodes) & (nodes <= ends[seen]) & real.bool()[:, None, None, :]
        view = View(depths[queries], depths[keys], descends)

        def rows(tokens: Tensor, chosen: Tensor) -> Tensor:
            """[tokens, heads, dim] -> [chunks, heads, chosen, dim]"""
            picked = tokens.index_select(0, chosen.flatten())
            return picked.view(*chosen.shape, *tokens.shape[1:]).transpose(1, 2)

        def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            mixed = view.attend(layer, rows(query, queries), rows(key, keys), rows(value, keys))
            return mixed.transpose(1, 2).flatten(0, 1)[: len(query)]

        tokens, leaves = runner.tensor(self.tokens), runner.tensor(self._leaves)
        return runner.packed(tokens, depths, leaves, attend, vocabulary)

    def _chunks(self) -> tuple[list[list[int]], list[list[int]], list[list[bool]]]:
        """Runs of nodes, the keys of each, and which of those are not padding.

        A run sees only itself and the ancestors of its first node: a small part of the tree.
        """
        count, ends = len(self.tokens), self._last_descendants
        queries, keys = [], []
        for first in range(0, count, _CHUNK):
            run = list(range(first, min(first + _CHUNK, count)))
            queries.append(run + run[-1:] * (_CHUNK - len(run)))
            keys.append([node for node in range(first) if ends[node] >= first] + run)
        width = -(-max(map(len, keys)) // _VECTOR) * _VECTOR
        real = [[column < len(row) for column in range(width)] for row in keys]
        return queries, [row + [0] * (width - len(row)) for row in keys], real
