"""What a proof is asked, and how it says that it has no answer."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    cuts: int = 8
    runs: int = 200
    seconds: float = 600
    jobs: int | None = None

    @property
    def fault(self) -> str | None:
        if self.cuts < 2:
            return f"`cuts` must be at least 2, not {self.cuts}"
        if self.runs < (needed := self.usual_runs):
            return f"`runs` must be at least {needed} for {self.cuts} cuts, not {self.runs}"
        if not 0 < self.seconds < 10**6:
            return f"`time-limit` is a number of seconds above zero, not {self.seconds:g}"
        return None

    @property
    def usual_runs(self) -> int:
        """One on the real data, three on noise, and three for each cut."""
        return 4 + 3 * self.cuts


@dataclass(frozen=True)
class Request:
    """`script` and `cwd` are relative to the settings file, or to where the command was typed."""

    script: str
    arguments: tuple[str, ...] = ()
    result: str | None = None
    cwd: str = "."
    allow_network: bool = False
    limits: Limits = Limits()


class CannotTellError(Exception):
    """Nothing was proved either way. The message says why."""
