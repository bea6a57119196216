"""What a pull request did to the lines that a model is shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from pytest_backtest_audit.auditors.model.listing import (
    Line,
    fence,
    heading,
    is_loaded,
    read_lines,
)
from pytest_backtest_audit.auditors.model.outline import Selection, Sheet
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens
from pytest_backtest_audit.auditors.protocol import Change
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.sources import Project, Source

# More new lines than this are named by their numbers, since the listing has them.
_MOST_REPEATED = 6
_LEFT_OUT = "(the rest of the change is left out)"


class Edit(NamedTuple):
    """`touches` are the lines that were `added`, or else those on either side of the cut."""

    removed: Sequence[str]
    added: Sequence[Line]
    touches: Sequence[Line]

    def __str__(self) -> str:
        first, last = self.touches[0], self.touches[-1]
        rows = [f"{heading(first.path, first.cell)}, at line {first.number}"]
        rows += [f"- {text}" for text in self.removed if text]
        if len(self.added) > _MOST_REPEATED:
            cell = "" if last.cell == first.cell else f" of cell {last.cell}"
            return "\n".join([*rows, f"+ (all from there to line {last.number}{cell})"])
        return "\n".join([*rows, *(f"+ {line.text}" for line in self.added if line.text)])


class Diffs:
    def __init__(self, change: Change, project: Project, keys: Sequence[str]) -> None:
        self._change = change
        self._project = project
        self._keys = keys
        self.edits = cache(self._edits)

    def within(self, *selections: Selection) -> list[Edit]:
        shown = {line.place for selection in selections for line in selection.lines()}
        sheets = dict.fromkeys(sheet for selection in selections for sheet in selection.sheets)
        edits = (edit for sheet in sheets for edit in self.edits(sheet))
        return [edit for edit in edits if any(line.place in shown for line in edit.touches)]

    def _edits(self, sheet: Sheet) -> list[Edit]:
        real = sheet.path.resolve()
        places = {sheet.path, *sheet.path.parents, real, *real.parents}
        return [] if places.isdisjoint(self._change.paths) else list(self._compare(sheet))

    def _compare(self, sheet: Sheet) -> Iterator[Edit]:
        old, new = [line.text for line in self._before(sheet)], sheet.lines
        matcher = SequenceMatcher(None, old, [line.text for line in new])
        for kind, old_start, old_stop, start, stop in matcher.get_opcodes() if new else ():
            if kind != "equal":
                added = new[start:stop]
                beside = new[max(start - 1, 0) : start + 1]
                yield Edit(old[old_start:old_stop], added, added or beside)

    def _before(self, sheet: Sheet) -> list[Line]:
        read = Source.from_settings if is_loaded(sheet.path) else Source.from_bytes
        if not (data := self._change.before(sheet.path)):
            return []
        try:
            source = read(sheet.path, sheet.source.name, data)
        except NotAuditedError:
            return []
        return read_lines(source, self._project.root, self._keys)


def describe(edits: Sequence[Edit], room: int) -> str:
    """As many of the edits as fit."""
    room -= estimate_tokens(fence(_LEFT_OUT))
    kept = []
    for text in map(str, edits):
        if (tokens := estimate_tokens(f"{text}\n")) <= room:
            kept.append(text)
            room -= tokens
    if not kept:
        return ""
    return fence("\n".join(kept if len(kept) == len(edits) else [*kept, _LEFT_OUT]))
