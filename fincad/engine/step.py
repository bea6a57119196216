"""One decoding step: both branches of every live row in a single pass."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fincad.engine.attention import Layer, View
from fincad.engine.cache import BranchCache
from fincad.engine.lanes import Lane
from fincad.engine.prefill import prefill
from fincad.engine.runner import Runner

# Turns a function of fixed tensors into one that repeats its work on their current contents.
Capture = Callable[[Callable[[], Tensor], torch.device], Callable[[], Tensor]]


class Block(NamedTuple):
    """The shape of one branch's part in a step."""

    cache: BranchCache
    tokens: int
    rows: int
    depth: int  # the most tokens that one row feeds
    width: int  # how much of the cache is looked at


class Entry(NamedTuple):
    token: int
    position: int
    slot: int
    column: int  # its place among the tokens that its row feeds in this step


class PackedStepper:
    def __init__(self, runner: Runner, capture: Capture | None = None) -> None:
        self._runner = runner
        self._capture = capture
        self._replays: dict[tuple[Block, ...], tuple[Tensor, Tensor, Callable[[], Tensor]]] = {}
        self._caches = BranchCache(), BranchCache()

    def start(self, contexts: Sequence[Lane], priors: Sequence[Lane], room: int) -> None:
        branches = list(zip(self._caches, (contexts, priors), strict=True))
        for cache, lanes in branches:
            if cache.reserve(lanes, room):
                self._replays.clear()
        # Short pieces skip most of the attention that the causal mask would throw away.
        size = self._runner.pass_tokens // 4
        pieces = (piece for cache, lanes in branches for piece in cache.admit(lanes, size))
        prefill(self._runner, pieces)

    def step(self, lanes: Sequence[Lane]) -> Tensor:
        entries: list[Entry] = []
        last: dict[Lane, int] = {}
        blocks = []
        for cache in self._caches:
            cache.retain(set(lanes))
            if cache.lanes:
                blocks.append(self._lay_out(cache, entries, last))
        plan = self._runner.tensor(entries)
        keep = [last[lane] for lane in lanes]
        if self._capture is None:
            return _forward(self._runner, blocks, plan, self._runner.tensor(keep))
        keep += [0] * (sum(block.rows for block in blocks) - len(keep))
        return self._replay(self._capture, tuple(blocks), plan, keep)[: len(lanes)]

    def clear(self) -> None:
        self._replays.clear()
        self._caches = BranchCache(), BranchCache()

    def _lay_out(self, cache: BranchCache, entries: list[Entry], last: dict[Lane, int]) -> Block:
        """Add the branch's unread tokens to `entries`, and each lane's final one to `last`."""
        first = len(entries)
        feeds = [lane.unread() for lane in cache.lanes]
        depth = max(map(len, feeds))
        if self._capture:
            depth = _power_of_two(depth)
        for slot, (lane, feed) in enumerate(zip(cache.lanes, feeds, strict=True)):
            entries += [Entry(token, lane.fed + i, slot, i) for i, token in enumerate(feed)]
            last[lane] = len(entries) - 1
            lane.fed += len(feed)
            if self._capture:  # Reading a token twice changes nothing, and fixes the shape.
                entries += [entries[-1]] * (depth - len(feed))
        rows, width = len(feeds), max(lane.fed for lane in cache.lanes)
        if self._capture:
            rows, width = min(_power_of_two(rows), cache.slots), cache.capacity
            for slot in range(len(feeds), rows):
                cache.spoil(slot)
                entries += [Entry(0, 0, slot, 0)] * depth
        return Block(cache, len(entries) - first, rows, depth, width)

    def _replay(
        self, capture: Capture, blocks: tuple[Block, ...], plan: Tensor, keep: list[int]
    ) -> Tensor:
        kept = self._runner.tensor(keep)
        if blocks not in self._replays:
            replay = capture(partial(_forward, self._runner, blocks, plan, kept), plan.device)
            self._replays[blocks] = plan, kept, replay
        fixed_plan, fixed_kept, replay = self._replays[blocks]
        fixed_plan.copy_(plan)
        fixed_kept.copy_(kept)
        return replay()


def _forward(runner: Runner, blocks: Sequence[Block], plan: Tensor, keep: Tensor) -> Tensor:
    """[entries, 4] -> [keep, vocabulary]. It reads no value back, so it can be captured."""
    sizes = [block.tokens for block in blocks]
    parts = [_BlockAttention(*pair) for pair in zip(blocks, plan.split(sizes), strict=True)]

    def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        split = zip(parts, query.split(sizes), key.split(sizes), value.split(sizes), strict=True)
        return torch.cat([part(layer, q, k, v) for part, q, k, v in split])

    return runner.packed(plan[:, 0], plan[:, 1], keep, attend)


class _BlockAttention:
    def __init__(self, block: Block, plan: Tensor) -> None:
        self._block = block
        _, self._positions, self._slots, self._columns = plan.unbind(1)
        grid = plan.new_zeros(block.rows, block.depth)
        grid[self._slots, self._columns] = self._positions
        self._view = View(grid, torch.arange(block.width, device=plan.device))

    def __call__(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        cache, _, rows, depth, width = self._block
        keys, values = cache.tensors(layer, key, value)
        keys[self._slots, :, self._positions] = key
        values[self._slots, :, self._positions] = value
        seen = keys[:rows, :, :width], values[:rows, :, :width]
        if depth == 1:
            return self._view.attend(layer, query[:, :, None], *seen)[:, :, 0]
        grid = query.new_zeros(rows, query.shape[1], depth, query.shape[2])
        grid[self._slots, :, self._columns] = query
        return self._view.attend(layer, grid, *seen)[self._slots, :, self._columns]


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def capture_cuda_graph(forward: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    stream, graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):
        forward()  # allocates caches and picks kernels; repeating a step is harmless
    torch.cuda.current_stream(device).wait_stream(stream)
    with torch.cuda.device(device), torch.cuda.graph(graph, stream=stream):
        logits = forward()

    def replay() -> Tensor:
        graph.replay()
        return logits

    return replay
