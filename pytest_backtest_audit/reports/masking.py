"""Keep credentials out of the source that a report quotes, and out of what it says about it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from pytest_backtest_audit.findings import (
    Edit,
    Evidence,
    Finding,
    Loss,
    ModuleResult,
    NotAuditedError,
    Repair,
    Waived,
)
from pytest_backtest_audit.gate.verdict import Notice, Run
from pytest_backtest_audit.secrets import MASK, mask_secrets, mask_settings
from pytest_backtest_audit.sources import Project
from pytest_backtest_audit.sources.kinds import LOADED, suffix_of

_SHORTEST_SECRET = 4  # a shorter one, out of its place, is just a word
_CONTEXT = 3  # lines around a span in which its secret's name is looked for
_TELLING_START = 8  # characters that identify a secret which a message has cut short


class Line(NamedTuple):
    """A line of source as it may be shown, and where the `original` holds secrets."""

    original: str = ""
    text: str = ""

    def secrets(self) -> Iterator[slice]:
        if self.text == self.original:
            return
        head, *rest = self.text.split(MASK)
        start = len(head)
        for number, kept in enumerate(rest, 1):
            last = number == len(rest)
            stop = len(self.original) - len(kept) if last else self.original.find(kept, start + 1)
            yield slice(start, stop)
            start = stop + len(kept)

    def column(self, original: int) -> int:
        """Where a column has moved to. One within a secret goes to the end of its mask."""
        passed = [each for each in self.secrets() if each.start < original]
        return original + sum(len(MASK) - (min(s.stop, original) - s.start) for s in passed)


class Mask:
    """`keys` are the auditors' own, which are hidden however they are spelt."""

    def __init__(self, project: Project, keys: Iterable[str] = ()) -> None:
        self._project = project
        self._keys = tuple(keys)

    def line(self, path: str, cell: int | None, number: int) -> Line:
        lines = self._lines(path, cell)
        if not 0 < number <= len(lines):
            return Line()
        # The whole cell, since a secret's name may stand on another line.
        shown = masked_lines("\n".join(lines), path, self._keys)
        return Line(lines[number - 1], shown[number - 1])

    def _lines(self, path: str, cell: int | None) -> list[str]:
        try:
            return self._project.read_text(path).lines(cell)
        except NotAuditedError:
            return []

    def prose(self, text: str, about: Sequence[Evidence] = ()) -> str:
        """A message may quote a secret from the lines it is `about`, without the telling name."""
        if any(mark in text for mark in "`'\""):
            text = _without(self._secrets_in(about), text)
        return _masked(text, self._keys)

    def _secrets_in(self, spans: Sequence[Evidence]) -> Iterator[str]:
        for span in spans:
            # Masking every cited file whole would show in the time of a cached run.
            first, last = max(span.line - 1 - _CONTEXT, 0), span.end_line + _CONTEXT
            near = self._lines(span.path, span.cell)[first:last]
            yield from _hidden(near, masked_lines("\n".join(near), span.path, self._keys))

    def finding(self, finding: Finding) -> Finding:
        cited = [span for path in (finding.evidence, *finding.other_paths) for span in path]

        def labelled(path: Sequence[Evidence]) -> tuple[Evidence, ...]:
            return tuple(replace(span, label=self.prose(span.label, cited)) for span in path)

        return replace(
            finding,
            message=self.prose(finding.message, cited),
            fix=self.prose(finding.fix, cited),
            notes=tuple(self.prose(note, cited) for note in finding.notes),
            evidence=labelled(finding.evidence),
            other_paths=tuple(map(labelled, finding.other_paths)),
            repair=finding.repair and self._repair(finding.repair, cited),
        )

    def _repair(self, repair: Repair, cited: Sequence[Evidence]) -> Repair:
        edited = [Evidence(e.path, e.line, e.line + len(e.old), "", e.cell) for e in repair.edits]
        before = [replace(edit, old=self._in_place(edit, edit.old)) for edit in repair.edits]
        # A repair may move a secret away from the name that gave it away.
        secrets = [
            secret
            for edit, shown in zip(repair.edits, before, strict=True)
            for secret in _hidden(edit.old, shown.old)
        ]
        edits = (
            replace(edit, new=tuple(_without(secrets, n) for n in self._in_place(edit, edit.new)))
            for edit in before
        )
        return Repair(self.prose(repair.summary, [*cited, *edited]), tuple(edits))

    def _in_place(self, edit: Edit, lines: Sequence[str]) -> tuple[str, ...]:
        """`lines`, masked as they would be if they stood where the edit is made."""
        around = self._lines(edit.path, edit.cell)
        above, below = around[: edit.line - 1], around[edit.line - 1 + len(edit.old) :]
        shown = masked_lines("\n".join([*above, *lines, *below]), edit.path, self._keys)
        return tuple(shown[len(above) : len(above) + len(lines)])

    def module(self, module: ModuleResult) -> ModuleResult:
        return replace(
            module,
            findings=tuple(map(self.finding, module.findings)),
            known=tuple(map(self.finding, module.known)),
            waived=tuple(map(self._waived, module.waived)),
            errors=tuple(map(self.prose, module.errors)),
            notes=tuple(map(self.prose, module.notes)),
            coverage=replace(module.coverage, lost=tuple(map(self._loss, module.coverage.lost))),
        )

    def notice(self, notice: Notice) -> Notice:
        about = _at(notice.path, notice.cell, notice.line) if notice.path and notice.line else ()
        return replace(notice, message=self.prose(notice.message, about))

    def _waived(self, waived: Waived) -> Waived:
        # As the comment that it is, where more is taken for a secret than in a sentence.
        reason = self.prose(f"# {waived.waiver.reason}").removeprefix("# ")
        waiver = replace(waived.waiver, reason=reason)
        return replace(waived, finding=self.finding(waived.finding), waiver=waiver)

    def _loss(self, loss: Loss) -> Loss:
        return replace(loss, reason=self.prose(loss.reason, _at(loss.path, loss.cell, loss.line)))


def masked(run: Run) -> Run:
    """The run as every format is to show it."""
    mask = Mask(run.project, run.keys)
    modules, notices = map(mask.module, run.modules), map(mask.notice, run.notices)
    return replace(run, modules=tuple(modules), notices=tuple(notices))


def _at(path: str, cell: int | None, line: int) -> Sequence[Evidence]:
    return [Evidence(path, line, line, "", cell)]


def _hidden(originals: Sequence[str], shown: Sequence[str]) -> Iterator[str]:
    for line in map(Line, originals, shown):
        found = (line.original[each] for each in line.secrets())
        yield from (secret for secret in found if len(secret) >= _SHORTEST_SECRET)


def _without(secrets: Iterable[str], text: str) -> str:
    for secret in secrets:
        cut_short = r"[^\s`'\"]*" if len(secret) > _TELLING_START else r"(?!\w)"
        spellings = re.escape(secret), re.escape(secret[:_TELLING_START]) + cut_short
        text = re.sub(rf"(?<!\w)(?:{spellings[0]}(?!\w)|{spellings[1]})", MASK, text)
    return text


_masked = lru_cache(maxsize=4096)(mask_secrets)


@lru_cache(maxsize=1024)
def masked_lines(text: str, path: str, keys: tuple[str, ...]) -> list[str]:
    mask = mask_settings if suffix_of(path) in LOADED else mask_secrets
    return mask(text, keys).split("\n")
