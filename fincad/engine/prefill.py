"""Read prompts into the cache, without padding and without logits."""

from collections.abc import Iterable
from contextlib import suppress

import torch
from torch import Tensor

from fincad.engine.attention import Layer, View, as_row, as_tokens
from fincad.engine.cache import Piece, borrow
from fincad.engine.runner import Runner


class _CacheFilled(Exception):
    """Ends a pass at the last layer's keys and values: the rest of it would only serve logits."""


def prefill(runner: Runner, pieces: Iterable[Piece]) -> None:
    waiting: list[Piece] = []
    for piece in pieces:
        if piece.borrows and not waiting:
            piece.cache.borrow_everywhere(piece)
            continue
        waiting.append(piece)
        if sum(len(piece.tokens) for piece in waiting) >= runner.pass_tokens:
            _read(runner, waiting)
            waiting = []
    if waiting:
        _read(runner, waiting)


def _read(runner: Runner, pieces: list[Piece]) -> None:
    spans = [
        torch.arange(piece.start + len(piece.tokens), device=runner.device) for piece in pieces
    ]
    positions = [span[piece.start :] for piece, span in zip(pieces, spans, strict=True)]
    views = [View(new[None], span) for new, span in zip(positions, spans, strict=True)]

    def attend(layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        mixed, offset = [], 0
        last = layer.number == runner.layers - 1
        # In order, so that a piece may borrow what the piece before it has just written.
        for piece, view in zip(pieces, views, strict=True):
            pair = piece.cache.tensors(layer, key, value)
            if piece.borrows:
                borrow(piece, pair)
                continue
            own = slice(offset, offset + len(piece.tokens))
            offset, end = own.stop, piece.start + len(piece.tokens)
            keys, values = (tensor[piece.slot : piece.slot + 1, :, :end] for tensor in pair)
            keys[:, :, piece.start :] = as_row(key[own])
            values[:, :, piece.start :] = as_row(value[own])
            if not last:
                mixed.append(as_tokens(view.attend(layer, as_row(query[own]), keys, values)))
        if last:
            raise _CacheFilled
        return torch.cat(mixed)

    tokens = runner.tensor([token for piece in pieces for token in piece.tokens])
    with suppress(_CacheFilled):
        runner.packed(tokens, torch.cat(positions), runner.tensor([]), attend)
