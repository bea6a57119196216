"""Run a 16-bit model in fp32, holding one widened weight at a time.

Widening is exact, so the result is that of the same weights in an fp32 model. It is done beneath
the modules, at torch's operators, since many models cast to the dtype of their own weights.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map, tree_map_only

from fincad.engine.patching import replaced, without_tf32
from fincad.errors import FallbackWarning, first_line, is_out_of_memory

T = TypeVar("T")

_HALVES = torch.bfloat16, torch.float16
_FLOATS = (*_HALVES, torch.float32, torch.float64)
_aten = torch.ops.aten
_LOOKUPS = {_aten.embedding, _aten.index, _aten.index_select}
_NOISIER = "so adaptive strengths carry 16-bit rounding"


class Fp32:
    def __init__(self, model: torch.nn.Module) -> None:
        self.half = next((p.dtype for p in model.parameters() if p.dtype in _HALVES), None)
        self._quantised = [module for module in model.modules() if is_quantised(module)]
        # accelerate's hooks fetch offloaded weights, and must store them as they were.
        self._hooks = [vars(m)["_hf_hook"] for m in model.modules() if "_hf_hook" in vars(m)]
        self._refusal: str | None = None
        self._applying = False

    @property
    def exact(self) -> bool:
        return not (self._quantised or self._refusal)

    def attempt(self, work: Callable[[], T]) -> T:
        """Do the work in fp32, unless the model has a kernel that takes only 16 bits."""
        try:
            with self.applied():
                return work()
        except Exception as error:
            if is_out_of_memory(error) or self._refusal or not self.half:
                raise
            refusal = first_line(error)
        result = work()
        self._refusal = refusal
        return result

    def warn_if_inexact(self) -> None:
        if self._refusal:
            notice = f"this model cannot be probed in fp32 ({self._refusal}), {_NOISIER}"
        elif self._quantised and self.half:
            notice = f"the model's quantised layers cannot be probed in fp32, {_NOISIER}"
        else:
            return
        warnings.warn(notice, FallbackWarning, stacklevel=2)

    @contextmanager
    def applied(self) -> Iterator[None]:
        with without_tf32:
            if self._applying or self._refusal or not self.half:
                yield
                return
            mode, hooks = _Widening(), self._hooks  # type: ignore[no-untyped-call]
            narrow = {m: mode.in_dtype(m.forward, self.half) for m in self._quantised}
            with (
                replaced({h: mode.exempt(h.pre_forward) for h in hooks}, "pre_forward"),
                replaced({h: mode.exempt(h.post_forward) for h in hooks}, "post_forward"),
                replaced(narrow),
                mode,
            ):
                self._applying = True
                try:
                    yield
                finally:
                    self._applying = False


def is_quantised(module: torch.nn.Module) -> bool:
    """Whether the module keeps its own weights as anything but ordinary floats."""
    stored = [tensor for name, tensor in module.named_buffers(recurse=False) if "weight" in name]
    return any(
        type(tensor) not in (Tensor, torch.nn.Parameter) or tensor.dtype not in _FLOATS
        for tensor in (*module.parameters(recurse=False), *stored)
    )


class _Widening(TorchDispatchMode):
    _active = True

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not self._active or (op.is_view and op.overloadpacket is not _aten.to):
            return op(*args, **kwargs)
        if op.overloadpacket in _LOOKUPS:  # a few rows of what may be the largest weight
            return _widened(op(*args, **kwargs))
        written = 1 if op._schema.is_mutable else 0
        rest, kwargs = tree_map(_widened, (args[written:], kwargs))
        return op(*args[:written], *rest, **kwargs)

    def exempt(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            active, self._active = self._active, False
            try:
                return function(*args, **kwargs)
            finally:
                self._active = active

        return call

    def in_dtype(self, forward: Callable[..., Any], dtype: torch.dtype) -> Callable[..., Any]:
        """A quantised kernel may read its input as 16 bits without looking."""

        def narrowed(tensor: Tensor) -> Tensor:
            return tensor.to(dtype) if tensor.dtype == torch.float32 else tensor

        def call(*args: Any, **kwargs: Any) -> Any:
            args, kwargs = tree_map_only(Tensor, narrowed, (args, kwargs))
            return forward(*args, **kwargs)

        return lambda *args, **kwargs: tree_map(_widened, self.exempt(call)(*args, **kwargs))


def _widened(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.float() if value.dtype in _HALVES else value
    return torch.float32 if isinstance(value, torch.dtype) and value in _HALVES else value
