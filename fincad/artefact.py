"""The JSON file that `fincad discover` and `fincad profile` write for one model."""

import datetime
import json
from pathlib import Path, PurePath
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fincad.errors import FinCADError

VERSION = 1
Spread = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Accuracy(_Record):
    """A hit rate with its 95% Wilson interval."""

    correct: int
    total: int
    low: float
    high: float

    @property
    def beats_chance(self) -> bool:
        return self.low > 0.5

    def __str__(self) -> str:
        return (
            f"{self.correct / self.total:.1%} ({self.correct} of {self.total}; "
            f"95% interval {self.low:.1%} to {self.high:.1%})"
        )


class Discovery(_Record):
    validation: Accuracy  # chose the winner, so it flatters it
    test: Accuracy
    seed_test: Accuracy  # the seed instruction on the same test set
    training_examples: int
    candidates: int
    trials: int
    seed: int
    proposer: str
    data_digest: str
    dtype: str


class Profile(_Record):
    sigma_ref: Spread
    delta_range: Spread
    in_sample_entropy: float
    out_of_sample_entropy: float
    in_sample_probes: int
    out_of_sample_probes: int
    out_of_sample_dates: tuple[datetime.date, ...]
    dtype: str


class Artefact(_Record):
    version: int = VERSION
    model: str
    fingerprint: str
    instruction: Annotated[str, Field(min_length=1)]
    cutoff: datetime.date | None = None
    discovery: Discovery | None = None
    profile: Profile | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise FinCADError(f"cannot read the artefact {path}: {error.strerror}") from error
        except ValueError as error:
            raise FinCADError(f"{path} is not a FinCAD artefact: {error}") from error
        version = content.get("version") if isinstance(content, dict) else None
        if not isinstance(version, int):
            raise FinCADError(f"{path} is not a FinCAD artefact: it has no version")
        if version > VERSION:
            raise FinCADError(
                f"{path} is a version {version} artefact, and this release reads version "
                f"{VERSION}: upgrade pytest-backtest-audit"
            )
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise FinCADError(f"{path}: {where}: {problem['msg']}") from error

    def write(self, path: Path) -> None:
        partial = path.with_name(f"{path.name}.partial")
        partial.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
        partial.replace(path)

    def check_name(self, model: str) -> None:
        """Only the last part counts, so that a model may move between a hub and folders."""
        if PurePath(model).name.casefold() != PurePath(self.model).name.casefold():
            raise FinCADError(
                f"the artefact was made for {self.model}, not for {model}: "
                "run `fincad discover` and `fincad profile` for this model"
            )

    def check_weights(self, fingerprint: str) -> None:
        if fingerprint != self.fingerprint:
            raise FinCADError(
                f"the artefact was made for other weights of {self.model}: "
                "run `fincad discover` and `fincad profile` again, into a new file"
            )
