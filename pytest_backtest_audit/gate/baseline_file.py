"""The baseline's stored form: no line numbers or messages, so it changes only with the findings."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pytest_backtest_audit.findings import Flaw, Severity, UsageError
from pytest_backtest_audit.gate.fingerprints import Origin

VERSION = 1


class Entry(NamedTuple):
    """One known finding. `file` holds its origin, and is relative to the project's root."""

    file: str
    origin: Origin
    flaw: Flaw
    rule: str
    severity: Severity
    auditor: str


Entries = Mapping[str, Sequence[Entry]]


def dumps(modules: Entries) -> str:
    listed = {
        module: [_to_json(entry, module) for entry in sorted(entries)]
        for module, entries in sorted(modules.items())
        if entries
    }
    return json.dumps({"version": VERSION, "modules": listed}, indent=2, ensure_ascii=False) + "\n"


def loads(data: bytes, name: str) -> Entries:
    try:
        document = json.loads(data)
        version = document["version"]
        if version > VERSION:
            raise UsageError(
                f"{name} is a version {version} baseline, and this release reads version "
                f"{VERSION}; upgrade pytest-backtest-audit"
            )
        return {
            module: [_from_json(entry, module) for entry in entries]
            for module, entries in document["modules"].items()
        }
    except (ValueError, RecursionError) as error:
        cause = "it has a merge conflict" if b"\n=======" in data else str(error)
    except KeyError as error:
        cause = f"{error} is missing"
    except (TypeError, AttributeError):
        cause = "a value has the wrong type"
    remedy = "repair it, or delete it and run `audit-backtests baseline`"
    raise UsageError(f"{name} is not a valid baseline: {cause}; {remedy}")


def _to_json(entry: Entry, module: str) -> dict[str, object]:
    return {
        "flaw": entry.flaw,
        "rule": entry.rule,
        "severity": entry.severity,
        "auditor": entry.auditor,
        **({"file": entry.file} if entry.file != module else {}),
        **({"scope": entry.origin.scope} if entry.origin.scope else {}),
        "code": "\n".join(entry.origin.code),
    }


def _from_json(data: Mapping[str, Any], module: str) -> Entry:
    if not all(isinstance(value, str) for value in data.values()):
        raise TypeError
    return Entry(
        file=data.get("file", module),
        origin=Origin(data.get("scope", ""), tuple(filter(None, data["code"].split("\n")))),
        flaw=Flaw(data["flaw"]),
        rule=data["rule"],
        severity=Severity(data["severity"]),
        auditor=data["auditor"],
    )
