"""Repairs as a unified diff. A notebook's is by cell, so that no output is shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from pytest_backtest_audit.findings import place
from pytest_backtest_audit.repairs.files import lines_and_ends
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.masking import masked_lines
from pytest_backtest_audit.reports.wording import counted
from pytest_backtest_audit.sources import Project, Source
from pytest_backtest_audit.sources.kinds import suffix_of

if TYPE_CHECKING:
    from pytest_backtest_audit.repairs import Plan

_BOM = "\ufeff"
_NO_END = "\n\\ No newline at end of file\n"


def render(plan: Plan, project: Project, keys: Sequence[str]) -> str:
    parts: list[str] = []
    for path in sorted(plan.files):
        name, versions = project.name(path), (plan.originals[path], plan.files[path])
        if suffix_of(name) == ".ipynb":
            before, after = (Source.from_bytes(path, name, data).cells for data in versions)
            for old, new in zip(before, after, strict=True):
                texts = (f"{cell.text.removesuffix(chr(10))}\n" for cell in (old, new))
                parts += _hunks(f"{name}:cell {old.number}", *texts, keys=keys)
        else:
            parts += _hunks(name, *(data.decode(errors="replace") for data in versions), keys=keys)
    return "".join(parts)


def _hunks(name: str, *versions: str, keys: Sequence[str]) -> Iterator[str]:
    old, new = map(lines_and_ends, versions)
    groups = list(SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes())
    if not groups:
        return
    yield f"--- a/{printable(name)}\n+++ b/{printable(name)}\n"
    shown_old, shown_new = (_shown(lines, name, keys) for lines in (old, new))
    for group in groups:
        (_, start, _, new_start, _), (_, _, end, _, new_end) = group[0], group[-1]
        yield f"@@ -{start + 1},{end - start} +{new_start + 1},{new_end - new_start} @@\n"
        for kind, start, end, new_start, new_end in group:
            yield from ((" " if kind == "equal" else "-") + line for line in shown_old[start:end])
            if kind != "equal":
                yield from (f"+{line}" for line in shown_new[new_start:new_end])


def _shown(lines: Sequence[tuple[str, str]], name: str, keys: Sequence[str]) -> list[str]:
    """Tabs and line ends are kept, so that a diff with nothing to hide can be applied."""
    masked = masked_lines("\n".join(line for line, _ in lines), name, tuple(keys))
    return [
        _inert(line) + {"": _NO_END, "\r": "\n"}.get(end, end)
        for line, (_, end) in zip(masked, lines, strict=True)
    ]


def _inert(line: str) -> str:
    start = _BOM if line.startswith(_BOM) else ""
    return start + "\t".join(map(printable, line.removeprefix(start).split("\t")))


def summary(plan: Plan, *, written: bool) -> str:
    if not plan.findings:
        return "No error has a repair.\n"
    lines = []
    for finding in plan.findings:
        assert finding.repair
        edit = finding.repair.edits[0]
        where = place(edit.path, edit.cell, edit.line)
        lines.append(printable(f"{where}: {finding.rule}: {finding.repair.summary}"))
    size = f"{counted(len(plan.findings), 'repair')} in {counted(len(plan.files), 'file')}"
    lines.append(
        f"Made {size}. This changes the strategy's returns: run the backtest again."
        if written
        else f"`--fix` would make {size}. That changes the strategy's returns."
    )
    return "".join(f"{line}\n" for line in lines)
