"""Cutting code into requests, at places that an edit does not move."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from pytest_backtest_audit.auditors.model.outline import Block, Selection, Sheet
from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.findings import NotAuditedError, place

# A run of less than this share of the room is not worth its own instructions.
_SCRAP = 1 / 4


class Piece(NamedTuple):
    """Blocks that are never parted. `path` and `name` say where they stand, in any version."""

    path: str
    name: str
    blocks: Sequence[Block]


def pieces_of(sheet: Sheet, largest: int, path: str | None = None) -> list[Piece]:
    """The sheet whole, or else its blocks."""
    if not sheet.lines:
        return []
    path = path or sheet.lines[0].path
    if sheet.tokens <= largest:
        return [Piece(path, sheet.path.name, sheet.blocks)]
    return [Piece(path, _opening(block), [block]) for block in sheet.blocks]


def split(pieces: Sequence[Piece], room: int) -> list[Selection]:
    """Runs of pieces, in order, of at most `room` tokens unless one piece alone has more.

    Filling each request in turn would let one longer line shift all that follows. Here each gap
    between pieces has a fixed rank, and a run that is too large is cut at its highest gap.
    """
    ranks = [_rank(before, after) for before, after in pairwise(pieces)]
    runs: list[range] = []
    uncut = [range(len(pieces))] if pieces else []
    while uncut:
        run = uncut.pop()
        if len(run) == 1 or _fits(pieces, run, room):
            runs.append(run)
        else:
            cut = min(run[:-1], key=lambda gap: (ranks[gap], abs(2 * gap - run.start - run.stop)))
            uncut += [range(cut + 1, run.stop), range(run.start, cut + 1)]
    return [Selection(_blocks(pieces, run)) for run in _without_scraps(pieces, runs, room)]


def require_room(sheets: Iterable[Sheet], room: int) -> None:
    for sheet in sheets:
        for block in sheet.blocks if sheet.tokens > room else ():
            if not Selection().add(block, room):
                line = sheet.lines[block.rows.start]
                raise NotAuditedError(
                    f"{place(line.name, line.cell, line.number)} is too long for one request; "
                    "raise `context-tokens`"
                )


def _without_scraps(pieces: Sequence[Piece], runs: Sequence[range], room: int) -> list[range]:
    joined: list[range] = []
    for run in runs:
        both = range(joined[-1].start, run.stop) if joined else run
        is_scrap = joined and any(_fits(pieces, r, room * _SCRAP) for r in (joined[-1], run))
        if is_scrap and _fits(pieces, both, room):
            joined[-1] = both
        else:
            joined.append(run)
    return joined


def _rank(before: Piece, after: Piece) -> tuple[int, int, str]:
    """Least for the gap to cut first: between folders, then files, then top-level statements."""
    shared = os.path.commonprefix([before.path.split("/"), after.path.split("/")])  # noqa: RUF071
    return len(shared), len(after.blocks[0].headers), cache_key(after.path, after.name)


def _opening(block: Block) -> str:
    lines = (block.sheet.lines[row].text for row in block.rows)
    return next(filter(None, lines), "").partition("(")[0].partition("=")[0]


def _blocks(pieces: Sequence[Piece], run: range) -> Iterable[Block]:
    return chain.from_iterable(pieces[index].blocks for index in run)


def _fits(pieces: Sequence[Piece], run: range, room: float) -> bool:
    selection = Selection()
    return all(selection.add(block, room) for block in _blocks(pieces, run))
