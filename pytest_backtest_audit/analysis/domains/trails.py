"""The places in the source that a fact can be traced to."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from pytest_backtest_audit.analysis.domains.records import Record

if TYPE_CHECKING:
    from pytest_backtest_audit.findings import Evidence
    from pytest_backtest_audit.sources import Source


class Document(Protocol):
    """A module or a settings file."""

    source: Source

    def locate(self, node: Any, label: str) -> Evidence: ...


class Step(Record, frozen=True):
    """A place in the source and what happened there. Steps become evidence."""

    parsed: Document
    node: Any  # of the syntax tree, or an entry of a settings file
    label: str
    ruled_out: bool = False  # on a branch that a setting's default does not take
    called_from: Step | None = None  # for a decision: the outermost call that led to it
    given: tuple[Step, ...] = ()  # for a library's call: the lines of settings files that it got


Trail = tuple[Step, ...]
