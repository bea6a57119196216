"""FinCAD inside transformers' own `generate`."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import LogitsProcessor

from fincad.engine.lanes import Lane, PlainStepper
from fincad.engine.runner import Runner
from fincad.engine.sampling import blend
from fincad.errors import FinCADError, naming_memory


class FinCADLogitsProcessor(LogitsProcessor):
    """Subtracts the prior branch from the scores. Get one from `FinCAD.logits_processor`."""

    def __init__(
        self, runner: Runner, priors: Sequence[list[int]], strengths: Sequence[float]
    ) -> None:
        self.strengths = tuple(strengths)
        self._runner = runner
        self._priors = priors
        self._stepper = PlainStepper(runner)
        self._lanes: dict[int, Lane] = {}
        self._prompts = torch.empty(0, 0)
        self._length = 0

    @torch.no_grad()
    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        # Beams and returned sequences repeat each prompt's row.
        copies, rest = divmod(len(input_ids), len(self.strengths))
        if rest:
            raise FinCADError(
                f"the processor has {len(self.strengths)} priors for {len(input_ids)} rows"
            )
        strengths = [strength for strength in self.strengths for _ in range(copies)]
        if not self._follows_last_call(input_ids):
            self._prompts = input_ids.clone()
            rows = [row for row, strength in enumerate(strengths) if strength > 0]
            self._lanes = {row: Lane(self._priors[row // copies]) for row in rows}
        self._length = input_ids.shape[1]
        if not self._lanes:
            return scores
        replies = input_ids[:, self._prompts.shape[1] :].tolist()
        for row, lane in self._lanes.items():
            lane.reply = replies[row]
            self._runner.check_fits(len(lane.prompt), len(lane.reply))
        where = f"on {self._runner.device} in the prior branch"
        remedies = "give `generate` fewer rows or beams", "lower `max_new_tokens`"
        with naming_memory(where, self._runner.model.dtype, *remedies):
            # Beam search adds scores up across rows, so each row's offset must not be arbitrary.
            prior = self._stepper.step(list(self._lanes.values())).log_softmax(-1)
            return blend(scores, prior, strengths)

    def _follows_last_call(self, input_ids: Tensor) -> bool:
        """False at the start of each `generate`, so that one processor can serve many."""
        return input_ids.shape[1] == self._length + 1 and torch.equal(
            input_ids[:, : self._prompts.shape[1]], self._prompts.to(input_ids)
        )
