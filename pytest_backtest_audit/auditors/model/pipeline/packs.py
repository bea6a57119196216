"""Packs: code that belongs together. Each line is under review in exactly one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_backtest_audit.auditors.model.chunks import Piece, pieces_of, split
from pytest_backtest_audit.auditors.model.links import Links
from pytest_backtest_audit.auditors.model.listing import is_loaded
from pytest_backtest_audit.auditors.model.outline import Selection, Sheet
from pytest_backtest_audit.auditors.model.pipeline.inventory import Inventory

# Of a request's room, this much is kept for related code, a diff or accusations.
_SHARED_ROOM = 1 / 4
# Related code may be a fifth the size of the pack, but a small pack needs this many tokens.
_RELATED_SHARE, _LEAST_RELATED = 1 / 5, 2500
_STEPS = 2
_LARGEST_BLOCK = 1200
# Unconnected scripts up to this share of a pack are bundled with others of their folder.
_SMALL = 1 / 3


@dataclass(frozen=True)
class Sizes:
    """`room` is what a request can hold besides its instructions."""

    room: int
    pack_tokens: int

    @property
    def pack(self) -> int:
        return min(self.pack_tokens, self.whole_file)

    @property
    def whole_file(self) -> int:
        """A file somewhat larger than a pack is better read whole than in parts."""
        return min(2 * self.pack_tokens, int(self.room * (1 - _SHARED_ROOM)))

    @property
    def block(self) -> int:
        return min(self.pack // 3, _LARGEST_BLOCK)


@dataclass(frozen=True, eq=False)
class Pack:
    own: Selection
    links: Links
    room: int

    @cached_property
    def related(self) -> Selection:
        """What the pack's code uses and what uses it, from other packs."""
        share = max(int(self.own.tokens * _RELATED_SHARE), _LEAST_RELATED)
        return self.links.around(self.own.blocks, min(share, self.room - self.own.tokens), _STEPS)


def packs_for(
    wanted: Sequence[Path], inventory: Inventory, sizes: Sizes, *, bundles: bool
) -> Iterator[Pack]:
    """Those of every group that holds one of `wanted`."""

    def links(sheets: Sequence[Sheet]) -> Links:
        return Links(sheets, lambda s: {*map(inventory.sheet, inventory.reach(s.path))} - {s})

    small: dict[Path, list[Piece]] = defaultdict(list)
    for group in inventory.groups(wanted):
        sheets = [sheet for sheet in map(inventory.sheet, group) if sheet.lines]
        pieces = _in_order(sheets, sizes)
        code = [sheet for sheet in sheets if not sheet.source.prose]
        is_small = sum(sheet.tokens for sheet in sheets) <= sizes.pack * _SMALL
        if bundles and is_small and len({sheet.path.parent for sheet in code}) == 1:
            blocks = [block for piece in pieces for block in piece.blocks]
            small[code[0].path.parent].append(pieces[0]._replace(blocks=blocks))
        else:
            shared = links(sheets)
            yield from (Pack(own, shared, sizes.room) for own in split(pieces, sizes.pack))
    for pieces in small.values():
        for own in split(pieces, sizes.pack):
            yield Pack(own, links(own.sheets), sizes.room)


def _in_order(sheets: Sequence[Sheet], sizes: Sizes) -> list[Piece]:
    """By path, but that a file of settings or SQL follows the first code that names it."""
    code = [sheet for sheet in sheets if not is_loaded(sheet.path)]

    def anchor(sheet: Sheet) -> Sheet:
        naming = (c for c in code if any(sheet.path.name in line.text for line in c.lines))
        return next(naming, sheet) if is_loaded(sheet.path) else sheet

    anchors = {sheet: anchor(sheet) for sheet in sheets}
    order = sorted(sheets, key=lambda sheet: (anchors[sheet].path, is_loaded(sheet.path)))
    return [p for s in order for p in pieces_of(s, sizes.whole_file, anchors[s].lines[0].path)]
