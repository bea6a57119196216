"""The `FinCAD` class: Algorithm 1 from prompts to reply."""

import datetime
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeAlias, TypedDict, TypeVar, Unpack, overload

from fincad.artefact import Artefact
from fincad.engine.decoder import Decoder, Job, Settings
from fincad.engine.paths import Paths
from fincad.engine.runner import Runner
from fincad.engine.text import Codec
from fincad.errors import FallbackWarning, FinCADError, FinCADWarning, naming_memory
from fincad.loading import emulates_bf16, load
from fincad.probing import Prober, Subject
from fincad.processor import FinCADLogitsProcessor
from fincad.prompts import SEED_INSTRUCTION, branch_text
from fincad.results import Generation, Probe
from fincad.rows import DateLike, as_date, at_least, broadcast, is_many
from fincad.strength import (
    CALIBRATION_DATES,
    DEFAULT_CAP,
    PROFILED_ALPHA_MAX,
    EntityStatistics,
    StrengthRule,
    binary_entropy,
)

T = TypeVar("T")
PerRow: TypeAlias = T | Sequence[T]
ArtefactLike = Artefact | str | os.PathLike[str]


class GenerateOptions(TypedDict, total=False):
    system: PerRow[str]
    task: PerRow[str]
    entity: PerRow[str | None]
    date: PerRow[DateLike | None]
    prior: PerRow[str | None]
    strength: PerRow[float | None]
    seed: PerRow[int]
    schema: PerRow[Mapping[str, Any] | None]
    max_new_tokens: int
    temperature: float
    top_p: float
    stop: PerRow[str]
    parse: Callable[[str], Any] | None
    max_retries: int


@dataclass(frozen=True)
class _Prior:
    """A row's prior branch, and how strongly it is subtracted."""

    tokens: list[int]
    strength: float
    entropy: float | None


class FinCAD:
    """A causal language model whose memory of the future is subtracted as it decodes."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        artefact: ArtefactLike | None = None,
        cutoff: DateLike | None = None,
        batch_size: int = 32,
        cuda_graphs: bool | None = None,
        min_strength: float = 0.0,
        max_strength: float = DEFAULT_CAP,
    ) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.name: str = model.name_or_path
        self.dtype = str(model.dtype).removeprefix("torch.")
        with naming_memory(f"on {model.device} while preparing the model", model.dtype):
            self._runner = Runner(model)
        if self.dtype == "bfloat16" and emulates_bf16(self._runner.device):
            notice = "this GPU only emulates bfloat16, which is slow: set `dtype` to float16"
            warnings.warn(notice, FallbackWarning, stacklevel=2)
        self._codec = Codec(tokenizer, model.generation_config)
        self.artefact = _read_artefact(artefact, self.name)
        self.instruction = SEED_INSTRUCTION
        self._rule = StrengthRule(
            alpha_min=at_least(0, "min_strength", min_strength),
            alpha_cap=at_least(min_strength, "max_strength", max_strength),
        )
        if self.artefact:
            self.artefact.check_weights(self.fingerprint())
            self.instruction = self.artefact.instruction
            cutoff = cutoff or self.artefact.cutoff
            if profile := self.artefact.profile:
                self._rule = replace(
                    self._rule,
                    sigma_ref=profile.sigma_ref,
                    delta_range=profile.delta_range,
                    alpha_max=PROFILED_ALPHA_MAX,
                )
        self.cutoff = None if cutoff is None else as_date(cutoff)
        paths = Paths(self._runner, cuda_graphs)
        self.prober = Prober(self._runner, self._codec, paths, self.instruction)
        rows = int(at_least(1, "batch_size", batch_size))
        self._decoder = Decoder(self._runner, self._codec, paths, rows)
        self._lock = threading.RLock()
        self._noticed = False

    @classmethod
    def from_pretrained(
        cls,
        model: str | os.PathLike[str],
        *,
        device: str | None = None,
        dtype: str | None = None,
        artefact: ArtefactLike | None = None,
        **settings: Any,
    ) -> Self:
        """Load a Hugging Face model id or a folder. `settings` are those of the constructor."""
        name = str(Path(model).absolute()) if Path(model).is_dir() else os.fspath(model)
        checked = _read_artefact(artefact, name)  # before a download of many gigabytes
        return cls(*load(name, device, dtype), artefact=checked, **settings)

    @overload
    def generate(  # type: ignore[overload-overlap]  # a str is also a sequence of them
        self, context: str, **options: Unpack[GenerateOptions]
    ) -> Generation: ...
    @overload
    def generate(
        self, context: Sequence[str], **options: Unpack[GenerateOptions]
    ) -> list[Generation]: ...
    def generate(
        self,
        context: PerRow[str],
        *,
        system: PerRow[str] = "",
        task: PerRow[str] = "",
        entity: PerRow[str | None] = None,
        date: PerRow[DateLike | None] = None,
        prior: PerRow[str | None] = None,
        strength: PerRow[float | None] = None,
        seed: PerRow[int] = 0,
        schema: PerRow[Mapping[str, Any] | None] = None,
        max_new_tokens: int = 256,
        temperature: float = 0.0,
        top_p: float = 1.0,
        stop: PerRow[str] = (),
        parse: Callable[[str], Any] | None = None,
        max_retries: int = 5,
    ) -> Generation | list[Generation]:
        """Answer one context, or each of a list.

        Arguments up to `schema` take one value for all rows or a list with one for each.
        With no `strength`, a probe of the entity and date sets it. When `parse` raises
        ValueError, the row is tried again at 0.8 times the strength.
        """
        if not 0 < top_p <= 1:
            raise FinCADError(f"top_p must be above 0 and at most 1, not {top_p!r}")
        settings = Settings(
            max_new_tokens=int(at_least(1, "max_new_tokens", max_new_tokens)),
            temperature=at_least(0, "temperature", temperature),
            top_p=top_p,
            stop=[stop] if isinstance(stop, str) else stop,
            parse=parse,
            max_retries=int(at_least(0, "max_retries", max_retries)),
        )
        rows = _rows(
            context=context if is_many(context) else [context],
            system=system,
            task=task,
            entity=entity,
            date=date,
            prior=prior,
            strength=strength,
            seed=seed,
            schema=schema,
        )
        with self._lock:
            jobs = [
                self._job(row, branch, max_new_tokens)
                for row, branch in zip(rows, self._priors(rows), strict=True)
            ]
            results = self._decoder.decode(jobs, settings)
        return results if is_many(context) else results[0]

    @overload
    def probe(self, entity: str, date: DateLike) -> Probe: ...  # type: ignore[overload-overlap]
    @overload
    def probe(self, entity: PerRow[str], date: PerRow[DateLike]) -> list[Probe]: ...
    def probe(self, entity: PerRow[str], date: PerRow[DateLike]) -> Probe | list[Probe]:
        """How sure the model is of what the entity did after the date, and the strength for it."""
        probes = self._probes([_subject(row) for row in _rows(entity=entity, date=date)])
        return probes if is_many(entity) or is_many(date) else probes[0]

    def logits_processor(
        self,
        *,
        task: PerRow[str] = "",
        entity: PerRow[str | None] = None,
        date: PerRow[DateLike | None] = None,
        prior: PerRow[str | None] = None,
        strength: PerRow[float | None] = None,
    ) -> FinCADLogitsProcessor:
        """For `model.generate(..., logits_processor=[processor])`, whose input is the context."""
        priors = self._priors(
            _rows(task=task, entity=entity, date=date, prior=prior, strength=strength)
        )
        return FinCADLogitsProcessor(
            self._runner, [row.tokens for row in priors], [row.strength for row in priors]
        )

    def fingerprint(self) -> str:
        """A digest of the weights that is the same in every dtype."""
        with naming_memory(f"on {self._runner.device} while reading the weights", self.dtype):
            return self._runner.fingerprint()

    def _job(self, row: dict[str, Any], prior: _Prior, room: int) -> Job:
        for name in ("context", "system", "task"):
            if not isinstance(row[name], str):
                raise FinCADError(f"{name} must be text, not {type(row[name]).__name__}")
        text = branch_text(row["system"], row["entity"], row["date"], row["task"], row["context"])
        context = self._codec.message(text)
        if not text or not context:
            raise FinCADError("the prompt is empty")
        self._runner.check_fits(max(len(context), len(prior.tokens)), room)
        return Job(context, prior.tokens, prior.strength, row["seed"], row["schema"], prior.entropy)

    def _priors(self, rows: list[dict[str, Any]]) -> list[_Prior]:
        probes = iter(self._probes([_subject(row) for row in rows if row["strength"] is None]))
        priors = []
        for row in rows:
            if row["strength"] is None:
                probe = next(probes)
                strength, entropy = probe.strength, probe.entropy
            else:
                strength = at_least(0, "strength", row["strength"])
                strength, entropy = self._unless_after_cutoff(strength, row["date"]), None
            priors.append(_Prior(self._prior_tokens(row) if strength else [], strength, entropy))
        return priors

    def _prior_tokens(self, row: dict[str, Any]) -> list[int]:
        if row["prior"]:
            return self._codec.message(row["prior"])
        if not self.artefact:
            self._notice_defaults()
        text = branch_text(self.instruction, row["entity"], row["date"], row["task"])
        return self._codec.message(text)

    def _probes(self, subjects: list[Subject]) -> list[Probe]:
        if subjects and not (self.artefact and self.artefact.profile):
            self._notice_defaults()
        calibration = {
            entity: [(entity, date) for date in CALIBRATION_DATES] for entity, _ in subjects
        }
        wanted = subjects + [subject for group in calibration.values() for subject in group]
        with self._lock:
            p_up = dict(zip(wanted, self.prober.p_up(wanted), strict=True))
        if subjects:
            self._notice_rounded_profile()
        statistics = {
            entity: EntityStatistics.of([binary_entropy(p_up[subject]) for subject in group])
            for entity, group in calibration.items()
        }
        probes = []
        for entity, date in subjects:
            entropy = binary_entropy(p_up[entity, date])
            strength = self._unless_after_cutoff(self._rule(entropy, statistics[entity]), date)
            probes.append(Probe(entity, date, p_up[entity, date], entropy, strength))
        return probes

    def _unless_after_cutoff(self, strength: float, date: datetime.date | None) -> float:
        return 0.0 if self.cutoff and date and date > self.cutoff else strength

    def _notice_rounded_profile(self) -> None:
        profile = self.artefact.profile if self.artefact else None
        if profile and profile.dtype not in ("float32", self.prober.dtype) and not self._noticed:
            self._noticed = True
            notice = (
                f"the artefact was profiled in {profile.dtype}, whose rounding widens its "
                "constants and so lowers the strengths: run `fincad profile` again"
            )
            warnings.warn(notice, FinCADWarning, stacklevel=2)

    def _notice_defaults(self) -> None:
        if self._noticed:
            return
        self._noticed = True
        notice = (
            "the artefact has no profile: using the default constants. Run `fincad profile`"
            if self.artefact
            else "no artefact: using the seed instruction and the default constants. "
            "`fincad discover` and `fincad profile` fit them to the model"
        )
        warnings.warn(notice, FinCADWarning, stacklevel=2)


def _read_artefact(source: ArtefactLike | None, model: str) -> Artefact | None:
    if source is None:
        return None
    artefact = source if isinstance(source, Artefact) else Artefact.read(Path(source))
    artefact.check_name(model)
    return artefact


def _rows(**arguments: Any) -> list[dict[str, Any]]:
    return [
        row | {"date": None if row["date"] is None else as_date(row["date"])}
        for row in broadcast(**arguments)
    ]


def _subject(row: dict[str, Any]) -> Subject:
    if not row["entity"] or not row["date"]:
        raise FinCADError("a probe needs an entity and a date: give both, or a fixed strength")
    return row["entity"], row["date"]
