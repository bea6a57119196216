"""Attention over packed tokens, plugged into transformers' attention interface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface

IMPLEMENTATION = "fincad_packed"


class Layer(NamedTuple):
    module: torch.nn.Module
    scale: float
    window: int | None
    softcap: float | None


# (layer, query [tokens, heads, dim], key and value [tokens, kv heads, dim]) -> [tokens, heads, dim]
Attend = Callable[[Layer, Tensor, Tensor, Tensor], Tensor]

_current: ContextVar[Attend] = ContextVar("attend")


@contextmanager
def attending(attend: Attend) -> Iterator[None]:
    token = _current.set(attend)
    try:
        yield
    finally:
        _current.reset(token)


class View:
    """Which keys each query may see. It builds each mask once for all layers."""

    def __init__(self, queries: Tensor, keys: Tensor, related: Tensor | None = None) -> None:
        """Take positions, [rows, depth] and [width], and optionally a [depth, width] filter."""
        self._distance = queries[:, None, :, None] - keys  # [rows, 1, depth, width]
        self._related = related
        self._masks: dict[tuple[int | None, int], Tensor] = {}

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """[rows, heads, depth, dim] over [rows, kv heads, width, dim] -> the shape of `query`."""
        rows, heads, depth, dim = query.shape
        group = heads // key.shape[1]
        # Heads that share keys become further queries, so that the keys are never copied.
        query = query.reshape(rows, -1, group * depth, dim)
        mask = self._mask(layer.window, group, query.dtype)
        if layer.softcap is None:
            mixed = functional.scaled_dot_product_attention(
                query, key, value, mask, scale=layer.scale
            )
        else:
            scores = torch.tanh(query @ key.mT * (layer.scale / layer.softcap)) * layer.softcap
            mixed = (scores + mask).softmax(-1, dtype=torch.float32).to(value.dtype) @ value
        return mixed.reshape(rows, heads, depth, -1)

    def _mask(self, window: int | None, group: int, dtype: torch.dtype) -> Tensor:
        if (window, group) not in self._masks:
            visible = self._distance >= 0
            if window is not None:
                visible &= self._distance < window
            if self._related is not None:
                visible &= self._related
            mask = torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
            self._masks[window, group] = mask.repeat(1, 1, group, 1)
        return self._masks[window, group]


def as_row(tokens: Tensor) -> Tensor:
    """[tokens, heads, dim] -> [1, heads, tokens, dim]"""
    return tokens.transpose(0, 1)[None]


def as_tokens(row: Tensor) -> Tensor:
    """[1, heads, tokens, dim] -> [tokens, heads, dim]"""
    return row[0].transpose(0, 1)


def _forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **settings: Any,
) -> tuple[Tensor, None]:
    scale = settings.get("scaling") or query.shape[-1] ** -0.5
    layer = Layer(module, scale, settings.get("sliding_window"), settings.get("softcap"))
    mixed = _current.get()(layer, as_tokens(query), as_tokens(key), as_tokens(value))
    return mixed[None].contiguous(), None


AttentionInterface.register(IMPLEMENTATION, _forward)
