"""Record today's findings as known, so that later runs stop only at new ones."""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pytest_backtest_audit.cli.progress import track
from pytest_backtest_audit.findings import RUN_AUDITORS, ModuleResult, UsageError
from pytest_backtest_audit.gate.baseline_file import Entries, Entry, dumps
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.gate.verdict import ExitStatus
from pytest_backtest_audit.options import Options, add_flags
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.wording import counted
from pytest_backtest_audit.writing import write_file

_UNREAD_ADVICE = (
    "A module that is not audited keeps its earlier entries, but no baseline makes it pass: "
    "remove the cause, or list it under `exclude`."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="default: this folder")
    parser.add_argument(
        "--prune",
        action="store_true",
        help="only remove what no longer occurs",
    )
    parser.add_argument(
        "--from-report",
        type=Path,
        metavar="FILE",
        help="record what `prove` and `assert_causal` found, from a JSON report",
    )
    add_flags(parser, only=["auditors", "config", "no_cache", "cache_dir", "jobs", "token_budget"])


def run(args: argparse.Namespace) -> int:
    session = Session(Options.from_namespace(args), Path.cwd())
    file, baseline = session.settings.baseline_file, session.ratchet.baseline
    name = printable(session.project.name(file))
    if args.prune and baseline is None:
        raise UsageError(f"there is no {name} to prune; run `audit-backtests baseline`")
    if args.from_report:
        return _record_runs(session, args.from_report, name, prune=args.prune)
    targets = session.targets()
    if not targets and baseline is None:
        print("no backtest was found, so no baseline was written")
        return ExitStatus.NOT_AUDITED

    results = track(session.audit(targets), len(targets), "Auditing")
    modules = sorted(results, key=lambda module: module.path)
    before = _count(baseline.modules) if baseline else 0
    entries, trades = _surviving(session, modules, prune=args.prune)
    kept = _count(entries)
    for module in () if args.prune else modules:
        entries[session.ratchet.ledger.key(module.path)] += session.ratchet.match(module).added
    write_file(file, dumps(entries), "the baseline")

    total = _count(entries)
    changes = "".join(f"; {n} {verb} among their trades" for verb, n in trades.items() if n)
    print(f"{name}: {total} known, {total - kept} added, {before - kept} removed{changes}")
    origins = {(e.file, e.origin, e.flaw) for own in entries.values() for e in own}
    if len(origins) < total:
        places = counted(len(origins), "place")
        print(
            f"note: these start at {places}, and count once for each backtest that they reach",
            file=sys.stderr,
        )
    unread = [f"{module.path}: {error}" for module in modules for error in module.errors]
    for line in unread:
        print(f"not audited: {printable(line)}", file=sys.stderr)
    if unread:
        print(_UNREAD_ADVICE, file=sys.stderr)
    return ExitStatus.NOT_AUDITED if unread else ExitStatus.PASSED


def _record_runs(session: Session, report: Path, name: str, *, prune: bool) -> int:
    """Add the report's findings or, to prune, drop the entries of runs that it no longer shows."""
    try:
        modules = list(map(ModuleResult.from_json, json.loads(report.read_bytes())["modules"]))
    except (ValueError, LookupError, TypeError) as error:
        raise UsageError(f"{report} is not a JSON report of audit-backtests: {error}") from error
    ratchet = session.ratchet
    recorded = ratchet.baseline.modules if ratchet.baseline else {}
    entries = defaultdict(list, {key: list(each) for key, each in recorded.items()})
    unused = dict(recorded) if prune else {}
    for module in modules:
        match = ratchet.match(module)
        if prune:
            unused[match.recorded_as] = () if module.errors else match.unused
        else:
            entries[match.recorded_as] += (e for e in match.added if e.auditor in RUN_AUDITORS)
    for key, gone in unused.items():
        for entry in gone:
            if entry.auditor in RUN_AUDITORS:
                entries[key].remove(entry)
    write_file(session.settings.baseline_file, dumps(entries), "the baseline")
    total, change = _count(entries), _count(entries) - _count(recorded)
    print(f"{name}: {total} known, {max(change, 0)} added, {max(-change, 0)} removed")
    return ExitStatus.PASSED


def _surviving(
    session: Session, modules: Sequence[ModuleResult], *, prune: bool
) -> tuple[dict[str, list[Entry]], Counter[str]]:
    """The recorded entries less the stale ones, each under its module's present name.

    They list today's trades, but for new ones when pruning. The count says how those changed.
    """
    ratchet = session.ratchet
    heard = [auditor.name for auditor in session.auditors]
    stale = ratchet.stale(modules, heard, whole=session.sees_all)
    entries: dict[str, list[Entry]] = defaultdict(list)
    for key, recorded in ratchet.baseline.modules.items() if ratchet.baseline else ():
        entries[key] += (Counter(recorded) - Counter(stale.get(key, ()))).elements()
    trades: Counter[str] = Counter()
    for module in modules:
        match = ratchet.match(module)
        own = entries[ratchet.ledger.key(module.path)] = entries.pop(match.recorded_as, [])
        for renewal in () if module.errors else match.renewals:
            today = renewal.still if prune else renewal.found
            own[own.index(renewal.recorded)] = today
            trades["added"] += len(today.trades or ()) - len(renewal.still.trades or ())
            trades["removed"] += len(renewal.gone)
    return entries, trades


def _count(entries: Entries) -> int:
    return sum(map(len, entries.values()))
