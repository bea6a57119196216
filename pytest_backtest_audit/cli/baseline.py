"""Record today's findings as known, so that later runs stop only at new ones."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pytest_backtest_audit.cli.progress import track
from pytest_backtest_audit.findings import ModuleResult, UsageError
from pytest_backtest_audit.gate.baseline_file import Entries, Entry, dumps
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.gate.verdict import ExitStatus
from pytest_backtest_audit.options import Options, add_flags
from pytest_backtest_audit.reports.escaping import printable

_UNREAD_ADVICE = (
    "A module that is not audited keeps its earlier entries, but no baseline makes it pass: "
    "remove the cause, or list it under `exclude`."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="default: this folder")
    parser.add_argument(
        "--prune", action="store_true", help="only remove the entries that no longer occur"
    )
    add_flags(parser, only=["auditors", "config", "no_cache", "cache_dir", "jobs", "token_budget"])


def run(args: argparse.Namespace) -> int:
    session = Session(Options.from_namespace(args), Path.cwd())
    file, baseline = session.settings.baseline_file, session.ratchet.baseline
    name = printable(session.project.name(file))
    if args.prune and baseline is None:
        raise UsageError(f"there is no {name} to prune; run `audit-backtests baseline`")
    targets = session.targets()
    if not targets and baseline is None:
        print("no backtest was found, so no baseline was written")
        return ExitStatus.NOT_AUDITED

    results = track(session.audit(targets), len(targets), "Auditing")
    modules = sorted(results, key=lambda module: module.path)
    before = _count(baseline.modules) if baseline else 0
    entries = _surviving(session, modules)
    kept = _count(entries)
    ledger = session.ratchet.ledger
    for module in () if args.prune else modules:
        entries.setdefault(ledger.key(module.path), []).extend(ledger.entries(module.findings))
    _write(file, dumps(entries))

    total = _count(entries)
    print(f"{name}: {total} known, {total - kept} added, {before - kept} removed")
    unread = [f"{module.path}: {error}" for module in modules for error in module.errors]
    for line in unread:
        print(f"not audited: {printable(line)}", file=sys.stderr)
    if unread:
        print(_UNREAD_ADVICE, file=sys.stderr)
    return ExitStatus.NOT_AUDITED if unread else ExitStatus.PASSED


def _surviving(session: Session, modules: Sequence[ModuleResult]) -> dict[str, list[Entry]]:
    """The recorded entries less the stale ones, each under its module's present name."""
    ratchet = session.ratchet
    if ratchet.baseline is None:
        return {}
    heard = [auditor.name for auditor in session.auditors]
    stale = ratchet.stale(modules, heard, whole=session.sees_all)
    renamed = {
        ratchet.baseline.match(m.path, m.known).recorded_as: ratchet.ledger.key(m.path)
        for m in modules
    }
    return {
        renamed.get(key, key): list((Counter(entries) - Counter(stale.get(key, ()))).elements())
        for key, entries in ratchet.baseline.modules.items()
    }


def _count(entries: Entries) -> int:
    return sum(map(len, entries.values()))


def _write(file: Path, text: str) -> None:
    draft = file.with_name(f"{file.name}.tmp")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, "utf-8", errors="backslashreplace", newline="\n")
        draft.replace(file)
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from error
