"""Attention over packed tokens, plugged into transformers' attention interface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface

IMPLEMENTATION = "fincad_packed"


class Layer(NamedTuple):
    number: int  # counts calls, since a model may use one module twice
    scale: float
    window: int | None
    softcap: float | None
    ordinary: bool  # causal, with no mask, bias or sink of the model's own


# (layer, query [tokens, heads, dim], key and value [tokens, kv heads, dim]) -> [tokens, heads, dim]
Attend = Callable[[Layer, Tensor, Tensor, Tensor], Tensor]

_current: ContextVar[tuple[Attend, Iterator[int]]] = ContextVar("attend")


@contextmanager
def attending(attend: Attend) -> Iterator[None]:
    token = _current.set((attend, count()))
    try:
        yield
    finally:
        _current.reset(token)


class View:
    """Which keys each query may see. It builds each mask once for all layers."""

    def __init__(
        self, queries: Tensor, keys: Tensor, related: Tensor | None = None, shared: int = 0
    ) -> None:
        """Take positions, [rows, depth] and [width] or [rows, width].

        `related` is a further filter, [rows, 1, depth, width]. The first `shared` keys and values
        are the same in every row.
        """
        self._distance = queries[:, None, :, None] - keys[..., None, None, :]
        self._shared = shared if len(queries) > 1 else 0
        self._related = related
        self._masks: dict[tuple[int | None, int], Tensor] = {}

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """[rows, heads, depth, dim] over [rows, kv heads, width, dim] -> the shape of `query`."""
        rows, heads, depth, dim = query.shape
        group = heads // key.shape[1]
        # Heads that share keys become further queries, so that the keys are never copied.
        query = query.reshape(rows, -1, group * depth, dim)
        mask = self._mask(layer.window, group, query.dtype)
        if layer.softcap is not None:
            scores = torch.tanh(query @ key.mT * (layer.scale / layer.softcap)) * layer.softcap
            mixed = (scores + mask).softmax(-1, dtype=torch.float32).to(value.dtype) @ value
        elif self._shared and depth == 1 and query.is_cpu and query.dtype == torch.float32:
            mixed = _over_shared_prefix(query * layer.scale, key, value, mask, self._shared)
        else:
            mixed = functional.scaled_dot_product_attention(
                query, key, value, mask, scale=layer.scale
            )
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


def _over_shared_prefix(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, shared: int
) -> Tensor:
    """Read the prefix once for all rows: on a CPU, a step's attention waits on memory."""
    common = torch.einsum("rhqd,hkd->rhqk", query, key[0, :, :shared])
    scores = torch.cat([common, query @ key[:, :, shared:].mT], -1)
    weights = scores.add_(mask).softmax(-1)
    mixed = weights[..., shared:] @ value[:, :, shared:]
    return mixed.add_(torch.einsum("rhqk,hkd->rhqd", weights[..., :shared], value[0, :, :shared]))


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
    attend, numbers = _current.get()
    extras = attention_mask, settings.get("s_aux"), settings.get("position_bias")
    layer = Layer(
        next(numbers),
        settings.get("scaling") or query.shape[-1] ** -0.5,
        settings.get("sliding_window") or _masked_window(module),
        settings.get("softcap"),
        getattr(module, "is_causal", True) and all(extra is None for extra in extras),
    )
    mixed = attend(layer, as_tokens(query), as_tokens(key), as_tokens(value))
    return mixed[None].contiguous(), None


def _masked_window(module: Any) -> int | None:
    """The sliding window of a model that states it only through the mask that it would build."""
    config = getattr(module, "config", None)
    if not hasattr(type(config), "sliding_window"):
        return None
    kinds = getattr(config, "layer_types", None)
    slides = kinds is None or kinds[module.layer_idx] == "sliding_attention"
    return (module.config.sliding_window or None) if slides else None


AttentionInterface.register(IMPLEMENTATION, _forward)
