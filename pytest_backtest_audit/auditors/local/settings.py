"""The settings that only the local provider has."""

from __future__ import annotations

import datetime
import math
from dataclasses import dataclass
from pathlib import Path

from pytest_backtest_audit.auditors.model.settings import bounded
from pytest_backtest_audit.auditors.protocol import Context
from pytest_backtest_audit.tables import Table

ADAPTIVE = "adaptive"


@dataclass(frozen=True)
class LocalSettings:
    folder: Path | None  # None for a model on the hub
    strength: float | None  # None is adaptive
    artefact: Path | None
    cutoff: datetime.date | None
    device: str | None
    dtype: str | None
    batch_size: int
    cuda_graphs: bool | None  # None is on a GPU
    max_findings: int

    @classmethod
    def read(cls, table: Table, model: str, context: Context) -> LocalSettings:
        def located(name: str) -> Path:
            return context.trusted(context.settings.root / Path(name).expanduser())

        folder = located(model)
        if not folder.is_dir() and Path(model).is_dir():
            # transformers would load that folder in place of the hub's model.
            raise table.error(f"the folder {model} here hides the model of that name: remove it")
        artefact = table.get("artefact", str)
        dtype = table.choice("dtype", ("auto", "float32", "bfloat16", "float16"), "auto")
        return cls(
            folder=folder if folder.is_dir() else None,
            strength=_strength(table),
            artefact=None if artefact is None else located(artefact),
            cutoff=_cutoff(table),
            device=table.get("device", str),
            dtype=None if dtype == "auto" else dtype,
            batch_size=int(bounded(table, "batch-size", 16, 1)),
            cuda_graphs=table.get("cuda-graphs", bool),
            max_findings=int(bounded(table, "max-findings", 5, 1, 50)),
        )


def _strength(table: Table) -> float | None:
    given = table.values.get("strength", ADAPTIVE)
    if given == ADAPTIVE:
        table.get("strength", str)
        return None
    if type(given) not in (int, float) or not 0 <= given < math.inf:
        raise table.error(f'`strength` must be "{ADAPTIVE}" or a number from 0 up, not {given!r}')
    return table.get("strength", float)


def _cutoff(table: Table) -> datetime.date | None:
    if type(table.values.get("cutoff")) is datetime.date:
        return table.get("cutoff", datetime.date)
    text = table.get("cutoff", str)
    try:
        return None if text is None else datetime.date.fromisoformat(text)
    except ValueError:
        raise table.error(f"`cutoff` must be a date as YYYY-MM-DD, not {text!r}") from None
