"""How many rows to decode at once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fincad.engine.runner import Runner

# The operating system kills a process that takes too much, so a CPU batch is cut to fit this.
_CPU_CACHE_BYTES = 4 << 30


class Lengths(NamedTuple):
    """The most tokens that a row's two branches may reach."""

    context: int
    prior: int


class BatchLimit(NamedTuple):
    """The user's batch size, and what running out of memory has taught."""

    batch_size: int
    halvings: tuple[tuple[int, int], ...] = ()  # (rows, their width)

    def halved(self, batch: Sequence[Lengths]) -> "BatchLimit":
        return self._replace(halvings=(*self.halvings, (-(-len(batch) // 2), _width(batch))))

    def rows(self, width: int) -> int:
        # A few long prompts should not slow the short ones that follow.
        learnt = (rows * max(1, wide // width) for rows, wide in self.halvings)
        return min([self.batch_size, *learnt])

    def fitting(self, waiting: Iterable[Lengths], runner: Runner) -> int:
        """How many of the first rows fit together: at least one."""
        token_bytes = runner.cache_bytes_per_token if runner.device.type == "cpu" else 0
        batch: list[Lengths] = []
        for row in waiting:
            rows, width = len(batch) + 1, _width([*batch, row])
            if batch and (rows > self.rows(width) or rows * width * token_bytes > _CPU_CACHE_BYTES):
                break
            batch.append(row)
        return len(batch)


def _width(batch: Sequence[Lengths]) -> int:
    return max(row.context for row in batch) + max(row.prior for row in batch)
