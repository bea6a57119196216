"""The saved calibration, and how it governs the gate's model auditors."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pytest_backtest_audit.auditors import Audit, Auditor
from pytest_backtest_audit.auditors.protocol import Metered
from pytest_backtest_audit.config import AuditorSettings, Settings
from pytest_backtest_audit.findings import Finding, Flaw, Severity, UsageError
from pytest_backtest_audit.gate.policy import apply_levels
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.writing import write_file

FILE_NAME = "audit-calibration.json"
VERSION = 1
_AXES = ("prompt", "persona", "strength")


@dataclass(frozen=True)
class Entry:
    """One auditor's measurement on the code surface. See `log.Condition` for the fields."""

    auditor: str
    identity: Mapping[str, Any]
    classes: Sequence[str]
    items: str | None
    items_digest: str
    flawed: int
    true_positives: int
    clean: int
    false_positives: int
    fpr_ci: Sequence[float]

    def __post_init__(self) -> None:
        low, high = self.fpr_ci
        if not (0 <= self.false_positives <= self.clean and low <= self.fpr <= high):
            raise ValueError("its counts and its interval disagree")
        if not (isinstance(self.identity, Mapping) and isinstance(self.items, str | None)):
            raise TypeError("`identity` must be an object, and `items` a path or null")

    @property
    def fpr(self) -> float:
        return self.false_positives / self.clean

    @property
    def slot(self) -> list[str]:
        """A new entry replaces the one with the same slot."""
        return [self.auditor, *(str(self.identity.get(axis)) for axis in _AXES)]

    @property
    def summary(self) -> str:
        low, high = self.fpr_ci
        return (
            f"false-positive rate {self.fpr:.1%} ({self.false_positives} of {self.clean} clean "
            f"controls; 95% interval {100 * low:.1f}-{high:.1%})"
        )


def identity_of(auditor: Auditor) -> Mapping[str, Any]:
    """What shapes a model auditor's judgement. Empty for any other auditor."""
    return getattr(auditor, "identity", {})


def blocking_classes(settings: Settings) -> list[str]:
    """The classes on which these settings let a model's finding fail the gate."""
    probes = (Finding(flaw, flaw, Severity.ERROR, 1, "", "", "", ()) for flaw in Flaw)
    return [f.flaw.value for f in apply_levels(probes, settings) if f.severity is Severity.ERROR]


def parse(data: bytes | None) -> list[Entry]:
    if data is None:
        return []
    try:
        record = json.loads(data)
        if record["version"] > VERSION:
            raise UsageError(
                f"{FILE_NAME} is version {record['version']} and this release reads version "
                f"{VERSION}; upgrade pytest-backtest-audit"
            )
        return [Entry(**fields) for fields in record["calibrations"]]
    except (ValueError, LookupError, TypeError, ZeroDivisionError) as error:
        raise UsageError(
            f"{FILE_NAME} is damaged ({type(error).__name__}: {error}); restore it, or delete it "
            "and run `audit-backtests calibrate --save`"
        ) from error


def load(root: Path) -> list[Entry]:
    try:
        return parse((root / FILE_NAME).read_bytes())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UsageError(f"cannot read {FILE_NAME}: {error.strerror}") from error


def save(root: Path, entries: Iterable[Entry]) -> Path:
    slots = {tuple(entry.slot): entry for entry in (*load(root), *entries)}
    record = {"version": VERSION, "calibrations": [asdict(slots[s]) for s in sorted(slots)]}
    path = root / FILE_NAME
    write_file(path, json.dumps(record, indent=2) + "\n", "the calibration record")
    return path


def govern(
    auditor: Auditor, own: AuditorSettings, settings: Settings, entries: Sequence[Entry]
) -> Auditor:
    """The model auditor, with its measured rate on each finding. Raises if it may not gate."""
    identity = identity_of(auditor)
    entry = min(
        (entry for entry in entries if entry.auditor == own.name),
        key=lambda entry: len(_differences(entry.identity, identity)),
        default=None,
    )
    items = ["--items", _from_here(settings.root / entry.items)] if entry and entry.items else []
    command = shlex.join(["audit-backtests", "calibrate", "--auditor", own.name, *items, "--save"])
    limit = settings.fpr_limit(own)

    if entry is None:
        doubt = f"is uncalibrated: {FILE_NAME} has no record of it"
    elif change := _change_since(entry, identity, settings):
        doubt = f"is uncalibrated: its record is stale, as {change}"
    elif limit is not None and entry.fpr > limit:
        doubt = f"is over the limit, with a measured {entry.summary}"
    else:
        return _Annotated(auditor, f"`{own.name}` has a measured {entry.summary}")
    if limit is None:
        return _Annotated(auditor, f"`{own.name}` {doubt}; run `{command}`")
    raise UsageError(
        f"auditor `{own.name}` {doubt}.\nWith `max-fpr = {limit}` it may not gate, so nothing was "
        f"audited. Recalibrate it and commit {FILE_NAME}:\n    {command}\n"
        "Or make it advisory with `gate = false`."
    )


def _from_here(path: Path) -> str:
    return Project(Path.cwd()).name(path)


def _differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [key for key in {**then, **now} if then.get(key) != now.get(key)]


def _change_since(entry: Entry, identity: Mapping[str, Any], settings: Settings) -> str | None:
    from pytest_backtest_audit.calibration.loader import load_suite

    if changed := _differences(entry.identity, identity):
        key = changed[0]
        if key == "prompt_digest":
            return "the prompt's wording has changed"
        return f"`{key}` was {entry.identity.get(key)!r} and is now {identity.get(key)!r}"
    # Fewer classes can only mean fewer false alarms.
    if added := [flaw for flaw in blocking_classes(settings) if flaw not in entry.classes]:
        return f"it was measured with {added[0]} turned off"
    try:
        suite = load_suite(settings.root / entry.items if entry.items else None)
    except UsageError as error:
        return f"its items cannot be read ({error})"
    return None if suite.digest == entry.items_digest else "the items have changed"


class _Annotated:
    def __init__(self, auditor: Auditor, note: str) -> None:
        self.name = auditor.name
        self._auditor = auditor
        self._note = note

    def __getattr__(self, name: str) -> Any:
        return getattr(self._auditor, name)

    def usage(self) -> Mapping[str, int]:
        return self._auditor.usage() if isinstance(self._auditor, Metered) else {}

    def audit(self, sources: Sequence[Source], project: Project, **more: Any) -> Iterator[Audit]:
        for audit in self._auditor.audit(sources, project, **more):
            noted = [replace(f, notes=(*f.notes, self._note)) for f in audit.findings]
            yield replace(audit, findings=noted)
