"""The Python chunks of a Quarto, R Markdown, MyST, jupytext or marimo document."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pytest_backtest_audit.sources.exports import uncommented
from pytest_backtest_audit.sources.languages import names_python, reads_as_python, stated_language
from pytest_backtest_audit.sources.magics import neutralise
from pytest_backtest_audit.sources.program import tree_of

_FRONT_MATTER = re.compile(r"\s*(?:<!--\s*)?---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_NOTEBOOK_KEY = re.compile(r"^(?:jupyter|jupytext|kernelspec|marimo-version)[ \t]*:", re.MULTILINE)
_SIGN_OF_A_NOTEBOOK = re.compile(rb"\{code-cell\}|\.marimo|jupyte[rx]|kernelspec|marimo-version")

_FENCE = re.compile(
    r"(?P<margin>[ \t>]*+(?:(?:[-*+]|\d+[.)])[ \t]++)?)"
    r"(?P<fence>`{3,}+|~{3,}+|:{3,}+)(?P<info>[^`]*)"
)
_CODE_CELL = re.compile(r"\{code-cell\}\s*(\S*)")
_BRACED_PYTHON = re.compile(r"""\{\s*(?:python3?[\s,}]|r\b.*\bengine\s*=\s*["']python)""", re.I)
_PLAIN_PYTHON = re.compile(r"(?:\{\s*\.)?i?python3?(?![\w-])", re.IGNORECASE)
_MARIMO = re.compile(r"(?:python\s*\{|\{\s*\.?python\b).*\bmarimo\b")
# Any other MyST directive holds Markdown, and so may hold cells.
_CONTAINER = re.compile(
    r"\{(?!(?:code|code-block|code-cell|sourcecode|raw|raw-cell|math|eval-rst)\})[a-z][\w:-]*\}"
)
_MYST_OPTIONS = re.compile(r"\s*---[ \t]*\n(?:.*\n)*?---+[ \t]*\n|\s*(?::[\w-]+:.*\n)+")
_PIPED_OPTIONS = re.compile(r"\s*(?:[ \t]*#[ ]?\|.*\n)+")
_SWITCHED_OFF = re.compile(r"\beval\s*[:=]\s*(?:false|FALSE|F)\b|\bskip-execution\b|\.noeval\b")
_FROM_FILE = re.compile(
    r"""(?:(?:^:?load|\|[ ]*(?:file|child)):|(?<![\w.])(?:file|child)\s*=|code\s*=[\w:\s]+\()
        \s*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s,}]+))""",
    re.VERBOSE | re.MULTILINE,
)
_INCLUDE = re.compile(
    r"""[ \t]*\{\{<\s*include\s+["']?(.+?\.(?:qmd|rmd|py))["']?\s*>\}\}\s*""", re.IGNORECASE
)
_RUN_FROM_R = re.compile(r"""[^#]*\b(?:source_python|py_run_file)\(\s*["']([^"']+)["']""")
_HOLDS_PYTHON = (".py", ".qmd", ".rmd")


class Chunk(NamedTuple):
    """`text` is as a notebook's cell would hold it, and starts at `line` of the document."""

    line: int
    text: str
    switched_off: bool = False
    reactive: bool = False


class _Block(NamedTuple):
    """A fenced block whose opening fence is on `line`. One with no `info` is a line of prose."""

    line: int
    info: str | None
    text: str


def document_text(data: bytes) -> str:
    # Prose in another encoding does the code no harm.
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def python_chunks(data: bytes, suffix: str) -> tuple[Chunk, ...]:
    """None for ordinary Markdown, whose code is there to be shown."""
    knitted = suffix in (".qmd", ".rmd")
    if not (knitted or _SIGN_OF_A_NOTEBOOK.search(data)):
        return ()
    text = document_text(data)
    header = match[1] if (match := _FRONT_MATTER.match(text)) else ""
    blocks = list(_blocks(text.split("\n"), knitted))
    is_notebook = bool(_NOTEBOOK_KEY.search(header))
    cells = [block for block in blocks if _CODE_CELL.match(block.info or "")]
    is_myst = not knitted and (cells or re.search(r"format_name:\s*myst", header))
    foreign = _in_another_language(cells, header)

    def is_python(block: _Block) -> bool:
        if block.info is None or block in foreign:
            return False
        if _CODE_CELL.match(block.info) or _MARIMO.match(block.info):
            return True
        if _BRACED_PYTHON.match(block.info):
            return knitted or is_notebook
        return is_notebook and not (knitted or is_myst) and bool(_PLAIN_PYTHON.match(block.info))

    chunks: list[Chunk] = []
    for block in blocks:
        if is_python(block):
            chunks += _chunk(block, commented=suffix == ".rmd" and "jupytext" in header)
        elif knitted:
            chunks += _brought_in(block)
    return tuple(chunks)


def _blocks(lines: Sequence[str], knitted: bool) -> Iterator[_Block]:
    containers: list[str] = []
    row = 0
    while row < len(lines):
        opening, row = _FENCE.fullmatch(lines[row]), row + 1
        if not opening:
            if "{{<" in lines[row - 1]:
                yield _Block(row, None, lines[row - 1])
            continue
        fence, info = opening["fence"], opening["info"].strip()
        if containers and not info and fence.startswith(containers[-1]):
            containers.pop()
        elif not knitted and _CONTAINER.match(info) and not _BRACED_PYTHON.match(info):
            containers.append(fence)
        elif fence[0] != ":" or _CODE_CELL.match(info):
            end, closed = _end_of_block(lines, row, opening)
            margin = re.compile(rf"^[ \t>]{{0,{len(opening['margin'])}}}")
            yield _Block(row, info, "".join(f"{margin.sub('', each)}\n" for each in lines[row:end]))
            row = end + closed


def _end_of_block(lines: Sequence[str], start: int, opening: re.Match[str]) -> tuple[int, bool]:
    for row in range(start, len(lines)):
        found = _FENCE.fullmatch(lines[row])
        if not found or len(found["margin"]) > len(opening["margin"]) + 3:
            continue
        info = found["info"].strip()
        if not info and found["fence"].startswith(opening["fence"]):
            return row, True
        # A fence that was never closed must not hide the chunks after it.
        is_chunk = _BRACED_PYTHON.match(info) or _CODE_CELL.match(info)
        if is_chunk and found["fence"] == opening["fence"]:
            return row, False
    return len(lines), False


def _in_another_language(cells: Sequence[_Block], header: str) -> set[_Block]:
    """A MyST cell's own label only colours it; the kernel runs it."""
    labels = {cell: _CODE_CELL.findall(cell.info or "")[0] for cell in cells}
    doubtful = {cell for cell, label in labels.items() if not names_python(label)}
    if not doubtful:
        return set()
    language = stated_language(_metadata(header))
    if names_python(language) or reads_as_python([_less_options(c.text) for c in doubtful]):
        return set()
    return {cell for cell in doubtful if language or labels[cell]}


def _metadata(header: str) -> Mapping[str, Any]:
    import yaml

    try:
        metadata = yaml.safe_load(header)
    except (yaml.YAMLError, ValueError, RecursionError):
        return {}
    return metadata if isinstance(metadata, dict) else {}


def _less_options(text: str) -> str:
    options = _MYST_OPTIONS.match(text)
    return "\n" * options[0].count("\n") + text[options.end() :] if options else text


def _chunk(block: _Block, commented: bool) -> Iterator[Chunk]:
    info = block.info or ""
    stated = _MYST_OPTIONS.match(block.text) or _PIPED_OPTIONS.match(block.text)
    options = f"{info}\n{stated[0] if stated else ''}"
    switched_off = bool(_SWITCHED_OFF.search(options))
    if file := _FROM_FILE.search(options):
        yield Chunk(block.line, _load("".join(file.groups(""))), switched_off)
    lines = _less_options(uncommented(block.text) if commented else block.text).split("\n")
    text = "\n".join(_load(m[1]) if (m := _INCLUDE.fullmatch(each)) else each for each in lines)
    # A chunk that is never run is often no program, but a sketch of one.
    if not switched_off or tree_of(neutralise(text)):
        yield Chunk(block.line + 1, text, switched_off, reactive=bool(_MARIMO.match(info)))


def _brought_in(block: _Block) -> Iterator[Chunk]:
    """Python that prose includes, or that a chunk of R runs."""
    if block.info is None:
        if included := _INCLUDE.fullmatch(block.text):
            yield Chunk(block.line, _load(included[1]))
    elif re.match(r"\{\s*r\b", block.info, re.IGNORECASE):
        stated = _PIPED_OPTIONS.match(block.text)
        child = _FROM_FILE.search(f"{block.info}\n{stated[0] if stated else ''}")
        if child and (name := "".join(child.groups(""))).lower().endswith(_HOLDS_PYTHON):
            yield Chunk(block.line, _load(name))
        for line, text in enumerate(block.text.split("\n"), block.line + 1):
            if script := _RUN_FROM_R.match(text):
                yield Chunk(line, _load(script[1]))


def _load(name: str) -> str:
    return f'%load "{name}"'
