"""Take the fastest path that passes its check, and say so when that is not the first."""

import warnings
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from fincad.engine import graphs
from fincad.engine.check import Check
from fincad.engine.lanes import PlainStepper, Stepper
from fincad.engine.runner import Runner
from fincad.engine.step import PackedStepper
from fincad.engine.tree import tree_logits
from fincad.errors import FallbackWarning, FinCADError

_PLAIN = "on the plain path, which is much slower"


class Paths:
    def __init__(self, runner: Runner, cuda_graphs: bool | None) -> None:
        possible = runner.packable and graphs.available(runner.device)
        if cuda_graphs and not possible:
            raise FinCADError("CUDA graphs need a GPU, and a model with ordinary attention")
        self._runner = runner
        self._graphs = possible and cuda_graphs is not False
        self._stepper: Stepper | None = None if runner.packable else PlainStepper(runner)
        self._trees: bool | None = None if runner.packable else False

    def stepper(self) -> Stepper:
        if self._stepper is None:
            self._stepper, notice = self._choose_stepper()
            if notice:
                warnings.warn(notice, FallbackWarning, stacklevel=2)
        return self._stepper

    def release(self) -> None:
        """Free the caches and the graphs."""
        if self._stepper is not None:
            self._stepper.clear()

    def next_logits(self, prompts: Sequence[list[int]], vocabulary: list[int]) -> Tensor:
        """[prompts, vocabulary], computed in fp32 whatever the model's dtype."""
        runner = self._runner
        if self._trees is None:
            problem = self._check.of_probes()
            self._trees = problem is None
            if problem:
                warnings.warn(_notice(f"probing {_PLAIN}", problem), FallbackWarning, stacklevel=2)
        if self._trees:
            return tree_logits(runner, prompts, vocabulary)
        wanted = runner.tensor(vocabulary)
        return runner.fp32.attempt(
            lambda: torch.stack([runner.uncached([prompt], 1)[0, -1, wanted] for prompt in prompts])
        )

    @cached_property
    def _check(self) -> Check:
        return Check(self._runner)

    def _choose_stepper(self) -> tuple[Stepper, str | None]:
        runner, check = self._runner, self._check
        notice = None
        if self._graphs:
            stepper = PackedStepper(runner, graphs.Graphs(runner.device, check.of_replay))
            if not (problem := check.of_steps(stepper)):
                return stepper, None
            notice = _notice("decoding without CUDA graphs, which is slower", problem)
        stepper = PackedStepper(runner)
        if not (problem := check.of_steps(stepper)):
            return stepper, notice
        return PlainStepper(runner), _notice(f"decoding {_PLAIN}", problem)


def _notice(consequence: str, problem: str) -> str:
    return f"{consequence}: the fast path failed its check against the model ({problem})"
