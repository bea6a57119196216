"""From the two branches' logits to the next token."""

import hashlib
from collections.abc import Sequence

import torch
from torch import Tensor

from fincad.engine.runner import to_device
from fincad.errors import NotANumberError


def blend(context: Tensor, prior: Tensor, strengths: Sequence[float]) -> Tensor:
    """Eq. 1. `prior` has a row only for each row of `context` whose strength is above 0."""
    rows = [row for row, strength in enumerate(strengths) if strength > 0]
    if not rows:
        return context.to(torch.float32, copy=True)
    alpha = torch.tensor([strengths[row] for row in rows], dtype=torch.float32, device="cpu")
    alpha = to_device(alpha, context.device)[:, None]
    if len(rows) == len(strengths):
        return (1 + alpha) * context - alpha * prior
    chosen = to_device(torch.tensor(rows, device="cpu"), context.device)
    blended = context.to(torch.float32, copy=True)
    blended[chosen] = (1 + alpha) * blended[chosen] - alpha * prior
    return blended


def random_stream(seed: int, attempt: int, device: torch.device) -> torch.Generator:
    digest = hashlib.sha256(f"{seed} {attempt}".encode()).digest()
    return torch.Generator(device).manual_seed(int.from_bytes(digest[:8]))


def choose(
    logits: Tensor, temperature: float, top_p: float, streams: Sequence[torch.Generator]
) -> list[int]:
    """Pick a token for each row of [rows, vocabulary], each from its own random stream."""
    if temperature == 0:
        return _best(logits)
    logits = logits / temperature
    if top_p < 1:
        ranked, order = logits.softmax(-1).sort(descending=True)
        beyond = ranked.cumsum(-1) - ranked >= top_p
        logits = logits.masked_fill(beyond.scatter(-1, order, beyond), -torch.inf)
    # Gumbel-max: unlike a draw from the cumulative sum, rounding in other tokens cannot move it.
    noise = torch.empty_like(logits)
    for row, stream in zip(noise, streams, strict=True):
        row.uniform_(torch.finfo(noise.dtype).tiny, 1, generator=stream)
    return _best(logits - noise.log_().neg_().log_())


def _best(scores: Tensor) -> list[int]:
    highest, tokens = scores.max(-1)
    chosen: list[int] = tokens.masked_fill(highest.isnan(), -1).tolist()
    if -1 in chosen:
        raise NotANumberError
    return chosen
