"""Change the caller's model, or torch's settings, for the length of a pass."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

Forwards = dict[torch.nn.Module, Callable[..., Any]]


@contextmanager
def replaced(methods: Mapping[Any, Callable[..., Any]], name: str = "forward") -> Iterator[None]:
    """Swap a method of each object for a while: the model stays the caller's own."""
    hooked = {owner: vars(owner)[name] for owner in methods if name in vars(owner)}
    for owner, method in methods.items():
        vars(owner)[name] = method
    try:
        yield
    finally:
        for owner in methods:
            del vars(owner)[name]
        for owner, method in hooked.items():
            vars(owner)[name] = method


class _ProcessSetting:
    """A setting of the whole process, which the last thread to leave puts back."""

    def __init__(self, change: Callable[[ExitStack], None]) -> None:
        self._change = change
        self._undo = ExitStack()
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._change(self._undo)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


def _exclude_cudnn_attention(undo: ExitStack) -> None:
    """It plans each new shape anew, and is reported to corrupt long generations."""
    cuda = torch.backends.cuda
    undo.callback(cuda.enable_cudnn_sdp, cuda.cudnn_sdp_enabled())
    cuda.enable_cudnn_sdp(False)


def _exclude_tf32(undo: ExitStack) -> None:
    """TF32 keeps no more digits than fp16. torch refuses a mix of its two ways to ask for it."""
    try:
        precision = torch.get_float32_matmul_precision()
    except RuntimeError:
        backends: Any = torch.backends
        for products in (backends.cuda.matmul, backends.mkldnn.matmul):
            # What is inherited reads as if it were set here, and must go on being inherited.
            inherits = products.fp32_precision == backends.fp32_precision
            before = "none" if inherits else products.fp32_precision
            undo.callback(setattr, products, "fp32_precision", before)
            products.fp32_precision = "ieee"
        return
    if precision != "highest":
        undo.callback(torch.set_float32_matmul_precision, precision)
        torch.set_float32_matmul_precision("highest")


without_cudnn_attention = _ProcessSetting(_exclude_cudnn_attention)
without_tf32 = _ProcessSetting(_exclude_tf32)
