"""A language model as the agent, under any of the four conditions."""

import dataclasses
import datetime
import functools
import hashlib
import json
import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from fincad.backtest.agents import Condition, Decision, Observation
from fincad.backtest.prompt import Prompt, anonymised, default_prompt, with_directive
from fincad.backtest.replies import SCHEMA, parse_decision
from fincad.errors import FinCADError

if TYPE_CHECKING:
    from fincad import FinCAD


@dataclass(frozen=True)
class Request:
    """One row for `FinCAD.generate`."""

    context: str
    system: str
    task: str
    entity: str
    date: datetime.date
    strength: float
    seed: int


@runtime_checkable
class Backend(Protocol):
    """A model in this process, or on a worker."""

    def identity(self) -> dict[str, str]: ...

    def strengths(self, ticker: str, dates: Sequence[datetime.date]) -> list[float]: ...

    def answer(self, requests: Sequence[Request], decoding: dict[str, Any]) -> list[Decision]: ...


@dataclass(frozen=True)
class LocalBackend:
    cad: "FinCAD"

    def identity(self) -> dict[str, str]:
        """What decides a reply, beside the request: `model` always, `prior` above strength 0."""
        from fincad.engine.runner import weights_of

        # A sample of every tensor tells a retrained folder from the old one of the same name.
        sample = [
            (str(weights.dtype), weights.flatten()[:: max(1, weights.numel() // 64)].tolist())
            for weights in weights_of(self.cad.model)
        ]
        model = json.dumps([sample, self.cad.tokenizer.chat_template])
        return {
            "model": hashlib.sha256(model.encode()).hexdigest(),
            "prior": f"{self.cad.instruction} {self.cad.cutoff}",
        }

    def strengths(self, ticker: str, dates: Sequence[datetime.date]) -> list[float]:
        return [probe.strength for probe in self.cad.probe(ticker, list(dates))]

    def answer(self, requests: Sequence[Request], decoding: dict[str, Any]) -> list[Decision]:
        rows = [vars(request) for request in requests]
        columns = {name: [row[name] for row in rows] for name in rows[0] if name != "context"}
        options: dict[str, Any] = columns | decoding | {"parse": parse_decision}
        generations = self.cad.generate([request.context for request in requests], **options)
        return [
            dataclasses.replace(
                generation.value or Decision("hold"),
                strength=generation.strength,
                retries=generation.retries,
                reply=generation.text,
                error=generation.error,
            )
            for generation in generations
        ]


@dataclass(frozen=True)
class ModelSpec:
    """The arguments of `FinCAD.from_pretrained`."""

    name: str
    settings: dict[str, Any]
    sweep: uuid.UUID = field(default_factory=uuid.uuid4)
    """Makes a worker load afresh for each sweep, since a folder may have been retrained."""

    def load(self) -> LocalBackend:
        from fincad import FinCAD

        return LocalBackend(FinCAD.from_pretrained(self.name, **self.settings))


@dataclass
class ModelAgent:
    model: "FinCAD | Backend"
    prompt: Callable[[Observation], Prompt] = default_prompt
    strength: float | None = None
    """Under the FinCAD condition. None probes the model for each ticker and date."""
    temperature: float = 1.0
    constrained: bool = True
    """Whether the reply is held to the JSON schema. Free text is retried until it parses."""
    max_new_tokens: int = 256
    companies: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Company names by ticker, for the anonymisation condition to hide in your own prompt."""

    def __post_init__(self) -> None:
        if self.strength is not None and not 0 <= self.strength < math.inf:
            raise FinCADError(f"the strength must be 0 or more, not {self.strength}")
        self._backend = self.model if isinstance(self.model, Backend) else LocalBackend(self.model)
        self._probed: dict[tuple[str, datetime.date], float] = {}

    def prepare(self, ticker: str, dates: Sequence[datetime.date], condition: Condition) -> None:
        if condition is not Condition.FINCAD or self.strength is not None:
            return
        if new := [date for date in dates if (ticker, date) not in self._probed]:
            for date, strength in zip(new, self._backend.strengths(ticker, new), strict=True):
                # The last digits vary between machines, and must not keep a run from resuming.
                self._probed[ticker, date] = round(strength, 3)

    def decide(self, observations: Sequence[Observation]) -> list[Decision]:
        requests = [self.request(observation) for observation in observations]
        return self._backend.answer(requests, self._decoding())

    def fingerprint(self, observation: Observation) -> str:
        request = self.request(observation)
        prior = self._identity["prior"] if request.strength else None
        return json.dumps(
            [self._identity["model"], prior, vars(request), self._decoding()], default=str
        )

    def request(self, observation: Observation) -> Request:
        prompt, entity = self.prompt(observation), observation.ticker
        if not isinstance(prompt, Prompt):
            raise FinCADError(f"the prompt function must return a Prompt, not {prompt!r:.200}")
        if observation.condition is Condition.ANONYMISATION:
            prompt, entity = anonymised(prompt, entity, self.companies)
        elif observation.condition is Condition.PROMPT_INJECTION:
            prompt = with_directive(prompt)
        return Request(
            context=prompt.context,
            system=f"{prompt.system} {prompt.disclaimer}".strip(),
            task=prompt.task,
            entity=entity,
            date=observation.date,
            strength=self._strength(observation),
            seed=observation.seed,
        )

    def _strength(self, observation: Observation) -> float:
        if observation.condition is not Condition.FINCAD:
            return 0.0
        if self.strength is not None:
            return float(self.strength)
        self.prepare(observation.ticker, [observation.date], observation.condition)
        return self._probed[observation.ticker, observation.date]

    def _decoding(self) -> dict[str, Any]:
        return {
            "temperature": float(self.temperature),
            "max_new_tokens": self.max_new_tokens,
            "schema": SCHEMA if self.constrained else None,
        }

    @functools.cached_property
    def _identity(self) -> dict[str, str]:
        return self._backend.identity()
