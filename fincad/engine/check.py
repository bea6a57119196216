"""Hold the fast path to the model's own forward pass, before it is trusted on this machine.

The tolerance is measured, not assumed: the plain path runs in the model's dtype and in fp32, and
the fast path may stray from fp32 a few times as far as the plain path does.
"""

import random
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from fincad.engine.lanes import Lane, Stepper
from fincad.engine.runner import Runner
from fincad.engine.tree import tree_logits
from fincad.errors import first_line, is_out_of_memory

# The tokens that each of four rows adds before each step. None ends the row. Both shapes of step
# come at least twice, so that a graph is replayed on other input than it was captured with.
_STEPS = (0, 0, 0, 0), (3, 1, 2, 1), (1, 1, 1, 1), (1, 3, 2, 3), (None, 1, 1, 1)
_ROWS_WITH_PRIOR = 1, 3
_REPLY = 6
_TAIL = _REPLY + 4  # the last positions of the longest lane, which hold every step of every lane
_SAMPLED_LOGITS = 256

# Errors are in standard deviations of a row's logits.
_FP32_TOLERANCE = 0.002
_ROUNDINGS = 2.5, 5.0  # for the typical row and for the worst, which varies more by chance
_UNMEASURED_TOLERANCE = 0.5  # when part of the model cannot run in fp32


class Check:
    """Each method gives what went wrong, or None."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        # Rounding can send a token to another expert, so a few rows may differ by any amount.
        routed = any("expert" in name for name, _ in runner.model.named_modules())
        self._quantiles = torch.tensor(
            [0.5, 0.75 if routed else 1.0], dtype=torch.float32, device="cpu"
        )
        # On a GPU, long enough to span several tiles of an attention kernel.
        length = 8 if runner.device.type == "cpu" else 150
        length = max(4, min(length, (runner.window or length + _TAIL) - _TAIL))
        draw = random.Random(0)

        def tokens(count: int) -> list[int]:
            return draw.choices(range(min(runner.vocabulary_size, 30_000)), k=count)

        shared = tokens(length // 2)
        self._replies = [tokens(_REPLY) for _ in _STEPS[0]]
        # (row, prompt): the contexts, then the priors. Row 0 sorts first, so its end moves a row.
        tails = sorted(tokens(length - len(shared) + extra) for extra in range(4))
        self._lanes = [(row, shared + tail) for row, tail in enumerate(tails)]
        self._lanes += [(row, tokens(length + 3 - row)) for row in _ROWS_WITH_PRIOR]

    def of_steps(self, stepper: Stepper) -> str | None:
        expected, tolerance = self._standard
        try:
            return self._outcome(lambda: self._rehearse(stepper, expected), tolerance)
        finally:
            stepper.clear()

    def of_probes(self) -> str | None:
        exact, size = self._exact, self._runner.vocabulary_size
        wanted = list(range(0, size, max(1, size // _SAMPLED_LOGITS)))

        def probe() -> tuple[Tensor, Tensor]:
            texts = [prompt + self._replies[row] for row, prompt in self._lanes]
            expected = [exact[lane, self._column(len(text))] for lane, text in enumerate(texts)]
            return tree_logits(self._runner, texts, wanted), torch.stack(expected)[:, wanted]

        tight = torch.full_like(self._quantiles, _FP32_TOLERANCE)
        return self._outcome(probe, tight if self._runner.fp32.exact else self._standard[1])

    def of_replay(self, replayed: Tensor, computed: Tensor) -> str | None:
        return self._mismatch(replayed, computed, self._standard[1])

    def _outcome(self, work: Callable[[], tuple[Tensor, Tensor]], tolerance: Tensor) -> str | None:
        try:
            found, expected = work()
            return self._mismatch(found.cpu(), expected, tolerance)
        except Exception as error:
            if is_out_of_memory(error) or isinstance(error, Warning):
                raise
            return first_line(error)

    def _mismatch(self, found: Tensor, expected: Tensor, tolerance: Tensor) -> str | None:
        errors = self._errors(found, expected)
        if errors.isnan().any():
            return "its results are not numbers"
        for error, allowed in zip(errors.tolist(), tolerance.tolist(), strict=True):
            if error > allowed:
                return (
                    f"its results are off by {error:.2g} standard deviations, "
                    f"where rounding explains {allowed:.2g}"
                )
        return None

    def _errors(self, found: Tensor, expected: Tensor) -> Tensor:
        """The largest error in a typical row and in the worst. A shift of a whole row is none."""
        difference = found - expected
        largest = (difference - difference.mean(-1, keepdim=True)).abs().amax(-1)
        return (largest / expected.std(-1).clamp(min=1e-6)).cpu().quantile(self._quantiles)

    def _rehearse(self, stepper: Stepper, plain: Tensor) -> tuple[Tensor, Tensor]:
        """Decode a batch with a shared prefix, forced tokens and a row that ends early."""
        replies: list[list[int]] = [[] for _ in self._replies]
        lanes = [Lane(prompt, replies[row]) for row, prompt in self._lanes]
        stepper.start(lanes[: len(replies)], lanes[len(replies) :], _REPLY)
        found: list[Tensor] = []
        expected: list[Tensor] = []
        for added in _STEPS:
            for reply, whole, count in zip(replies, self._replies, added, strict=True):
                reply += whole[len(reply) : len(reply) + (count or 0)]
            live = [i for i, (row, _) in enumerate(self._lanes) if added[row] is not None]
            found.append(stepper.step([lanes[i] for i in live]).to("cpu", copy=True))
            for i in live:
                expected.append(plain[i, self._column(len(lanes[i].prompt + lanes[i].reply))])
        return torch.cat(found), torch.stack(expected)

    def _column(self, read: int) -> int:
        """Where `_plain` holds the logits that follow so many tokens."""
        return read - 1 - max(len(prompt) + _REPLY for _, prompt in self._lanes)

    def _plain(self) -> Tensor:
        """[lanes, tail, vocabulary]. Padding on the right needs no mask in a causal model."""
        texts = [prompt + self._replies[row] for row, prompt in self._lanes]
        width = max(map(len, texts))
        return self._runner.uncached([(text * 2)[:width] for text in texts], _TAIL).cpu()

    @cached_property
    def _exact(self) -> Tensor:
        return self._runner.fp32.attempt(self._plain)

    @cached_property
    def _standard(self) -> tuple[Tensor, Tensor]:
        """The logits that steps are held to, and the tolerance."""
        plain = self._plain()
        try:
            exact, measured = self._exact, self._runner.fp32.exact
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            exact, measured = plain, False  # A model that only just fits can still decode.
        rounding = self._errors(plain, exact).nan_to_num(0)
        least = _FP32_TOLERANCE if measured else _UNMEASURED_TOLERANCE
        return exact, (rounding * rounding.new_tensor(_ROUNDINGS)).clamp(min=least)
