"""The baseline's stored form: no line numbers or messages, so it changes only with the findings."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pytest_backtest_audit.findings import Flaw, Severity, UsageError
from pytest_backtest_audit.gate.fingerprints import Origin, concealed

VERSION = 2


class Site(NamedTuple):
    """A trade's statement. The condition above it and the call to it tell twins apart."""

    file: str
    scope: str
    code: str
    when: str = ""
    call: str = ""


class Entry(NamedTuple):
    """One known finding. `file` holds its origin, and is relative to the project's root.

    `trades` are those that the origin reaches, beyond its own statement. They are None where that
    is not known: in a version 1 file, for a lead, and for an auditor that does not trace values.
    """

    file: str
    origin: Origin
    flaw: Flaw
    rule: str
    severity: Severity
    auditor: str
    lead: bool = False
    trades: tuple[Site, ...] | None = None


Entries = Mapping[str, Sequence[Entry]]


def dumps(modules: Entries) -> str:
    listed = {
        module: [_to_json(entry, module) for entry in sorted(map(_as_stored, entries), key=_order)]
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
                f"{name} is a version {version} baseline, and this release reads versions "
                f"up to {VERSION}; upgrade pytest-backtest-audit"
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


def _as_stored(entry: Entry) -> Entry:
    origin = entry.origin._replace(code=tuple(map(concealed, entry.origin.code)))
    trades = entry.trades and tuple(
        sorted(Site(file, scope, *map(concealed, code)) for file, scope, *code in entry.trades)
    )
    return entry._replace(origin=origin, trades=trades)


def _order(entry: Entry) -> Entry:
    return entry._replace(trades=entry.trades or ())


def _to_json(entry: Entry, module: str) -> dict[str, object]:
    stored: dict[str, object] = {
        "flaw": entry.flaw,
        "rule": entry.rule,
        "severity": entry.severity,
        **({"lead": True} if entry.lead else {}),
        "auditor": entry.auditor,
        **_site_to_json(Site(entry.file, entry.origin.scope, "\n".join(entry.origin.code)), module),
    }
    if entry.trades is not None:
        stored["trades"] = [_site_to_json(site, module) for site in entry.trades]
    return stored


def _site_to_json(site: Site, module: str) -> dict[str, str]:
    unsaid = {"file": module, "scope": "", "when": "", "call": ""}
    return {key: value for key, value in site._asdict().items() if value != unsaid.get(key)}


def _from_json(data: Mapping[str, Any], module: str) -> Entry:
    """A version 1 entry is one that lists no trades."""
    site, lead, trades = _site_from_json(data, module), data.get("lead", False), data.get("trades")
    _require(str, data["flaw"], data["rule"], data["severity"], data["auditor"])
    _require(bool, lead)
    return Entry(
        file=site.file,
        origin=Origin(site.scope, tuple(filter(None, site.code.split("\n")))),
        flaw=Flaw(data["flaw"]),
        rule=data["rule"],
        severity=Severity(data["severity"]),
        auditor=data["auditor"],
        lead=lead,
        trades=None if trades is None else tuple(_site_from_json(each, module) for each in trades),
    )


def _site_from_json(data: Mapping[str, Any], module: str) -> Site:
    scope, when, call = (data.get(key, "") for key in ("scope", "when", "call"))
    site = Site(data.get("file", module), scope, data["code"], when, call)
    _require(str, *site)
    return site


def _require(kind: type, *values: object) -> None:
    if not all(isinstance(value, kind) for value in values):
        raise TypeError
