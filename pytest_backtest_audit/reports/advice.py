"""What to do after a run, with commands that can be pasted."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pytest_backtest_audit.findings import RUN_AUDITORS, NotAuditedError, Severity, Status
from pytest_backtest_audit.gate.verdict import Run
from pytest_backtest_audit.options import FLAGS, Options
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.wording import counted
from pytest_backtest_audit.sources.project import absolute

# The options that each suggested command takes over from the run.
_SAME_SETTINGS = ("config", "cache_dir")
_SAME_AUDITORS = (*_SAME_SETTINGS, "auditors")
_SAME_FINDINGS = (
    *_SAME_AUDITORS,
    *("select", "ignore", "changed_since", "config_from", "no_baseline", "skip_unavailable"),
)
_READS_A_FILE = re.compile(r"\b(?:read|scan)_(?:csv|parquet|feather|excel)\(|\bloadtxt\(")
_RUNS_UNAIDED = re.compile(r"^(?:print\(|if __name__\b)", re.MULTILINE)
_NEEDS_ARGUMENTS = re.compile(r"\bargv\[|required=True|add_argument\(\s*['\"]\w")


def repairs(run: Run, as_code: Callable[[str], str] = "`{}`".format) -> str | None:
    if not (count := run.counts.repairable):
        return None
    have, them = ("has", "it") if count == 1 else ("have", "them")
    options = run.setup.options if run.setup else Options()
    as_changed = " --as-changed" if options.as_changed else ""
    show = as_code(_command(f"check --diff{as_changed}", options, _SAME_FINDINGS))
    how = f"{show} shows {them}, and `--fix` applies {them}"
    return f"{counted(count, 'finding')} {have} a repair: {how}"


def next_step(run: Run, *, verbose: bool = False) -> str | None:
    """Only after a search, since a run on given files or on a change has its own purpose."""
    setup, counts = run.setup, run.counts
    if not (setup and run.searched) or setup.judges_a_change or setup.options.dry_run:
        return None
    options = setup.options
    if counts.failed and not setup.has_baseline and _has_errors_to_record(run):
        record = _command("baseline", options, _SAME_AUDITORS)
        return f"mend the errors, or record a baseline so that only new ones fail: {record}"
    if counts.failed or counts.not_audited:
        return None
    imported = _imported(run)
    # A helper has no trade of its own, and was judged with the backtests that import it.
    unchecked = [m for m in run.unchecked if m.path not in imported and m.path not in run.repeats]
    if unchecked and not (verbose or setup.names_orders):
        look = _command("check -v", options, _SAME_FINDINGS)
        return f"look at what is unchecked, where `order-functions` may be wanted: {look}"
    if (unchecked or counts.leads) and not setup.has_model:
        ask = _command("check --auditor static --auditor agent", options, _SAME_SETTINGS)
        what = "what is unchecked" if unchecked else "the leads"
        return f"add a model to judge {what}; your coding agent needs no key: {ask}"
    if not setup.has_proofs and sys.platform != "win32" and (script := _provable(run, imported)):
        prove = _command("prove", Options([Path(script)], config=options.config), ["config"])
        return f"prove a script, by running it on altered data: {prove}"
    return None


def argument(path: str) -> str:
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


def _command(name: str, options: Options, kept: Collection[str]) -> str:
    words = ["audit-backtests", name]
    for flag in (flag for flag in FLAGS if flag.field in kept):
        value = getattr(options, flag.field)
        for each in filter(None, value if isinstance(value, list | tuple) else [value]):
            words += [flag.command_line, *([] if each is True else [argument(str(each))])]
    words += (argument(str(path)) for path in options.paths)
    return printable(" ".join(words))


def _has_errors_to_record(run: Run) -> bool:
    """`baseline` reads code, and so never meets what running it found."""
    failed = (module for module in run.modules if module.status is Status.FAILED)
    return any(each.auditor not in RUN_AUDITORS for module in failed for each in module.findings)


def _imported(run: Run) -> set[str]:
    project = run.project
    judged = (absolute(project.cwd / m.path) for m in run.modules if m.status is Status.PASSED)
    return set(
        map(project.name, {each for path in judged for each in project.imported_paths(path)})
    )


def _provable(run: Run, imported: Collection[str]) -> str | None:
    """The passed backtest with the most trades, of those that seem to run as they are."""
    passed = (m for m in run.modules if m.status is Status.PASSED and m.path not in imported)
    sound = (m for m in passed if all(each.severity is Severity.WARNING for each in m.known))
    for module in sorted(sound, key=lambda module: -len(module.coverage.trades)):
        with suppress(NotAuditedError):
            own, *helpers = _code(run, module.path)
            is_script = module.path.endswith(".py") and _RUNS_UNAIDED.search(own)
            runs = module.path.endswith(".ipynb") or (
                is_script and not _NEEDS_ARGUMENTS.search(own)
            )
            if runs and any(map(_READS_A_FILE.search, (own, *helpers))):
                return module.path
    return None


def _code(run: Run, path: str) -> Iterator[str]:
    source = run.project.read(path)
    for each in (source, *run.project.imports(source)):
        yield "\n".join(cell.code for cell in each.cells)
