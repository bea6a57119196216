"""A progress bar on a terminal, once a run has lasted long enough to want one."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from pytest_backtest_audit.reports.escaping import printable

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 30


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


@dataclass(frozen=True)
class Steps:
    """Announces each step of a long run. Then a bar on a terminal, or a line now and then."""

    label: str

    def __call__(self, items: Iterable[T], total: int, what: str, /) -> Iterator[T]:
        say(f"{self.label}: {total} {what}")
        last_line = time.monotonic()
        for done, item in enumerate(track(items, total, "Calibrating"), 1):
            yield item
            if not sys.stderr.isatty() and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                say(f"{self.label}: {done}/{total}")
                last_line = time.monotonic()


def track(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    remaining = iter(items)
    if not sys.stderr.isatty():
        yield from remaining
        return
    quiet_until = time.monotonic() + QUIET_SECONDS
    for done, item in enumerate(remaining, 1):
        yield item
        if done < total and time.monotonic() >= quiet_until:
            yield from _with_bar(remaining, done, total, description)


@contextmanager
def counter(expected: int, description: str) -> Iterator[Callable[[], None]]:
    """For steps that end in other threads, and may outnumber those expected."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    with _bar() as bar:
        task = bar.add_task(description, total=expected)

        def advance() -> None:
            bar.update(task, advance=1, total=max(expected, bar.tasks[0].completed + 2))

        yield advance


def _bar() -> Progress:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, redirect_stdout=False)


def _with_bar(items: Iterator[T], done: int, total: int, description: str) -> Iterator[T]:
    with _bar() as bar:
        task = bar.add_task(description, total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)
