"""The matrix products of a pass, which are most of its time on a CPU."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from fincad.engine.patching import Forwards
from fincad.engine.precision import is_quantised

_VECTORS = torch.backends.cpu.get_cpu_capability()
_ONEDNN = _VECTORS in ("AVX2", "AVX512") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_FEW_TOKENS = range(4, 33)


def linear(hidden: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    tokens = hidden.numel() // hidden.shape[-1]
    if tokens and _suits_onednn(weight) and hidden.dtype == weight.dtype:
        # torch sends fp32 products to MKL, which on AMD's AVX-512 runs at half oneDNN's speed.
        if _VECTORS == "AVX512":
            return _onednn(hidden, weight, bias)
        # Both libraries repack their second operand, so let that be the small one.
        if tokens in _FEW_TOKENS and weight.is_contiguous():
            columns = hidden.reshape(tokens, -1).T.contiguous()
            product = _onednn(weight, columns.T, None).T.contiguous()
            return (product if bias is None else product.add_(bias)).view(*hidden.shape[:-1], -1)
    return functional.linear(hidden, weight, bias)


def is_ordinary(module: torch.nn.Module) -> bool:
    """Whether `linear` can stand in for it: no adapter, quantisation or offloading is in play."""
    hooked = "forward" in vars(module)
    return type(module) is torch.nn.Linear and not (hooked or is_quantised(module))


def faster_linears(model: torch.nn.Module) -> Forwards:
    def forward(layer: torch.nn.Linear) -> Callable[[Tensor], Tensor]:
        return lambda hidden: linear(hidden, layer.weight, layer.bias)

    layers = (module for module in model.modules() if isinstance(module, torch.nn.Linear))
    return {
        layer: forward(layer)
        for layer in layers
        if is_ordinary(layer) and _suits_onednn(layer.weight)
    }


def _onednn(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
    return product


def _suits_onednn(weight: Tensor) -> bool:
    enabled = _ONEDNN and bool(torch.backends.mkldnn.enabled)
    return enabled and weight.is_cpu and weight.dtype == torch.float32
