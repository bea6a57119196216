"""The static key-value cache of one branch."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fincad.engine.attention import Layer
from fincad.engine.lanes import Lane, shared_length

_CAPACITY_STEP = 128


class Piece(NamedTuple):
    """A run of a prompt that the model has yet to read."""

    cache: "BranchCache"
    slot: int
    start: int
    tokens: list[int]
    borrows: bool  # whether everything before `start` is copied from the slot above


class BranchCache:
    """Live lanes fill the first slots. What a slot holds outlives its lane, for the next batch."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.lanes: list[Lane] = []
        self.capacity = 0
        self.shared = 0  # the length of the prefix that all lanes have in common
        self._held: list[list[int]] = []
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}

    @property
    def slots(self) -> int:
        return len(self._held)

    def reserve(self, lanes: Sequence[Lane], slots: int, room: int) -> bool:
        """Make space for the lanes, and say whether that moved the tensors."""
        needed = max((len(lane.prompt) + room for lane in lanes), default=0)
        if slots <= self.slots and needed <= self.capacity:
            return False
        self._layers = {}
        self._held = [[] for _ in range(slots)]
        self.capacity = -(-needed // _CAPACITY_STEP) * _CAPACITY_STEP
        return True

    def admit(self, lanes: Sequence[Lane], piece_tokens: int) -> Iterator[Piece]:
        """Seat the lanes, and yield the parts of their prompts that nobody has computed.

        In sorted order, a prompt's longest shared prefix is with its neighbour.
        """
        self.lanes = sorted(lanes, key=lambda lane: lane.prompt)
        if lanes:
            self.shared = shared_length(self.lanes[0].prompt[:-1], self.lanes[-1].prompt[:-1])
        for slot, lane in enumerate(self.lanes):
            lane.rewind()
            tokens = lane.prompt[: lane.fed]
            kept = shared_length(self._held[slot], tokens)
            borrowed = shared_length(self._held[slot - 1], tokens) if slot else 0
            self._held[slot] = tokens
            if borrowed > kept:
                yield Piece(self, slot, borrowed, [], borrows=True)
            for start in range(max(kept, borrowed), len(tokens), piece_tokens):
                yield Piece(self, slot, start, tokens[start : start + piece_tokens], False)

    def retain(self, live: Collection[Lane]) -> None:
        """Drop the other lanes, moving the last lane into each gap."""
        for slot in reversed(range(len(self.lanes))):
            if self.lanes[slot] in live:
                continue
            last = self.lanes.pop()
            source = len(self.lanes)
            if slot != source:
                self.lanes[slot] = last
                self._held[slot] = self._held[source]
                for pair in self._layers.values():
                    for tensor in pair:
                        tensor[slot, :, : last.fed] = tensor[source, :, : last.fed]

    def spoil(self, slot: int) -> None:
        """Note that a free slot is about to be overwritten."""
        self._held[slot] = []

    def read(self, slots: Tensor, positions: Tensor, erase: bool) -> Tensor:
        """[tokens, all their keys and values]"""
        parts = []
        for pair in self._layers.values():
            for tensor in pair:
                parts.append(tensor[slots, :, positions].flatten(1))
                if erase:
                    tensor[slots, :, positions] = tensor.new_zeros(())
        return torch.cat(parts, 1)

    def tensors(self, layer: Layer, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The layer's keys and values, each [slots, kv heads, capacity, dim]."""
        if layer.number not in self._layers:
            # Zeros, since a NaN in unused space would pass through the mask.
            self._layers[layer.number] = (
                key.new_zeros(self.slots, key.shape[1], self.capacity, key.shape[2]),
                value.new_zeros(self.slots, value.shape[1], self.capacity, value.shape[2]),
            )
        return self._layers[layer.number]

    def borrow_everywhere(self, piece: Piece) -> None:
        for pair in self._layers.values():
            borrow(piece, pair)


def borrow(piece: Piece, pair: tuple[Tensor, Tensor]) -> None:
    for tensor in pair:
        tensor[piece.slot, :, : piece.start] = tensor[piece.slot - 1, :, : piece.start]
