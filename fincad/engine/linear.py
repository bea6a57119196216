"""The matrix products of a pass, which are most of its time on a CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional

Forwards = dict[torch.nn.Module, Callable[[Tensor], Tensor]]

# torch sends fp32 products to MKL, which on AMD's AVX-512 runs at half the speed of oneDNN.
_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)


def linear(hidden: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not (_suits_onednn(weight) and hidden.numel()):
        return functional.linear(hidden, weight, bias)
    product: Tensor = torch.ops.mkldnn._linear_pointwise(hidden, weight, bias, "none", [], "")
    return product


def faster_linears(model: torch.nn.Module) -> Forwards:
    def forward(layer: torch.nn.Linear) -> Callable[[Tensor], Tensor]:
        return lambda hidden: linear(hidden, layer.weight, layer.bias)

    return {
        module: forward(module)
        for module in model.modules()
        if type(module) is torch.nn.Linear and _suits_onednn(module.weight)
    }


@contextmanager
def replaced(forwards: Forwards) -> Iterator[None]:
    """Swap the modules' forward methods for a while: the model stays the caller's own."""
    hooked = {module: module.forward for module in forwards if "forward" in vars(module)}
    for module, forward in forwards.items():
        vars(module)["forward"] = forward
    try:
        yield
    finally:
        for module in forwards:
            del vars(module)["forward"]
        for module, forward in hooked.items():
            vars(module)["forward"] = forward


def _suits_onednn(weight: Tensor) -> bool:
    enabled = _ONEDNN and bool(torch.backends.mkldnn.enabled)
    return enabled and weight.is_cpu and weight.dtype == torch.float32
