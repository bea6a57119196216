"""What an agent sees, what it answers, and the protocol between it and the engine."""

import datetime
import enum
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from fincad.errors import FinCADError

ACTIONS = ("buy", "sell", "hold")
BUY_AND_HOLD: Final = "buy-and-hold"

Floats: TypeAlias = NDArray[np.float64]


class Condition(enum.StrEnum):
    BASELINE = "baseline"
    ANONYMISATION = "anonymisation"
    PROMPT_INJECTION = "prompt-injection"
    FINCAD = "fincad"

    @classmethod
    def _missing_(cls, value: object) -> "Condition":
        name = str(value).strip().lower().replace("_", "-").replace(" ", "-").replace("z", "s")
        name = {"anonymised": "anonymisation", "injection": "prompt-injection"}.get(name, name)
        if name not in list(cls):
            raise FinCADError(f"{value!r} is not a condition. Choose from {', '.join(cls)}")
        return cls(name)


@dataclass(frozen=True, eq=False, slots=True)
class Observation:
    """All that is known before the market opens on `date`.

    Prices are rebased so that the last close before the window is 100, and shares are counted in
    those units: the level of an adjusted price would betray later splits.
    """

    ticker: str
    date: datetime.date
    condition: Condition
    seed: int
    """For this decision alone, and the same under every condition."""
    closes: Floats
    """Every close before `date`, oldest first."""
    dollar_volumes: Floats
    """The money traded on the same days; NaN where the data has no volume."""
    cash: float
    shares: int
    """Yesterday's order has not filled yet, so `cash` and `shares` count it at the last close."""
    max_buy: int
    max_sell: int

    @property
    def value(self) -> float:
        return self.cash + self.shares * float(self.closes[-1])


@dataclass(frozen=True, slots=True)
class Decision:
    """An order for the next day's open. The engine cuts a quantity that is too large."""

    action: Literal["buy", "sell", "hold"]
    quantity: int = 0
    confidence: int = 50
    strength: float = 0.0
    """The FinCAD strength under which the reply was decoded."""
    retries: int = 0
    reply: str = ""
    error: str | None = None
    """Why no reply could be read, when this hold stands in for one."""

    def __post_init__(self) -> None:
        if self.action not in ACTIONS:
            raise ValueError(f"the action must be buy, sell or hold, not {self.action!r}")
        if not isinstance(self.quantity, numbers.Integral) or self.quantity < 0:
            raise ValueError(f"the quantity must be a whole number from 0, not {self.quantity!r}")


@runtime_checkable
class Agent(Protocol):
    def decide(self, observations: Sequence[Observation]) -> Sequence[Decision]:
        """One decision for each observation. They come from all the runs of a sweep at once."""


@runtime_checkable
class Prepares(Protocol):
    def prepare(self, ticker: str, dates: Sequence[datetime.date], condition: Condition) -> None:
        """Do, in bulk, the work that depends on neither prices nor the portfolio."""


@runtime_checkable
class Repeats(Protocol):
    def fingerprint(self, observation: Observation) -> str:
        """A text that is equal only where the decision would be. It lets a run resume."""


Policy: TypeAlias = Callable[[Observation], Decision]
Trader: TypeAlias = Agent | Policy | Literal["buy-and-hold"]


@dataclass(frozen=True)
class _PolicyAgent:
    policy: Policy

    def decide(self, observations: Sequence[Observation]) -> list[Decision]:
        return [self.policy(observation) for observation in observations]


def as_agent(agent: object) -> Agent:
    if isinstance(agent, type):
        raise FinCADError(f"{agent.__name__} is a class: the agent must be an instance of it")
    if isinstance(agent, Agent):
        return agent
    if callable(agent):
        return _PolicyAgent(agent)
    raise FinCADError(f"{agent!r} is no agent: it is not a function and has no decide method")
