"""Leaner versions of two modules that most models copy from Llama, for packed passes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.activations import SiLUActivation
from transformers.models.llama.modeling_llama import LlamaMLP, LlamaRMSNorm

from fincad.engine.patching import Forwards

# Gives the only tokens whose results are still needed, or None for all.
Needed = Callable[[], Tensor | None]


class Fusions:
    def __init__(self, model: torch.nn.Module) -> None:
        modules: list[Any] = list(model.modules())
        self._norms: Forwards = {m: partial(_norm, m) for m in modules if _copies(m, LlamaRMSNorm)}
        mlps = (module for module in modules if _copies(module, LlamaMLP))
        self._mlps = [mlp for mlp in mlps if type(mlp.act_fn) in (SiLUActivation, torch.nn.SiLU)]

    def forwards(self, needed: Needed) -> Forwards:
        return self._norms | {mlp: partial(_mlp, mlp, needed) for mlp in self._mlps}


def _copies(module: torch.nn.Module, original: type[torch.nn.Module]) -> bool:
    """Judged by the code itself, since modules of the same name and fields differ."""
    own, known = getattr(module.forward, "__code__", None), original.forward.__code__
    parts = "co_code", "co_names", "co_consts"
    return all(getattr(own, part, None) == getattr(known, part) for part in parts)


def _norm(module: Any, hidden: Tensor) -> Tensor:
    size, epsilon, weight = hidden.shape[-1], module.variance_epsilon, module.weight
    if not (hidden.is_cpu and hidden.dtype == weight.dtype == torch.float32):
        scaled: Tensor = weight * functional.rms_norm(hidden, (size,), eps=epsilon)
        return scaled  # On a GPU that is two kernels in place of eight.
    length: Tensor = torch.linalg.vector_norm(hidden, dim=-1, keepdim=True)
    return (hidden * length.square_().div_(size).add_(epsilon).rsqrt_()).mul_(weight)


def _mlp(module: Any, needed: Needed, hidden: Tensor) -> Tensor:
    def apply(tokens: Tensor) -> Tensor:
        gate = functional.silu(module.gate_proj(tokens), inplace=True)
        result: Tensor = module.down_proj(gate.mul_(module.up_proj(tokens)))
        return result

    keep = needed()
    if keep is None or hidden.dim() != 3:  # An expert is handed a flat selection of the tokens.
        return apply(hidden)
    kept = apply(hidden[:, keep])
    return kept.new_zeros(*hidden.shape[:2], kept.shape[2]).index_copy_(1, keep, kept)
