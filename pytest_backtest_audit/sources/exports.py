"""Magics as a notebook's exporters write them: as calls that hold code, or in comments."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pytest_backtest_audit.sources.lexical import STRING, comments
from pytest_backtest_audit.sources.magics import RUNS_A_FILE, neutralise, neutralise_lines
from pytest_backtest_audit.sources.program import (
    Line,
    dedented,
    indent_of,
    indented,
    joined,
    numbered,
    statements,
    tree_of,
)

_CALL = re.compile(r"\.(?:run_(?:line|cell)_magic|(?<=ipython\(\)\.)(?:magic|run_cell))\(")
_OPENINGS = {"run_line_magic": "%", "run_cell_magic": "%%", "magic": "%", "run_cell": ""}
_HOLDS_CODE = re.compile(
    r"""run_cell | \(\s*[a-z]?["']%?(?:run|load|time|timeit|prun)\b""", re.VERBOSE
)
_STRING_OR_COMMENT = re.compile(rf"{STRING}|#.*")

# How VS Code, Spyder, jupytext, nbconvert, Colab and Databricks mark a module of cells.
_SAVED_FROM_CELLS = re.compile(
    r"""\n(?:\#\ ?%% | \#\ In\[ | Automatically\ generated\ by\ Colab | \#\ jupyter:
           | \#\ Commented\ out\ IPython | \#\ Databricks\ notebook)""",
    re.VERBOSE,
)
_CELL_START = re.compile(
    r"^(?=# ?%%(?:\s|$)|# In\[|# COMMAND -|# (?:[+-]|\{\{\{|\}\}\}|(?:end)?region)(?: |$))",
    re.MULTILINE,
)
_COMMENTS_ITS_MAGICS = re.compile(r"^# ?(?:%%(?:\s|$)|jupyter:|Commented out IPy)", re.MULTILINE)
_LIVE_MAGIC = re.compile(r"^%%?[a-z]", re.MULTILINE)
_COMMENTED_MAGIC = re.compile(
    rf"""{STRING}
       | ^(?P<indent>[ \t]*)\#\ ?
         (?P<magic>(?:\w+(?:,\ ?\w+)*[ \t]*=[ \t]*)?%(?:run|time|timeit|prun)[ \t].*)
       | \#.*""",
    re.VERBOSE | re.MULTILINE,
)
_PROSE_CELL = re.compile(r".*\[(?:markdown|md|raw)\]")
_COMMENTED_CELL = re.compile(
    r""".*(?:language="(?:python|pypy)|"frozen": true|active="(?![^"]*\bpy\b)[^"]*ipynb)"""
)
_COLAB_CELL = re.compile(
    r"(?<=ensure Python compatibility\.\n)(?:#(?: .*)?\n)*?# %%.*\n(?:#(?: .*)?(?:\n|\Z))*"
)
_DATABRICKS_CELL = re.compile(r"^# MAGIC %(?:run|python)\b.*\n?(?:# MAGIC.*\n?)*", re.MULTILINE)
_COMMENT_MARK = re.compile(r"^#(?: MAGIC)? ?", re.MULTILINE)


def module_code(text: str) -> str:
    """A module as plain Python, line for line."""
    return "".join(map(_cell_code, _cells(text))) if is_saved_from_cells(text) else text


def is_saved_from_cells(text: str) -> bool:
    return bool(_SAVED_FROM_CELLS.search("\n" + text))


def _cells(text: str) -> Iterator[str]:
    """Each cell of a saved notebook, with the magics that were put in comments live again."""
    commented = _COMMENTS_ITS_MAGICS.search(text) and not _LIVE_MAGIC.search(text)
    # A mark inside a string starts no cell.
    masked = _STRING_OR_COMMENT.sub(lambda m: m[0] if m[0][0] == "#" else " " * len(m[0]), text)
    starts = [0, *(mark.start() for mark in _CELL_START.finditer(masked))]
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        cell = _DATABRICKS_CELL.sub(_from_databricks, text[start:end])
        cell = _COLAB_CELL.sub(lambda found: neutralise(_COMMENT_MARK.sub("", found[0])), cell)
        mark, newline, body = cell.partition("\n")
        if commented and _CELL_START.match(mark) and _COMMENTED_CELL.match(mark):
            yield mark + newline + _COMMENT_MARK.sub("", body)
        else:
            yield uncommented(cell) if commented and not _PROSE_CELL.match(mark) else cell


def _cell_code(cell: str) -> str:
    return neutralise(cell) if "\n%%" in cell else neutralise_lines(cell)


def _from_databricks(cell: re.Match[str]) -> str:
    code = _COMMENT_MARK.sub("", cell[0]).removeprefix("%python").lstrip(" ")
    # Its `%run` may have the path on the next line.
    return " ".join(code.split()) + "\n" * code.count("\n") if code.startswith("%run") else code


def uncommented(cell: str) -> str:
    """With those of its commented magics live that run Python. A `%load` has done its work."""

    def live(found: re.Match[str]) -> str:
        is_magic = found["magic"] and "noescape" not in found["magic"]
        return found["indent"] + found["magic"] if is_magic else found[0]

    revived = _COMMENTED_MAGIC.sub(live, cell) if "%" in cell else cell
    # A remark may open like a magic.
    is_remark = revived != cell and not tree_of(neutralise(revived)) and tree_of(neutralise(cell))
    return cell if is_remark else revived


def calls_magics(code: str) -> bool:
    return ("_magic(" in code or "ipython()." in code) and bool(_CALL.search(code))


def folded(code: str) -> str:
    """`expanded`, but line for line, as waivers and the baseline read code. It is never run."""
    lines = numbered(code)
    held = defaultdict(list)
    for line in expanded(lines):
        if line.text.strip():
            held[line.number].append(line)
    remarks = {rows[-1]: f"  {comment}" for rows, comment in comments(code)}
    texts = (
        line.text
        if held[line.number] == [line]
        else _on_one_line(held[line.number]) + remarks.get(line.number, "")
        for line in lines
    )
    return "".join(f"{text}\n" for text in texts)


def _on_one_line(lines: Sequence[Line]) -> str:
    if len(lines) < 2:
        return joined(lines).rstrip("\n")
    parts = (joined(lines[start:end]).strip() for start, end in statements(lines))
    # The header of a block cannot follow a `;`, so a string stands for it.
    texts = (ast.unparse(tree) if (tree := tree_of(part)) else repr(part) for part in parts)
    simple = "; ".join(repr(text) if "\n" in text else text for text in texts)
    remarks = "".join(f"  {text}" for _, text in comments(joined(lines)) if "audit-" in text)
    return indent_of(lines[0].text) + simple + remarks


def expanded(lines: Sequence[Line]) -> list[Line]:
    """With each call of a magic replaced by the code that it runs."""
    if not calls_magics(joined(lines)):
        return list(lines)
    result: list[Line] = []
    done = 0
    for start, end in statements(lines):
        code = joined(lines[start:end])
        if calls_magics(_STRING_OR_COMMENT.sub("", code)):
            result += [*lines[done:start], *_expansion(lines[start:end], code)]
            done = end
    return [*result, *lines[done:]]


def _expansion(lines: Sequence[Line], code: str) -> Sequence[Line]:
    first, indent = lines[0].number, indent_of(code)
    if not (written := _magic_as_written(code.lstrip())):
        if not _HOLDS_CODE.search(code):
            return lines
        cause = "the code that this call hands to IPython cannot be read from the text"
        return [lines[0]._replace(unread=cause), *lines[1:]]
    text, last = written
    if run := RUNS_A_FILE.fullmatch(text):
        return [Line(first, f"{indent}pass", runs=run[1])]
    inner = expanded(dedented(numbered(neutralise(text), 0)))
    if not any(line.runs or line.text.strip() not in ("", "pass") for line in inner):
        return lines
    # A string in triple quotes keeps its lines. Any other has them all on one.
    height, end = text.count("\n"), (last.end_lineno or 1) - 1
    spread = end - last.lineno + 1 >= height - text.startswith("%%") > 0
    placed = (
        line._replace(
            number=lines[max(end - height + line.number, 0) if spread else last.lineno - 1].number
        )
        for line in inner
    )
    return indented(placed, indent)


def _magic_as_written(statement: str) -> tuple[str, ast.expr] | None:
    """The text that a notebook would hold for a call of a magic, and the call's last argument."""
    match getattr(tree_of(statement), "body", None):
        case [ast.Expr(ast.Call(ast.Attribute(attr=method), arguments, []))]:
            target = ""
        case [ast.Assign([name], ast.Call(ast.Attribute(attr=method), arguments, []))]:
            target = f"{ast.unparse(name)} = " if "cell" not in method else ""
        case _:
            return None
    texts = [a.value for a in arguments if isinstance(a, ast.Constant) and isinstance(a.value, str)]
    if method not in _OPENINGS or not texts or len(texts) != len(arguments):
        return None
    opening = _OPENINGS[method] + " ".join(texts[:2]).removeprefix(_OPENINGS[method])
    return target + "\n".join([opening, *texts[2:]]).replace("\r\n", "\n"), arguments[-1]
