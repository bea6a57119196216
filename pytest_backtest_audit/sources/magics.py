"""Turn a notebook cell into plain Python, line for line. Only the start of a line may move."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from pytest_backtest_audit.sources.lexical import statement_end
from pytest_backtest_audit.sources.program import tree_of

RUNS_A_FILE = re.compile(r"(?:\w+ = )?%((?:run|load|loadpy) .*)")

_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]*%%(.*)")
_PYTHON_CELL = re.compile(
    r"""(?:time|timeit|capture|prun|px|debug|memit|zipline|pypy|python[23]?)\b
      | script\b.*\b(?:i?python|pypy)[\d.]*(?!\S)
      | (?:write)?file\b.*\.(?:py|pyw|ipy)\b""",
    re.VERBOSE,
)
# Read only if they are: Cython, and a cell for a program or a file whose name is computed.
_MAY_BE_PYTHON = re.compile(r"cython|(?:script|file|writefile)\b.*(?:\$\w+|\})['\"]?\s*$")
# A cell under any other magic is read as Python.
_OTHER_LANGUAGES = frozenset(
    """! sx system bash sh zsh shell cmd powershell pwsh script file writefile
    html svg latex tex tikz itikz markdown md javascript js typescript node css json yaml xml
    dot graphviz mermaid plantuml vega vegalite gnuplot
    sql sqlcmd read_sql sparksql spark_sql bigquery bq bqsql duckdb dql hive athena kql cypher
    sparql gremlin q prql configure
    r ruby perl julia octave matlab stata mata sas scala java kotlin groovy go rust haskell lua
    c cpp cuda cu fortran stan ampl ampl_eval gams
    ai ask chat""".split()  # noqa: SIM905
)
# Line magics whose arguments may look like Python. The others' are read if they are Python.
_NO_STATEMENT = frozenset(
    """config env set_env alias sx sc system cd pip conda mamba uv store macro precision
    opts output pinfo pinfo2 pdef pdoc psource psearch""".split()  # noqa: SIM905
)
_LINE_MAGIC = re.compile(r"%(\w+)((?:[ \t]+\S+)*)")
_WORD = re.compile(r"\S+")
_MOST_OPTION_WORDS = 12
_TIMED = re.compile(
    r"""(?:%time|%%?(?:timeit|prun)|%memit)
        (?:[ \t]+(?:-[lsDT][ \t]+\S+ | -[a-z][ \t]+[\d.]+(?=[ \t]) | --?[\w-]+))*+
        [ \t]+(?=[^\s%!#-]|-[^\w-])""",
    re.VERBOSE,
)
_COMPOUND = re.compile(r"(?:for|while|with|if)\b")
_RUN = re.compile(r"(?:%(?:time|prun)[ \t]+)?(?:%|(?=run))(run|load|loadpy)[ \t]+(\S.*)", re.DOTALL)
_REST = r"(?:\\\n|.)*"
_QUOTED = r"""'[^'\n]*'|"[^"\n]*\""""
_ESCAPED_LINE = re.compile(
    rf"""(?P<indent>[ \t]*+)(?:
        (?P<target>(?:[\w.,()\[\]\ ]|{_QUOTED})++=[ \t]*)?(?P<escape>[%!]{_REST})
      | \?.* | (?:[\w.*()\[\]]|{_QUOTED})++\?\??[ \t]*(?:\#.*)?$
      | (?:pip3?|conda|mamba)[ \t]+(?:-[\w-]+[ \t]+)*(?:install|uninstall|list|show|freeze)\b{_REST}
      | (?:cd|ls|ll|cat|cp|mv|rm|mkdir|env|run|matplotlib|pylab|load_ext|reload_ext|autoreload)
        [ \t]+(?!(?:and|or|if|in|is|not)\b)(?:[\w~$'"]|[-/.][^\s=]|[/.]$)[^=(\n]*$
    )""",
    re.VERBOSE | re.MULTILINE,
)
_PROMPTS = re.compile(r"^(?:>>>|\.\.\.)(?: |$)", re.MULTILINE)


def neutralise(text: str) -> str:
    if any(_is_another_language(magic) for magic in _cell_magics(text)):
        return "\n" * text.count("\n")
    code = neutralise_lines(_PROMPTS.sub("", text) if text.lstrip().startswith(">>>") else text)
    doubtful = any(map(_MAY_BE_PYTHON.match, _cell_magics(text)))
    return "\n" * text.count("\n") if doubtful and not tree_of(code) else code


def unknown_magic(text: str) -> str | None:
    """The name of a magic that a cell is under, and that may or may not take Python."""
    unknown = (magic for magic in _cell_magics(text) if not _PYTHON_CELL.match(magic))
    return next(map(_name, unknown), None)


def _cell_magics(text: str) -> Iterator[str]:
    start = 0
    while magic := _CELL_MAGIC.match(text, start):  # `%%capture` may stand above `%%bash`
        yield magic[1]
        start = magic.end()


def _name(magic: str) -> str:
    return next(iter(magic.split()), "")


def _is_another_language(magic: str) -> bool:
    name = _name(magic).lower()
    is_help = name.endswith("?")
    is_read = _PYTHON_CELL.match(magic) or _MAY_BE_PYTHON.match(magic)
    return is_help or (name in _OTHER_LANGUAGES and not is_read)


def neutralise_lines(text: str) -> str:
    parts, start = [], 0
    while start < len(text):
        escaped = _ESCAPED_LINE.match(text, start)
        if escaped is None:
            # Inside brackets or a string, a line that opens with `%` or `!=` is Python.
            end = statement_end(text, start)
            parts.append(text[start:end])
        elif code_start := _statement_under(escaped):
            end, magic_start = statement_end(text, code_start), escaped.start("escape")
            opener = ("" if escaped["target"] else "0;").ljust(code_start - magic_start)
            if _COMPOUND.match(text, code_start):
                opener = ""  # nothing may stand before it
            parts += [text[start:magic_start], opener, text[code_start:end]]
        else:
            end = escaped.end()
            parts.append(escaped["indent"] + _stand_in(escaped) + "\n" * escaped[0].count("\n"))
        start = end
    return "".join(parts)


def _statement_under(escaped: re.Match[str]) -> int | None:
    """Where the Python starts in a line such as `%time x = f()` or `%lprun -f f f(x)`."""
    text, start = escaped.string, escaped.start("escape")
    if not escaped["escape"] or _RUN.match(escaped["escape"]):
        return None
    if timed := _TIMED.match(text, start):
        return timed.end()
    magic = _LINE_MAGIC.match(text, start)
    if not magic or magic[1] in _NO_STATEMENT or magic[1].lower() in _OTHER_LANGUAGES:
        return None
    target = "_ = " if escaped["target"] else ""
    for word in islice(_WORD.finditer(text, *magic.span(2)), _MOST_OPTION_WORDS):
        rest = text[word.start() : escaped.end()]
        if word[0][0] != "-" and ("(" in rest or " = " in rest) and tree_of(target + rest):
            return word.start()
    return None


def _stand_in(escaped: re.Match[str]) -> str:
    line = escaped["escape"] or escaped[0].lstrip()
    if line.startswith("%%"):
        return ""
    if run := _RUN.match(line):
        arguments = run[2].replace("\\\n", " ")
        return f"get_ipython().run_line_magic({run[1]!r}, {arguments!r})"
    return f"{escaped['target']}get_ipython()" if escaped["target"] else "pass"
