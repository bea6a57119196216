"""One decoding step: both branches of every live row in a single pass."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from fincad.engine.attention import Layer, View
from fincad.engine.cache import BranchCache
from fincad.engine.graphs import Graphs
from fincad.engine.lanes import Lane
from fincad.engine.prefill import prefill
from fincad.engine.runner import Runner

# A step that feeds forced tokens is padded to one shape: this deep, and these tokens for each row.
_BULK_DEPTH = 16
_BULK_TOKENS = 4


class Block(NamedTuple):
    """The shape of one branch's part in a step."""

    cache: BranchCache
    tokens: int
    rows: int
    depth: int  # the most tokens that one row feeds
    width: int  # how much of the cache is looked at
    shared: int = 0  # how much of that is the same in every row


class Entry(NamedTuple):
    token: int
    position: int
    slot: int
    column: int  # its place among the tokens that its row feeds in this step


class PackedStepper:
    def __init__(self, runner: Runner, graphs: Graphs | None = None) -> None:
        self._runner = runner
        self._graphs = graphs
        self._caches = BranchCache(), BranchCache()
        self._room = 0

    def start(self, contexts: Sequence[Lane], priors: Sequence[Lane], room: int) -> None:
        self._room = room
        if self._graphs:
            self._graphs.follow(self._runner.model)
        branches = list(zip(self._caches, (contexts, priors), strict=True))
        for cache, lanes in branches:
            # Graphs die when a cache moves, so leave a slot for every row that may want a prior.
            slots = len(contexts if self._graphs and lanes else lanes)
            if cache.reserve(lanes, slots, room) and self._graphs:
                self._graphs.clear()
        # Short pieces skip most of the attention that the causal mask would throw away.
        size = self._runner.pass_tokens // 4
        pieces = (piece for cache, lanes in branches for piece in cache.admit(lanes, size))
        prefill(self._runner, pieces)

    def step(self, lanes: Sequence[Lane]) -> Tensor:
        for cache in self._caches:
            cache.retain(set(lanes))
        step = _Step(self._runner, tuple(_block(cache) for cache in self._caches if cache.lanes))
        graphs = self._graphs
        if not (graphs and (padded := step.padded()) and graphs.admits(padded)):
            return step.forward(self._plan(step.blocks, lanes))
        if (logits := graphs.run(padded, self._plan(padded.blocks, lanes))) is not None:
            return logits[: len(lanes)]
        # The graphs have been given up, and what they wrote cannot be trusted.
        contexts, priors = (cache.lanes for cache in self._caches)
        self.clear()
        self.start(contexts, priors, self._room)
        return self.step(lanes)

    def clear(self) -> None:
        if self._graphs:
            self._graphs.clear()
        for cache in self._caches:
            cache.clear()

    def _plan(self, blocks: Sequence[Block], lanes: Sequence[Lane]) -> Tensor:
        """All that a step needs, in one copy to the device: its entries, then whose logits."""
        entries: list[Entry] = []
        last: dict[Lane, int] = {}
        for cache, tokens, rows, depth, *_ in blocks:
            end = len(entries) + tokens
            for slot, lane in enumerate(cache.lanes):
                feed = lane.unread()
                entries += [Entry(token, lane.fed + i, slot, i) for i, token in enumerate(feed)]
                last[lane] = len(entries) - 1
                lane.fed += len(feed)
            if depth == 1:
                for slot in range(len(cache.lanes), rows):
                    cache.spoil(slot)
                    entries.append(Entry(0, 0, slot, 0))
            entries += entries[-1:] * (end - len(entries))  # To read a token twice changes nothing.
        keep = [last[lane] for lane in lanes]
        keep += [0] * (sum(block.rows for block in blocks) - len(keep))
        return self._runner.tensor([*chain.from_iterable(entries), *keep])


def _block(cache: BranchCache) -> Block:
    feeds = [len(lane.unread()) for lane in cache.lanes]
    width = max(len(lane.prompt) + len(lane.reply) for lane in cache.lanes)
    return Block(cache, sum(feeds), len(feeds), max(feeds), width, cache.shared)


class _Step(NamedTuple):
    runner: Runner
    blocks: tuple[Block, ...]

    def padded(self) -> "_Step | None":
        """The same step in one of few shapes. None if it feeds too much to gain from a graph."""
        depth = _BULK_DEPTH if any(block.depth > 1 for block in self.blocks) else 1
        blocks = []
        for block in self.blocks:
            rows = min(1 << (block.rows - 1).bit_length(), block.cache.slots)
            tokens = rows if depth == 1 else max(rows * _BULK_TOKENS, depth)
            if block.tokens > tokens or block.depth > depth:
                return None
            blocks.append(Block(block.cache, tokens, rows, depth, block.cache.capacity))
        return self._replace(blocks=tuple(blocks))

    def forward(self, plan: Tensor) -> Tensor:
        """[rows of all blocks, vocabulary]. It reads no value back, so it can be captured."""
        entries, sizes = self._entries(plan)
        parts = list(map(_BlockAttention, self.blocks, entries.split(sizes)))

        def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            cut = zip(parts, query.split(sizes), key.split(sizes), value.split(sizes), strict=True)
            return torch.cat([part(layer, q, k, v) for part, q, k, v in cut])

        return self.runner.packed(entries[:, 0], entries[:, 1], plan[entries.numel() :], attend)

    def written(self, plan: Tensor, erase: bool = False) -> Tensor:
        entries, sizes = self._entries(plan)
        parts = []
        for block, own in zip(self.blocks, entries.split(sizes), strict=True):
            _, positions, slots, _ = own.T
            parts.append(block.cache.read(slots, positions, erase))
        return torch.cat(parts).float()

    def _entries(self, plan: Tensor) -> tuple[Tensor, list[int]]:
        """[tokens, the fields of an entry], and how many are each block's."""
        sizes, fields = [block.tokens for block in self.blocks], len(Entry._fields)
        return plan[: fields * sum(sizes)].view(-1, fields), sizes


class _BlockAttention:
    def __init__(self, block: Block, entries: Tensor) -> None:
        self._block = block
        _, self._positions, self._slots, self._columns = entries.T.contiguous()
        grid = entries.new_zeros(block.rows, block.depth)
        grid[self._slots, self._columns] = self._positions
        keys = torch.arange(block.width, device=entries.device)
        self._view = View(grid, keys, shared=block.shared)

    def __call__(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        cache, _, rows, depth, width, _ = self._block
        keys, values = cache.tensors(layer, key, value)
        keys[self._slots, :, self._positions] = key
        values[self._slots, :, self._positions] = value
        seen = keys[:rows, :, :width], values[:rows, :, :width]
        if depth == 1:
            return self._view.attend(layer, query[:, :, None], *seen)[:, :, 0]
        grid = query.new_zeros(rows, query.shape[1], depth, query.shape[2])
        grid[self._slots, :, self._columns] = query
        return self._view.attend(layer, grid, *seen)[self._slots, :, self._columns]
