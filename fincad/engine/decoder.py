"""Algorithm 1's loop, for many rows at once."""

import json
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fincad.engine.batches import BatchLimit, Lengths
from fincad.engine.grammar import Constraint, Grammars, forbid
from fincad.engine.lanes import Lane
from fincad.engine.paths import Paths
from fincad.engine.runner import Runner
from fincad.engine.sampling import blend, choose, random_stream
from fincad.engine.text import Codec
from fincad.errors import FallbackWarning, is_out_of_memory, out_of_memory
from fincad.results import Generation

RETRY_FACTOR = 0.8


@dataclass(frozen=True)
class Job:
    context: list[int]
    prior: list[int]
    strength: float
    seed: int = 0
    schema: Mapping[str, Any] | None = None
    entropy: float | None = None


@dataclass(frozen=True)
class Settings:
    max_new_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    stop: Sequence[str] = ()
    parse: Callable[[str], Any] | None = None
    max_retries: int = 0


class _Row:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.reply: list[int] = []
        self.context = Lane(job.context, self.reply)
        self.prior = Lane(job.prior, self.reply) if job.strength > 0 else None
        self.strength = job.strength
        self.retries = 0
        self.ended = False
        self.stream: torch.Generator
        self.constraint: Constraint | None = None
        self.result: Generation | None = None


class Decoder:
    def __init__(self, runner: Runner, codec: Codec, paths: Paths, batch_size: int) -> None:
        self._runner = runner
        self._codec = codec
        self._paths = paths
        self._limit = BatchLimit(batch_size)
        self._grammars = Grammars(codec.tokenizer, runner.vocabulary_size, codec.ends)

    @torch.inference_mode()
    def decode(self, jobs: Sequence[Job], settings: Settings) -> list[Generation]:
        room, limit = settings.max_new_tokens, self._limit
        lengths = [Lengths(len(job.context) + room, len(job.prior) + room) for job in jobs]
        # Sorted order puts shared prefixes together.
        waiting = deque(sorted(range(len(jobs)), key=lambda index: jobs[index].context))
        results: dict[int, Generation] = {}
        stale = True  # whether an earlier batch's caches may be what fills the memory
        while waiting:
            count = limit.fitting((lengths[index] for index in waiting), self._runner)
            rows = {index: _Row(jobs[index]) for index in [waiting.popleft() for _ in range(count)]}
            fitted = self._fits(list(rows.values()), settings)
            results |= {index: row.result for index, row in rows.items() if row.result}
            waiting.extendleft(index for index in reversed(rows) if index not in results)
            if not fitted and count > 1:
                limit = limit.halved([lengths[index] for index in rows])
            elif not fitted and not stale:
                raise out_of_memory(
                    f"on {self._runner.device} with one prompt of "
                    f"{len(jobs[waiting[0]].context)} tokens",
                    self._runner.model.dtype,
                    "shorten it",
                    "lower `max_new_tokens`",
                )
            stale = fitted
        self._remember(limit)
        return [results[index] for index in range(len(jobs))]

    def _remember(self, limit: BatchLimit) -> None:
        """Only after a call that succeeded: one that failed says nothing of what fits."""
        if limit != self._limit:
            self._limit = limit
            notice = (
                f"a batch ran out of memory on {self._runner.device}: prompts this long now go "
                f"{limit.halvings[-1][0]} at a time. Lower `batch_size` to start there"
            )
            warnings.warn(notice, FallbackWarning, stacklevel=2)

    def _fits(self, rows: list[_Row], settings: Settings) -> bool:
        """Decode the rows, unless memory runs out."""
        try:
            self._run(rows, settings)
        except BaseException as error:
            self._paths.release()  # An interrupted pass leaves the caches half written.
            if not is_out_of_memory(error):
                raise
            return False
        return True

    def _run(self, rows: list[_Row], settings: Settings) -> None:
        for row in rows:
            self._begin(row)
        stepper = self._paths.stepper()
        priors = [row.prior for row in rows if row.prior]
        stepper.start([row.context for row in rows], priors, settings.max_new_tokens)
        while rows := [row for row in rows if self._continues(row, settings)]:
            lanes = [row.context for row in rows] + [row.prior for row in rows if row.prior]
            logits = stepper.step(lanes)  # [contexts + priors, vocabulary]
            scores = blend(logits[: len(rows)], logits[len(rows) :], [r.strength for r in rows])
            forbid(scores, [row.constraint for row in rows])
            streams = [row.stream for row in rows]
            tokens = choose(scores, settings.temperature, settings.top_p, streams)
            for row, token in zip(rows, tokens, strict=True):
                self._append(row, token)

    def _begin(self, row: _Row) -> None:
        """Start an attempt. A retry keeps the prompts that are already in the cache."""
        row.reply.clear()
        row.ended = False
        row.stream = random_stream(row.job.seed, row.retries, self._runner.device)
        for lane in filter(None, (row.context, row.prior)):
            lane.rewind()
        if row.job.schema is not None:
            row.constraint = self._grammars.constraint(row.job.schema)
            self._append_forced(row, row.constraint)

    def _append(self, row: _Row, token: int) -> None:
        if token in self._codec.ends:
            row.ended = True
            return
        row.reply.append(token)
        if row.constraint:
            row.constraint.accept(token)
            self._append_forced(row, row.constraint)

    def _append_forced(self, row: _Row, constraint: Constraint) -> None:
        row.reply += constraint.take_forced()
        row.ended = constraint.complete

    def _continues(self, row: _Row, settings: Settings) -> bool:
        """Settle a row whose attempt is over: it gets its result, or a weaker try."""
        while (result := self._finished_attempt(row, settings)) is not None:
            would_repeat = row.strength == 0 and settings.temperature == 0
            if result.error is None or row.retries == settings.max_retries or would_repeat:
                row.result = result
                return False
            row.strength *= RETRY_FACTOR
            row.retries += 1
            self._begin(row)
        return True

    def _finished_attempt(self, row: _Row, settings: Settings) -> Generation | None:
        limit = settings.max_new_tokens
        if not (row.ended or len(row.reply) >= limit or settings.stop):
            return None
        text = self._codec.decode(row.reply[:limit])
        cuts = [text.index(stop) for stop in settings.stop if stop in text]
        whole = bool(cuts) or (row.ended and len(row.reply) <= limit)
        if not whole and len(row.reply) < limit:
            return None
        text = text[: min(cuts, default=None)]
        parse = settings.parse or (json.loads if row.constraint else None)
        value, error = None, None
        try:
            value = parse(text) if parse else None
        except ValueError as failure:
            error = str(failure)
        return Generation(
            text=text,
            tokens=tuple(row.reply[:limit]),
            strength=row.strength,
            entropy=row.job.entropy,
            retries=row.retries,
            truncated=not whole,
            value=value,
            error=error,
        )
