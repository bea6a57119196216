"""What an imported module does as it is imported."""

from __future__ import annotations

from typing import Any

from pytest_backtest_audit.analysis.ledger import Ledger


class TopLevel:
    """That is for its own audit, unless it gets none or the importer takes one of its results."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._records: tuple[list[Any], ...] = (
            ledger.decisions,
            ledger.validations,
            ledger.sightings,
            ledger.shown,
            ledger.thresholds,
        )
        self._lengths = [len(record) for record in self._records]
        self._origins_before = len(ledger.origins)
        self._aside: list[list[Any]] = []

    def set_aside(self) -> None:
        for record, length in zip(self._records, self._lengths, strict=True):
            self._aside.append(record[length:])
            del record[length:]
        for origin in list(self._ledger.origins.values())[self._origins_before :]:
            origin.exposed, origin.escape, origin.unrecognised = False, None, None

    def restore(self) -> None:
        for record, aside in zip(self._records, self._aside, strict=True):
            record += aside
            aside.clear()
