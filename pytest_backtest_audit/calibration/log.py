"""The run log: one JSON line for each audit, with its raw replies. Scores are computed from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.calibration.cases import Item, Suite, Surface
from pytest_backtest_audit.calibration.journal import CALIBRATION, Journal
from pytest_backtest_audit.findings import Finding, Severity


@dataclass(frozen=True)
class Condition:
    """One cell of the grid.

    `identity` is a model auditor's own account of what shapes its judgement, and is empty for
    other auditors. `classes` are those that the settings let a model block on. `settings` is a
    digest of the configuration, so that only the same run resumes. `items` is the suite's folder
    from the project's root, or None for the bundled one.
    """

    auditor: str
    surface: Surface
    identity: Mapping[str, Any] = field(default_factory=dict)
    applicable: bool = True
    classes: Sequence[str] = ()
    settings: str = ""
    items: str | None = None
    sample: int | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Condition:
        typed: dict[str, Any] = fields | {"surface": Surface(fields["surface"])}
        return cls(**typed)

    @property
    def key(self) -> str:
        return cache_key(asdict(self))[:16]

    @property
    def axes(self) -> dict[str, Any]:
        """Its place in the grid. An axis that the auditor lacks is None."""
        return {
            "auditor": self.auditor,
            "prompt": self.identity.get("prompt"),
            "surface": self.surface,
            "persona": self.identity.get("persona"),
            "strength": self.identity.get("strength"),
        }

    def select(self, suite: Suite) -> list[Item]:
        return suite.select(self.surface, self.sample) if self.applicable else []


@dataclass(frozen=True)
class Answer:
    """The gate's verdict on an item, with paths relative to it, and the model calls behind it."""

    findings: tuple[Finding, ...] = ()
    errors: tuple[str, ...] = ()
    transcript: tuple[Mapping[str, Any], ...] = ()

    @property
    def accusations(self) -> list[Finding]:
        """The findings that would fail the gate."""
        return [finding for finding in self.findings if finding.severity is Severity.ERROR]

    @property
    def replies(self) -> list[str]:
        return [call["reply"] for call in self.transcript if call.get("reply") is not None]

    @property
    def aliased(self) -> list[str]:
        """The classes that a model named only by a synonym."""
        return [flaw for call in self.transcript for flaw in call.get("aliased", ())]

    @property
    def unclassified(self) -> list[str]:
        """A model's accusations that fit no class."""
        return [name for call in self.transcript for name in call.get("unclassified", ())]

    @property
    def usable(self) -> bool:
        """Whether the auditor reached a verdict."""
        return not self.errors or bool(self.unclassified)

    @property
    def cut_short(self) -> bool:
        """Whether it failed for want of a reply, and not because of what a model replied."""
        bad_replies = (c.get("error") and c.get("reply") is not None for c in self.transcript)
        return not self.usable and not any(bad_replies)


class Log(Journal):
    """Only ever appended to. A run that starts again supersedes its earlier lines."""

    kind = CALIBRATION
    version = 1

    def __init__(self, path: Path) -> None:
        self.conditions: dict[str, Condition] = {}
        self.answers: dict[str, dict[str, Answer]] = {}
        super().__init__(path)

    def start(self, condition: Condition) -> None:
        self._append({"run": condition.key, "condition": asdict(condition)})

    def add(self, condition: Condition, item: Item, answer: Answer) -> None:
        where = {"run": condition.key, "item": item.key, "case": item.case.name, "side": item.side}
        self._append(where | asdict(answer))

    def _take(self, entry: dict[str, Any]) -> None:
        run = entry["run"]
        if fields := entry.get("condition"):
            self.conditions.pop(run, None)  # so that the latest run comes last
            self.conditions[run] = Condition.from_json(fields)
            self.answers[run] = {}
        else:
            self.answers[run][entry["item"]] = Answer(
                findings=tuple(map(Finding.from_json, entry["findings"])),
                errors=tuple(entry["errors"]),
                transcript=tuple(map(dict, entry["transcript"])),
            )
