"""Tables, JSON, messages and progress bars for the commands."""

import contextlib
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from fincad.errors import FinCADError

# GitHub's runner obeys `::` at the start of a line, and `##[` anywhere in it.
_CI_COMMAND = re.compile(r"^\s*:(?=:)|##(?=\[)")


def print_json(document: Mapping[str, object]) -> None:
    print(json.dumps({"version": 1, **document}, indent=2, allow_nan=False))


def print_aside(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(rows: Iterable[Mapping[str, object]], text_columns: int = 1) -> None:
    """Whole cells, however narrow the terminal. The columns after the text align right."""
    records = list(rows)
    values: list[Iterable[object]] = [
        list(records[0]),
        *(list(record.values()) for record in records),
    ]
    lines = [[printable(str(cell)) for cell in row] for row in values]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.ljust(width) if place < text_columns else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        print("  ".join(cells).rstrip())


def printable(text: str) -> str:
    """Users' text as one line, with its control characters and CI commands spelled out."""
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return _CI_COMMAND.sub(r"\g<0>\\", line)


def printable_lines(text: str) -> str:
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))


def check_outputs(source: Path, *outputs: Path | None) -> None:
    """Refuse, before the work, a path that cannot be written or that would replace the input."""
    for path in filter(None, outputs):
        if path.resolve() == source.resolve():
            raise FinCADError(f"{path} is the input: write to another file")
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise FinCADError(f"cannot write {path}: name a file in a folder that exists")


@contextlib.contextmanager
def progress_bars() -> Iterator[Callable[[str], Callable[[int, int], None]]]:
    """Yields a maker of named bars on standard error. A log gets a line at every tenth."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    live = sys.stderr.isatty()
    bars = Progress(*columns, console=Console(stderr=True), redirect_stdout=False, disable=not live)

    def bar(name: str) -> Callable[[int, int], None]:
        task, logged = bars.add_task(escape(printable(name)), total=None), set()

        def update(done: int, total: int) -> None:
            bars.update(task, completed=done, total=total)
            if not live and 10 * done // total not in logged:
                logged.add(10 * done // total)
                print_aside(f"{name}: {done} of {total}")

        return update

    with bars if live else contextlib.nullcontext():
        yield bar
