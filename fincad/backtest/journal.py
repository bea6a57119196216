"""Decisions saved as they are made, so that a killed run resumes.

A decision is filed under a digest of all that determined it. Resuming is therefore just running
again, and a changed prompt, price or model can never be answered with a stale decision.
"""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

from fincad.backtest.agents import Decision, Observation
from fincad.errors import FinCADError

FORMAT = "fincad-run"
VERSION = 1


class Journal:
    """JSON lines: a header, then a line for each decision. Without a path it lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.decisions: dict[str, Decision] = {}
        if path is None:
            return
        lines = path.read_bytes().split(b"\n") if path.exists() else [b""]
        if lines == [b""]:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._append(json.dumps({"format": FORMAT, "version": VERSION}) + "\n")
            return
        _check_header(path, lines[0])
        for line in lines[1:]:
            # A line that a kill cut short is no loss: its decision is made again.
            with contextlib.suppress(ValueError, LookupError, TypeError):
                record = json.loads(line)
                self.decisions[record["key"]] = Decision(**record["decision"])
        if lines[-1]:
            self._append("\n")

    def save(self, made: Mapping[str, tuple[Observation, Decision]]) -> None:
        self.decisions |= {key: decision for key, (_, decision) in made.items()}
        if self._path is not None:
            self._append("".join(_line(key, *entry) for key, entry in made.items()))

    def _append(self, text: str) -> None:
        assert self._path is not None
        # One unbuffered write, so that two runs may share a journal.
        with self._path.open("ab", buffering=0) as file:
            file.write(text.encode())


def _line(key: str, observation: Observation, decision: Decision) -> str:
    record = {
        "key": key,
        "ticker": observation.ticker,
        "date": observation.date.isoformat(),
        "decision": dataclasses.asdict(decision),
    }
    return json.dumps(record, default=lambda number: number.item()) + "\n"


def _check_header(path: Path, line: bytes) -> None:
    try:
        header = json.loads(line)
        known, newer = header["format"] == FORMAT, header["version"] > VERSION
    except (ValueError, LookupError, TypeError):
        known = newer = False
    if not known:
        raise FinCADError(f"{path} exists and is not a FinCAD run. Name another file")
    if newer:
        raise FinCADError(
            f"{path} is a run of version {header['version']}, and this release reads version "
            f"{VERSION}. Upgrade pytest-backtest-audit, or name another file"
        )
