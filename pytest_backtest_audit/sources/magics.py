"""Turn a notebook cell into plain Python, keeping every line and column where it was."""

from __future__ import annotations

import re

from pytest_backtest_audit.sources.lexical import statement_end

_PYTHON_CELL_MAGICS = {"time", "timeit", "capture", "prun", "px", "debug", "memit", "zipline"}
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]*%%(\w+)")
_TIMED = re.compile(r"%(?:time|timeit|prun|memit)(?:[ \t]+-[nr][ \t]*\d+|[ \t]+-\w+)*[ \t]+(?=\S)")
_REST = r"(?:\\\n|.)*"
_ESCAPED_LINE = re.compile(
    rf"""(?P<indent>[ \t]*+)(?:
        (?P<target>[\w.,()\[\]'"\ ]+=[ \t]*)?(?P<escape>[%!]{_REST})
      | \?.* | [\w.*]+\?\??[ \t]*$
      | (?:pip3?|conda|mamba)[ \t]+(?:install|uninstall|list|show|freeze)\b{_REST}
      | (?:cd|ls|cat|mkdir|run|matplotlib|load_ext|autoreload)[ \t]+[\w~/.'"][^=(\n]*$
    )""",
    re.VERBOSE | re.MULTILINE,
)


def neutralise(text: str) -> str:
    magic = _CELL_MAGIC.match(text)
    if magic and magic[1] not in _PYTHON_CELL_MAGICS:
        return "\n" * text.count("\n")
    parts, start = [], 0
    while start < len(text):
        escaped = _ESCAPED_LINE.match(text, start)
        if escaped is None:
            # Inside brackets or a string, a line that opens with `%` or `!=` is Python.
            end = statement_end(text, start)
            parts.append(text[start:end])
        elif timed := escaped["escape"] and _TIMED.match(text, escaped.start("escape")):
            # The statement after `%time` is real code.
            end = statement_end(text, timed.end())
            opener = "" if escaped["target"] else "0;"
            parts += [text[start : timed.start()], opener.ljust(len(timed[0]))]
            parts.append(text[timed.end() : end])
        else:
            end = escaped.end()
            parts.append(_stand_in(escaped))
        start = end
    return "".join(parts)


def _stand_in(escaped: re.Match[str]) -> str:
    continued = "\n" * escaped[0].count("\n")
    if escaped[0].lstrip().startswith("%%"):
        return continued
    statement = f"{escaped['target']}get_ipython()" if escaped["target"] else "pass"
    return escaped["indent"] + statement + continued
