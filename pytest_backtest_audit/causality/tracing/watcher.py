"""What rewritten code calls. It gives each evaluation a key that is the same in both runs."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol


class Event(NamedTuple):
    site: int
    rounds: tuple[tuple[int, int, int], ...]  # of each open loop: its site, entry and iteration
    repeat: int
    part: int = 0  # of a tuple


class Listener(Protocol):
    def on_value(self, event: Event, value: Any, items: dict[int, Any]) -> Any:
        """`items` holds each open loop's current item. Returns the value to carry on with."""

    def on_write(self, site: int, target: Any) -> None: ...


class Watcher:
    """With no listener, and in other threads, it only hands values through."""

    def __init__(self) -> None:
        self._thread: int | None = None
        self.last_return: int | None = None

    def __reduce__(self) -> tuple[type[Watcher], tuple[()]]:
        return Watcher, ()  # watched code may be sent to another process

    @contextmanager
    def reporting_to(self, listener: Listener) -> Iterator[None]:
        self._listener = listener
        self._entries: Counter[int] = Counter()
        self._loops: dict[int, tuple[int, int, int]] = {}
        self._items: dict[int, Any] = {}
        self._latest: dict[int, Event] = {}
        self._rounds: tuple[tuple[int, int, int], ...] = ()
        self._thread = threading.get_ident()
        try:
            yield
        finally:
            self._thread = None

    def see(self, site: int, value: Any) -> Any:
        thread = self._thread
        if thread != threading.get_ident():
            return value
        last = self._latest.get(site)
        repeat = last.repeat + 1 if last and last.rounds == self._rounds else 0
        event = self._latest[site] = Event(site, self._rounds, repeat)
        self._thread = None  # looking at a value may run the user's code
        try:
            return self._listener.on_value(event, value, self._items)
        finally:
            self._thread = thread

    def wrote(self, site: int, target: Any) -> None:
        if self._thread == threading.get_ident():
            self._listener.on_write(site, target)

    def returned(self, site: int, value: Any) -> Any:
        self.last_return = site
        return value

    def loop(self, site: int, items: Iterable[Any]) -> Iterator[Any]:
        try:
            for item in items:
                yield self.step(site, item)
        finally:
            self.leave(site, None)

    def step(self, site: int, item: Any) -> Any:
        if self._thread == threading.get_ident():
            if site not in self._loops:
                self._entries[site] += 1
            iteration = self._loops[site][2] + 1 if site in self._loops else 0
            self._loops[site], self._items[site] = (site, self._entries[site], iteration), item
            self._rounds = tuple(self._loops.values())
        return item

    def leave(self, site: int, _: None) -> None:
        if self._thread == threading.get_ident():
            self._loops.pop(site, None)
            self._items.pop(site, None)
            self._rounds = tuple(self._loops.values())
