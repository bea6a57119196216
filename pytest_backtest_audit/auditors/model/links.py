"""Which blocks bear on which, told by the names that they share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property

from pytest_backtest_audit.auditors.model.outline import Block, Selection, Sheet

# A name that more files than this define does not say which is meant.
_MOST_DEFINERS = 3


class Links:
    """`imports` gives the sheets that a sheet imports or loads, however indirectly."""

    def __init__(
        self, sheets: Sequence[Sheet], imports: Callable[[Sheet], Collection[Sheet]]
    ) -> None:
        self.sheets = sheets
        self._imports = cache(imports)
        self._definitions = cache(self._find_definitions)

    def users(self, block: Block) -> list[Block]:
        return [
            user
            for name in sorted(block.defines)
            for user in self._users.get(name, ())
            if block in self._definitions(user.sheet, name)
        ]

    def dependents(self, block: Block) -> set[Sheet]:
        """The sheets that use a block, however indirectly."""
        found, seen = [block], {block}
        for each in found:
            fresh = set(self.users(each)) - seen
            seen |= fresh
            found += fresh
        return {each.sheet for each in found}

    def around(
        self, blocks: Collection[Block], room: int, steps: int, *, terse: bool = True
    ) -> Selection:
        """What these blocks use and what uses them, nearest first, in `room` tokens."""
        selection, seen = Selection(), set(blocks)
        frontier: Iterable[Block] = blocks
        for step in range(steps):
            near = list(dict.fromkeys(self._neighbours(frontier, seen)))
            if step == 0:
                sheets = dict.fromkeys(block.sheet for block in blocks)
                near += [b for s in sheets for b in s.blocks if b.constant and b not in seen]
            seen.update(near)
            frontier = [block for block in near if selection.add(block, room, terse=terse)]
        return selection

    def _neighbours(self, blocks: Iterable[Block], seen: set[Block]) -> Iterator[Block]:
        """The most particular links come first, so that one busy name does not fill the room."""
        groups = []
        for block in blocks:
            groups += [self._definitions(block.sheet, name) for name in sorted(block.uses)]
            groups.append(dict.fromkeys(self.users(block)))
        unseen = ([block for block in group if block not in seen] for group in groups)
        for group in sorted(unseen, key=len):
            yield from group

    def _find_definitions(self, sheet: Sheet, name: str) -> dict[Block, None]:
        everywhere = self._definers.get(name, [])
        own = [block for block in everywhere if block.sheet is sheet]
        imported = [block for block in everywhere if block.sheet in self._imports(sheet)]
        # An engine calls the methods of a strategy that it does not import.
        methods = [block for block in everywhere if block.method]
        rare = (b for blocks in (imported, methods) if _is_telling(blocks) for b in blocks)
        return dict.fromkeys([*own, *rare])

    @cached_property
    def _definers(self) -> dict[str, list[Block]]:
        return self._index(lambda block: block.defines)

    @cached_property
    def _users(self) -> dict[str, list[Block]]:
        return self._index(lambda block: block.uses)

    def _index(self, names: Callable[[Block], Iterable[str]]) -> dict[str, list[Block]]:
        index = defaultdict(list)
        for block in (block for sheet in self.sheets for block in sheet.blocks):
            for name in names(block):
                index[name].append(block)
        return index


def _is_telling(definers: Sequence[Block]) -> bool:
    return len({block.sheet for block in definers}) <= _MOST_DEFINERS
