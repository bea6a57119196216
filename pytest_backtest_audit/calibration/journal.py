"""A JSON Lines file that is only appended to, and that survives a process killed as it writes."""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_backtest_audit.findings import UsageError

CALIBRATION, PLANTING = "calibration log", "planting log"
_HINTS = {
    f"audit-backtests {CALIBRATION}": "; it is of a run without --plant",
    f"audit-backtests {PLANTING}": "; it is of a run with --plant",
}


class Journal(ABC):
    kind: str
    version: int

    def __init__(self, path: Path) -> None:
        self.path = path
        self._format = f"audit-backtests {self.kind}"
        self._torn_at: int | None = None
        self._line_open = False
        try:
            data = path.read_bytes() if path.exists() else b""
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error
        if data:
            self._load(data)

    @abstractmethod
    def _take(self, entry: dict[str, Any]) -> None:
        """Take in one line, whether it was just written or has been read back."""

    def _append(self, entry: Mapping[str, Any]) -> None:
        line = json.dumps(entry)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self._torn_at is not None:
                os.truncate(self.path, self._torn_at)
                self._torn_at = None
            with self.path.open("ab") as file:
                if not file.tell():
                    stamp = {"format": self._format, "version": self.version}
                    file.write(json.dumps(stamp).encode() + b"\n")
                file.write(b"\n" * self._line_open + line.encode() + b"\n")
            self._line_open = False
        except OSError as error:
            raise UsageError(f"cannot write {self.path}: {error.strerror}") from error
        self._take(json.loads(line))

    def _load(self, data: bytes) -> None:
        header, *lines = data.split(b"\n")
        try:
            stamp = json.loads(header)
            found, newer = str(stamp["format"]) if lines else "", stamp["version"] > self.version
        except (ValueError, LookupError, TypeError):
            found = ""
        if found != self._format:
            raise UsageError(f"{self.path} is not a {self.kind}{_HINTS.get(found, '')}")
        if newer:
            raise UsageError(
                f"{self.path} is a version {stamp['version']} log and this release reads version "
                f"{self.version}; upgrade pytest-backtest-audit"
            )
        if _is_json(lines[-1]):  # an editor dropped the last line break
            self._line_open = True
        elif torn := lines.pop():  # the process was killed while it wrote this line
            self._torn_at = len(data) - len(torn)
        for number, line in enumerate(lines, 2):
            try:
                if line.strip():
                    self._take(json.loads(line))
            except (ValueError, LookupError, TypeError) as error:
                raise UsageError(f"{self.path}: line {number} is damaged ({error!r})") from error


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True
