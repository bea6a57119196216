"""The options that `audit-backtests check` and pytest share."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Options:
    paths: Sequence[Path] = ()
    auditors: Sequence[str] = ()
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    config: Path | None = None
    reports: Sequence[str] = ()
    no_cache: bool = False
    cache_dir: Path | None = None
    dry_run: bool = False
    token_budget: int | None = None
    jobs: int | None = None
    changed_since: str | None = None
    config_from: str | None = None
    as_changed: bool = False
    no_baseline: bool = False
    skip_unavailable: bool = False
    statistics: bool = False

    @classmethod
    def from_namespace(cls, args: argparse.Namespace, prefix: str = "") -> Options:
        given = {field.name: getattr(args, prefix + field.name, None) for field in fields(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})


class Flag(NamedTuple):
    command_line: str
    pytest: str
    field: str
    arguments: Mapping[str, Any]


def _flag(command_line: str, pytest: str, field: str, **arguments: Any) -> Flag:
    return Flag(command_line, pytest, field, arguments)


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


FLAGS = (
    _flag(
        "--auditor",
        "--audit-with",
        "auditors",
        action="append",
        metavar="NAME",
        help="run only this auditor (repeatable)",
    ),
    _flag(
        "--select",
        "--audit-select",
        "select",
        action="extend",
        type=_names,
        metavar="IDS",
        help="report only these flaw classes or rules, comma-separated",
    ),
    _flag(
        "--ignore",
        "--audit-ignore",
        "ignore",
        action="extend",
        type=_names,
        metavar="IDS",
        help="do not report these flaw classes or rules, comma-separated",
    ),
    _flag(
        "--config",
        "--audit-config",
        "config",
        type=Path,
        metavar="FILE",
        help="read [tool.audit-backtests] from this file instead of the nearest pyproject.toml",
    ),
    _flag(
        "--changed-since",
        "--audit-changed-since",
        "changed_since",
        metavar="REF",
        help="audit only what changed since the merge base with REF, and what imports it",
    ),
    _flag(
        "--config-from",
        "--audit-config-from",
        "config_from",
        metavar="REF",
        help="take the settings, baseline and calibration record from this commit",
    ),
    _flag(
        "--no-baseline",
        "--audit-no-baseline",
        "no_baseline",
        action="store_true",
        help="report known findings too",
    ),
    _flag(
        "--skip-unavailable",
        "--audit-skip-unavailable",
        "skip_unavailable",
        action="store_true",
        help="leave out auditors that lack their key or package, and say so",
    ),
    _flag(
        "--statistics",
        "--audit-statistics",
        "statistics",
        action="store_true",
        help="count the findings by rule and by folder",
    ),
    _flag(
        "--report",
        "--audit-report",
        "reports",
        action="append",
        metavar="FORMAT=FILE",
        help="also write a report to a file (repeatable)",
    ),
    _flag(
        "--no-cache",
        "--audit-no-cache",
        "no_cache",
        action="store_true",
        help="neither read nor write the cache",
    ),
    _flag(
        "--cache-dir",
        "--audit-cache-dir",
        "cache_dir",
        type=Path,
        metavar="DIR",
        help="where to keep the cache (default: $AUDIT_BACKTESTS_CACHE_DIR, or in the project)",
    ),
    _flag(
        "--dry-run",
        "--audit-dry-run",
        "dry_run",
        action="store_true",
        help="show what model auditors would send, and where, without sending it",
    ),
    _flag(
        "--token-budget",
        "--audit-token-budget",
        "token_budget",
        type=positive_integer,
        metavar="N",
        help="stop asking models once they have used this many tokens",
    ),
    _flag(
        "--jobs",
        "--audit-jobs",
        "jobs",
        type=positive_integer,
        metavar="N",
        help="processes for the static auditor (default: one for each core, up to 8)",
    ),
)

PYTEST_PREFIX = "audit_"


def add_flags(parser: argparse.ArgumentParser, only: Sequence[str] | None = None) -> None:
    """Add the flags to a command; `only` names the fields that it takes."""
    for flag in FLAGS:
        if only is None or flag.field in only:
            parser.add_argument(flag.command_line, dest=flag.field, **flag.arguments)


def add_pytest_flags(add_option: Callable[..., None]) -> None:
    for flag in FLAGS:
        add_option(flag.pytest, dest=PYTEST_PREFIX + flag.field, **flag.arguments)
