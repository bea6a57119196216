"""Replay decoding steps as CUDA graphs: few of them, and each checked before it is believed."""

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from fincad.errors import FallbackWarning, first_line, is_out_of_memory

MAX_GRAPHS = 32
# Graphs die with the cache that they point into, so a long run may earn new ones, slowly.
_STEPS_TO_EARN_A_CAPTURE = 1000


def available(device: torch.device) -> bool:
    return device.type == "cuda"


class Step(Protocol):
    """A step of one shape, whatever its plan. Equal steps share a graph."""

    def __hash__(self) -> int: ...

    def forward(self, plan: Tensor) -> Tensor:
        """Write to the caches, and give the logits. To do so twice is harmless."""

    def written(self, plan: Tensor, erase: bool = False) -> Tensor:
        """What the caches hold where the step writes, a row for each token."""


@dataclass
class _Graph:
    graph: torch.cuda.CUDAGraph
    plan: Tensor  # the memory that it reads
    logits: Tensor  # and writes. Any graph of the pool may overwrite it
    checked: bool = False


class Graphs:
    def __init__(self, device: torch.device, check: Callable[[Tensor, Tensor], str | None]) -> None:
        self._device = device
        self._check = check
        # One stream for all, since the pool reuses memory only within a stream.
        self._stream = torch.cuda.Stream(device)
        self._graphs: dict[Step, _Graph] = {}
        self._steps = self._captures = 0
        self._failed = False
        self._addresses: list[int] = []

    def clear(self) -> None:
        self._graphs = {}

    def follow(self, model: torch.nn.Module) -> None:
        """Drop the graphs if the weights have moved: a replay would read their old memory."""
        addresses = [tensor.data_ptr() for tensor in (*model.parameters(), *model.buffers())]
        if addresses != self._addresses:
            self._addresses = addresses
            self.clear()

    def admits(self, step: Step) -> bool:
        """Whether the step has a graph, or may get one. Ask once a step."""
        self._steps += 1
        allowed = MAX_GRAPHS + self._steps // _STEPS_TO_EARN_A_CAPTURE
        has_room = len(self._graphs) < MAX_GRAPHS and self._captures < allowed
        return not self._failed and (step in self._graphs or has_room)

    def run(self, step: Step, plan: Tensor) -> Tensor | None:
        """The step's logits, valid until the next call.

        None means that a replay went wrong, and may have written anywhere in the caches.
        """
        logits: Tensor | None
        with torch.cuda.device(self._device):
            if step not in self._graphs:
                logits, problem = self._add(step, plan)
            elif self._graphs[step].checked:
                return _replay(self._graphs[step], plan)
            else:
                logits, problem = self._verify(step, plan)
        if problem:
            self._failed = True
            self.clear()
            notice = f"decoding without CUDA graphs, which is slower: {problem}"
            warnings.warn(f"{notice}. Turn `cuda_graphs` off to skip them", FallbackWarning, 2)
        return logits

    def _add(self, step: Step, plan: Tensor) -> tuple[Tensor, str | None]:
        self._captures += 1
        # This pass also allocates the caches, which a capture must not. It stays off the capture's
        # stream, so that cuBLAS takes that stream's workspace from the graphs' pool: torch frees
        # workspaces when other code compiles or drops a graph, and a replay would still use one.
        logits, waits = _noting_waits(lambda: step.forward(plan))
        if waits:
            return logits, "the model reads values back from the GPU within a step"
        main = torch.cuda.current_stream()
        self._stream.wait_stream(main)
        try:
            with torch.cuda.stream(self._stream):
                self._graphs[step] = self._capture(step, plan)
        except Exception as error:
            cause = "out of memory" if is_out_of_memory(error) else first_line(error)
            return logits, f"a capture failed ({cause})"
        finally:
            main.wait_stream(self._stream)
        return logits, None

    def _capture(self, step: Step, plan: Tensor) -> _Graph:
        """By hand, since `torch.cuda.graph` stays on its own stream when a capture fails."""
        # A pool cannot be used again once its last graph is gone, so take it from a live one.
        pool = next((held.graph.pool() for held in self._graphs.values()), None)
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # The pool cannot take what the allocator has cached.
        gc.disable()  # To free an old graph would spoil the capture.
        try:
            # It makes tensors for the default generator, which the caller's own graphs update.
            with torch.inference_mode(False):
                graph.capture_begin(pool=pool, capture_error_mode="thread_local")
            try:
                logits = step.forward(plan)
            except BaseException:
                with suppress(RuntimeError):  # The first error is the one that says why.
                    graph.capture_end()
                raise
            graph.capture_end()
        finally:
            if collecting:
                gc.enable()
        return _Graph(graph, plan, logits)

    def _verify(self, step: Step, plan: Tensor) -> tuple[Tensor | None, str | None]:
        """The first replay has another plan than the capture had, so it shows what was frozen."""
        held, logits = self._graphs[step], step.forward(plan)
        written = step.written(plan, erase=True)  # The graph must do its own writes.
        try:
            mismatch = (
                self._check(_replay(held, plan), logits)
                or self._check(step.written(plan), written)
                or self._check(_replay(held, plan), logits)  # It reads what the first has left.
            )
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            mismatch = first_line(error)
        if mismatch:
            return None, f"a replayed step failed its check ({mismatch})"
        held.checked = True
        return logits, None


def _replay(held: _Graph, plan: Tensor) -> Tensor:
    held.plan.copy_(plan)
    held.graph.replay()
    return held.logits


def _noting_waits(work: Callable[[], Tensor]) -> tuple[Tensor, bool]:
    """Also say whether the host waited for the GPU.

    That would abort a capture, from which older releases of torch do not wholly recover.
    """
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            result = work()
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    return result, any("called a synchronizing" in str(each.message) for each in caught)
