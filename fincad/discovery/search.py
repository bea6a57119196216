"""Section 3.1: search for the instruction that best activates a model's memory."""

from collections.abc import Callable
from functools import cache

from fincad.api import FinCAD
from fincad.artefact import Discovery
from fincad.discovery.examples import Splits
from fincad.discovery.mipro import rank_instructions
from fincad.discovery.scoring import accuracy, hits
from fincad.prompts import SEED_INSTRUCTION

_FINALISTS = 3


def discover(
    cad: FinCAD,
    splits: Splits,
    *,
    proposer: FinCAD,
    candidates: int,
    trials: int,
    seed: int,
    progress: Callable[[str], None],
) -> tuple[str, Discovery]:
    """MIPROv2 ranks on the training split, validation picks the winner, and the test judges it."""

    @cache
    def training_hits(instruction: str) -> list[bool]:
        found = hits(cad, instruction, splits.training)
        progress(f"scored {sum(found)} of {len(found)}: {instruction}")
        return found

    ranked = rank_instructions(
        training_hits, proposer, candidates=candidates, trials=trials, seed=seed, progress=progress
    )
    # The seed comes first, so that it wins a tie.
    finalists = dict.fromkeys([SEED_INSTRUCTION, *ranked[:_FINALISTS]])
    validation = {each: accuracy(hits(cad, each, splits.validation)) for each in finalists}
    winner = max(validation, key=lambda each: validation[each].correct)
    test = {each: accuracy(hits(cad, each, splits.test)) for each in {winner, SEED_INSTRUCTION}}
    return winner, Discovery(
        validation=validation[winner],
        test=test[winner],
        seed_test=test[SEED_INSTRUCTION],
        training_examples=len(splits.training),
        candidates=candidates,
        trials=trials,
        seed=seed,
        proposer=proposer.name,
        data_digest=splits.digest,
        dtype=cad.prober.dtype,
    )
