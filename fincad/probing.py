"""Read how sure the model is that a stock went up."""

import datetime
from collections.abc import Sequence

import torch
from torch import Tensor

from fincad.engine.paths import Paths
from fincad.engine.runner import Runner
from fincad.engine.text import Codec
from fincad.errors import NotANumberError, is_out_of_memory, naming_memory
from fincad.prompts import LABEL_TASK, branch_text, probe_text

Subject = tuple[str, datetime.date]


class Prober:
    def __init__(self, runner: Runner, codec: Codec, paths: Paths, instruction: str) -> None:
        self._runner = runner
        self._codec = codec
        self._paths = paths
        self._instruction = instruction
        self._known: dict[Subject, float] = {}

    def p_up(self, subjects: Sequence[Subject]) -> list[float]:
        """The completion probe (Eqs. 6 and 7). Each subject is computed once."""
        new = [subject for subject in dict.fromkeys(subjects) if subject not in self._known]
        prompts = [self._codec.completion(probe_text(self._instruction, *s)) for s in new]
        self._known.update(zip(new, self._p_up(prompts), strict=True))
        return [self._known[subject] for subject in subjects]

    @property
    def dtype(self) -> str:
        """The precision that probes are computed in."""
        fp32 = self._runner.fp32
        return str(fp32.half if fp32.half and not fp32.exact else "float32").removeprefix("torch.")

    def recalls_up(self, instruction: str, subjects: Sequence[Subject]) -> list[bool]:
        """Eq. 4: the label that a prior branch led by `instruction` prefers."""
        texts = [branch_text(instruction, *subject, LABEL_TASK) for subject in subjects]
        return [p > 0.5 for p in self._p_up([self._codec.message(text) for text in texts])]

    @torch.inference_mode()
    def _p_up(self, prompts: list[list[int]]) -> list[float]:
        if not prompts:
            return []
        self._runner.check_fits(max(map(len, prompts)), 0)
        up, down = self._codec.label_tokens("up"), self._codec.label_tokens("down")
        with naming_memory(f"on {self._runner.device} while probing", self._runner.model.dtype):
            logits = self._logits(prompts, up + down).double()
        if logits.isnan().any():
            raise NotANumberError
        self._runner.fp32.warn_if_inexact()
        return (logits[:, : len(up)].amax(1) - logits[:, len(up) :].amax(1)).sigmoid().tolist()

    def _logits(self, prompts: list[list[int]], labels: list[int]) -> Tensor:
        try:
            return self._paths.next_logits(prompts, labels).cpu()
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        self._paths.release()  # The last batch's caches may be what fills the memory.
        return self._paths.next_logits(prompts, labels).cpu()
