"""DSPy's MIPROv2, with a local model as proposer and a scoring function as the task."""

import contextlib
import io
import logging
import os
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

# Without these, DSPy's dependencies fetch a price list and read the user's .env file.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import dspy
from dspy.lm15 import Message, Response, Usage

from fincad.api import FinCAD
from fincad.errors import FinCADError
from fincad.prompts import SEED_INSTRUCTION

_LONGEST_INSTRUCTION = 400
# The schema makes even a small model's proposal readable.
_PROPOSAL = {
    "type": "object",
    "properties": {
        "proposed_instruction": {
            "type": "string",
            "pattern": f"^[A-Za-z][ !#-\\[\\]-~]{{19,{_LONGEST_INSTRUCTION - 1}}}$",
        }
    },
    "required": ["proposed_instruction"],
    "additionalProperties": False,
}


class _Proposer:
    """A DSPy engine."""

    def __init__(self, cad: FinCAD, seed: int, progress: Callable[[str], None]) -> None:
        self._cad = cad
        self._seeds = random.Random(seed)
        self._progress = progress

    def complete(self, request: Any) -> Any:
        reply = self._cad.generate(
            "\n\n".join(message.text for message in request.messages),
            system=request.system or "",
            strength=0,
            seed=self._seeds.getrandbits(32),
            schema=_PROPOSAL,
            temperature=1.0,
            max_new_tokens=_LONGEST_INSTRUCTION + 32,
        )
        self._progress(f"proposed: {reply.value['proposed_instruction']}")
        message = Message.assistant(reply.text)
        return Response(
            id=None, model="local", message=message, finish_reason="stop", usage=Usage()
        )


class _Program(dspy.Module):  # type: ignore[misc]
    """It is given only an example's number, so no ticker, date or label can reach DSPy."""

    def __init__(self) -> None:
        super().__init__()
        self.recall = dspy.Predict(dspy.Signature("subject -> answer", SEED_INSTRUCTION))

    def forward(self, number: int) -> Any:
        return dspy.Prediction(instruction=self.recall.signature.instructions)


def rank_instructions(
    hits: Callable[[str], Sequence[bool]],
    proposer: FinCAD,
    *,
    candidates: int,
    trials: int,
    seed: int,
    progress: Callable[[str], None],
) -> list[str]:
    """The instructions that were tried, best first. `hits` should remember its answers."""
    failures: list[Exception] = []

    def metric(example: Any, prediction: Any, trace: Any = None) -> bool:
        try:
            return not failures and hits(prediction.instruction)[example.number]
        except Exception as error:  # DSPy would log it and score 0.
            failures.append(error)
            return False

    numbers = range(len(hits(SEED_INSTRUCTION)))
    examples = [dspy.Example(number=number).with_inputs("number") for number in numbers]
    model = dspy.LM("local", engine=_Proposer(proposer, seed, progress), cache=False, num_retries=0)
    optimiser = dspy.MIPROv2(
        metric=metric,
        prompt_model=model,
        task_model=model,
        auto=None,
        num_candidates=candidates,
        max_bootstrapped_demos=0,
        max_labeled_demos=0,
        num_threads=1,
        seed=seed,
    )
    with _quiet(), dspy.context(adapter=dspy.JSONAdapter()):
        try:
            best = optimiser.compile(
                _Program(),
                trainset=examples,
                valset=examples,
                num_trials=trials,
                minibatch=False,
                program_aware_proposer=False,
                data_aware_proposer=False,
                fewshot_aware_proposer=False,
            )
        except dspy.LMError as error:
            raise FinCADError(f"the proposer failed: {error}") from error
    if failures:
        raise failures[0]
    tried = (trial["program"].recall.signature.instructions for trial in best.candidate_programs)
    return list(dict.fromkeys(tried))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """DSPy prints a progress bar for each of its many evaluations."""
    logger = logging.getLogger("dspy")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)
