"""Answer a model auditor's requests with FinCAD. torch loads only when one must be answered."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, lru_cache
from importlib.util import find_spec
from itertools import groupby, islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fincad import SEED_INSTRUCTION, FinCADError, FinCADWarning, Generation
from fincad.errors import OutOfMemoryError, PromptTooLongError, naming_memory, respelled
from fincad.installing import how_to_add
from fincad.prompts import branch_text
from pytest_backtest_audit.auditors.local.settings import ADAPTIVE, LocalSettings
from pytest_backtest_audit.auditors.local.subjects import Subjects, named_in
from pytest_backtest_audit.auditors.model.auditor import ModelAuditor
from pytest_backtest_audit.auditors.model.backend import Answer, Reply, Request
from pytest_backtest_audit.auditors.model.settings import ModelSettings
from pytest_backtest_audit.auditors.protocol import Context
from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.config import AuditorSettings
from pytest_backtest_audit.findings import AuditorUnavailableError, NotAuditedError

if TYPE_CHECKING:
    from fincad import FinCAD
    from fincad.artefact import Artefact

ADAPTIVE_CAP = 0.5  # higher strengths cost reasoning: the FinCAD paper's Table 5
_CONTEXT_TOKENS = 8192
_LIBRARIES = ("torch", "transformers", "llguidance", "psutil", "pydantic")
_SAMPLE_BYTES = 1 << 16

# A small model repeats itself without end unless the schema makes it stop.
_LINE = {"minimum": 1, "maximum": 999_999}
_BOUNDS: dict[str, dict[str, Any]] = {
    "flaw": {"maxLength": 80},
    "path": {"maxLength": 200},
    "cell": _LINE,
    "line": _LINE,
    "end_line": _LINE,
    "quote": {"maxLength": 400},
    "explanation": {"maxLength": 400},
    "fix": {"maxLength": 300},
    "claim": {"maxLength": 200},
    "reaches": {"maxItems": 2},
    "number": {"minimum": 1, "maximum": 9},
    "trace": {"maxItems": 4},
    "role": {"maxLength": 60},
    "reason": {"maxLength": 400},
    "confidence": {"minimum": 0, "maximum": 1, "multipleOf": 0.01},
}


def create(entry: AuditorSettings, context: Context) -> ModelAuditor:
    table = entry.table()
    settings = ModelSettings.read(table, context_tokens=_CONTEXT_TOKENS)
    local = LocalSettings.read(table, settings.model, context)
    table.finish()
    if not all(map(find_spec, _LIBRARIES)):
        raise AuditorUnavailableError(
            f"auditor `{entry.name}` lacks a package. {how_to_add('local')}"
        )
    try:
        backend = LocalBackend(settings, local)
    except FinCADError as error:
        raise table.error(str(error)) from error
    return ModelAuditor(entry, settings, backend, context)


class LocalBackend:
    destination = "this machine"
    charges = False  # and the strength is set by the stocks and dates of one request

    def __init__(self, settings: ModelSettings, local: LocalSettings) -> None:
        self._settings, self._local = settings, local
        self._model = str(local.folder or settings.model)
        self._artefact = _read_artefact(local.artefact, self._model)
        shaping = [SEED_INSTRUCTION, _BOUNDS, local.max_findings, str(local.cutoff), local.dtype]
        shaping.append(self._artefact and self._artefact.model_dump(mode="json"))
        shaping.append(local.folder and _sample_digest(local.folder))
        self.identity: Mapping[str, str | float | None] = {
            "strength": ADAPTIVE if local.strength is None else local.strength,
            "decoding_digest": cache_key(shaping)[:16],
        }

    def complete(self, requests: Iterable[Request]) -> Generator[Answer, None, None]:
        queue = iter(requests)
        try:
            while batch := list(islice(queue, self._local.batch_size)):
                batch.sort(key=lambda request: request.max_tokens)
                for _, alike in groupby(batch, lambda request: request.max_tokens):
                    yield from self._answers(list(alike))
        except FinCADError as error:
            raise NotAuditedError(_in_our_words(error)) from error

    def _answers(self, batch: list[Request]) -> Iterator[Answer]:
        cad = self._cad
        generations = self._attempt(cad, batch)
        if isinstance(generations, str):
            if len(batch) == 1:
                hint = "lower `context-tokens`, so that the code is read in parts"
                yield batch[0], NotAuditedError(f"{generations}; {hint}")
                return
            # One module's failure should not be its neighbours'.
            yield from self._answers(batch[: len(batch) // 2])
            yield from self._answers(batch[len(batch) // 2 :])
            return
        for request, generation in zip(batch, generations, strict=True):
            finish = "length" if generation.truncated else "stop"
            read = len(cad.tokenizer.tokenize(request.system + request.user, verbose=False))
            served = f"{self._settings.model} at strength {generation.strength:.3g}"
            yield request, Reply(generation.text, finish, read, len(generation.tokens), served)

    def _attempt(self, cad: FinCAD, batch: list[Request]) -> list[Generation] | str:
        """The replies, or why they do not fit: an error would keep its tensors alive."""
        try:
            with _notices(), naming_memory("while auditing", cad.dtype, "lower `batch_size`"):
                return self._generate(cad, batch)
        except (PromptTooLongError, OutOfMemoryError) as error:
            return _in_our_words(error)

    def _generate(self, cad: FinCAD, batch: list[Request]) -> list[Generation]:
        subjects = [named_in(request.code) for request in batch]
        return cad.generate(
            [request.user for request in batch],
            system=[request.system for request in batch],
            prior=[
                prior_text(cad.instruction, named, request)
                for named, request in zip(subjects, batch, strict=True)
            ],
            strength=[self._strength(cad, named) for named in subjects],
            schema=[_bounded(request.schema, self._bounds(request)) for request in batch],
            max_new_tokens=batch[0].max_tokens,
            temperature=self._settings.temperature,
            # Under the schema only the cap can spoil a reply, and the auditor raises that itself.
            max_retries=0,
        )

    def _bounds(self, request: Request) -> dict[str, dict[str, Any]]:
        return _BOUNDS | {
            "findings": {"maxItems": self._local.max_findings},
            "verdicts": dict.fromkeys(("minItems", "maxItems"), request.accusations),
        }

    def _strength(self, cad: FinCAD, named: Subjects) -> float:
        if cad.cutoff and named.dates and min(named.dates) > cad.cutoff:
            return 0.0
        if self._local.strength is not None:
            return self._local.strength
        pairs = list(product(named.tickers, named.dates))
        probes = cad.probe([ticker for ticker, _ in pairs], [date for _, date in pairs])
        return max((probe.strength for probe in probes), default=0.0)

    @cached_property
    def _cad(self) -> FinCAD:
        from fincad import FinCAD

        local = self._local
        return FinCAD(
            *_load(self._model, local.device, local.dtype),
            artefact=self._artefact,
            cutoff=local.cutoff,
            batch_size=local.batch_size,
            cuda_graphs=local.cuda_graphs,
            max_strength=ADAPTIVE_CAP,
        )


@contextmanager
def _notices() -> Iterator[None]:
    """Pass on only what FinCAD falls back to: the artefact is optional here."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FinCADWarning)
            yield
    finally:
        for notice in caught:
            if notice.category is not FinCADWarning:
                warnings.warn(_in_our_words(notice.message), notice.category, stacklevel=1)


def _in_our_words(message: object) -> str:
    return respelled(message, lambda name: name.replace("max-new-", "max-output-"))


def prior_text(instruction: str, named: Subjects, request: Request) -> str:
    """What the model would say of these stocks and dates without having seen the code."""
    question = request.user.rpartition("\n\n")[2]
    task = f"{question} Follow this schema: {json.dumps(request.schema)}"
    return branch_text(
        instruction, ", ".join(named.tickers), ", ".join(map(str, named.dates)), task
    )


@lru_cache(maxsize=1)
def _load(model: str, device: str | None, dtype: str | None) -> tuple[Any, Any]:
    """Auditors that differ only in prompt or strength share the weights."""
    from fincad.loading import load

    return load(model, device, dtype)


def _read_artefact(path: Path | None, model: str) -> Artefact | None:
    if path is None:
        return None
    from fincad.artefact import Artefact

    artefact = Artefact.read(path)
    artefact.check_name(model)
    return artefact


def _bounded(schema: Mapping[str, Any], bounds: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    if "items" in schema:
        return {**schema, "items": _bounded(schema["items"], bounds)}
    fields = schema.get("properties", {})
    bounded = {name: _bounded(part, bounds) | bounds.get(name, {}) for name, part in fields.items()}
    return {**schema, "properties": bounded} if fields else dict(schema)


def _sample_digest(folder: Path) -> str:
    """Notice a model that was trained again in place, without reading gigabytes."""
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, folder.iterdir())):
        size = file.stat().st_size
        with file.open("rb") as stream:
            for eighth in range(8):
                stream.seek(size * eighth // 8)
                digest.update(stream.read(_SAMPLE_BYTES))
    return digest.hexdigest()
