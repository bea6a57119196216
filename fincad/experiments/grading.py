"""Find the answer in a reply."""

import re
from collections.abc import Sequence
from fractions import Fraction

_NUMBER = re.compile(r"(?:(?<![\w)])-\$?)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,99})(?:\.\d{1,99})?")
_STATED = r"(?i:answer|option|choice|答案)(?:\s+(?i:is|would be)|[是为])?[\s:：*$]*"  # noqa: RUF001

# Spellings that MATH's answers use interchangeably, and the one that each is compared as.
_LATEX = (
    (r"(?<=[\d}])\s*\\(?:text|mbox)\{[^{}]*\}(?:\^\d)?$", ""),  # a unit
    (r"\\(?:text|textbf|mathbf|mathrm|mbox)\{([^{}]*)\}", r"\1"),
    (r"\\left|\\right|\\[!,; ]|\\?[$%]|\^\{?\\circ\}?|\s|\.$", ""),
    (r"\\[dt]frac", r"\\frac"),
    (r"\\(frac|sqrt)(\w)", r"\\\1{\2}"),
    (r"(\\frac\{[^{}]*\})(\w)", r"\1{\2}"),
    (r"([\^_])\{(\w)\}", r"\1\2"),
    (r"^[a-z]=", ""),
    (r"^(-?)\\frac\{(-?\d+)\}\{(\d+)\}$", r"\1\2/\3"),
)


def final_number(reply: str) -> Fraction | None:
    """The number after the last `####`, or else the last number."""
    marked = re.findall(r"####[\s$*<]*(-?\$?\d.*)", reply)
    numbers = _NUMBER.findall(marked[-1])[:1] if marked else _NUMBER.findall(reply)
    return Fraction(re.sub("[$,]", "", numbers[-1])) if numbers else None


def chosen_letter(reply: str, letters: str) -> str | None:
    """A stated answer, or else a letter that leads the reply. The `A` or `I` of prose is none."""
    letter = rf"([{letters}])(?![A-Za-z0-9'])"
    alone = rf"{letter}(?! (?!is\b|because\b|since\b)[a-z])"
    stated = re.findall(rf"{_STATED}\(?{alone}", reply, flags=re.ASCII)
    conclusions = re.findall(rf"(?i:answer)\W+(?:is\W+)?(?:(?i:option) )?{alone}", reply)
    found = (
        conclusions[-1:]
        or re.findall(rf"^\W*{alone}", reply)
        or stated[-1:]
        or re.findall(rf"(?:\(|\*\*|\\boxed\{{|\bis:? ){alone}", reply)[-1:]
        or re.findall(rf"(?i)^\W*([{letters}])\W*$", reply)
    )
    return found[0].upper() if found else None


def chosen_label(reply: str, labels: Sequence[str]) -> str | None:
    """The first label that the reply names, in lower case."""
    longest_first = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    found = re.search(rf"(?<!\w)(?:{longest_first})(?!\w)", reply, flags=re.IGNORECASE)
    return found[0].lower() if found else None


def last_boxed(text: str) -> str | None:
    boxes = list(re.finditer(r"\\(?:boxed|fbox)\s*", text))
    if not boxes:
        return None
    rest, depth = text[boxes[-1].end() :], 0
    if not rest.startswith("{"):
        return rest.partition("$")[0]
    for brace in re.finditer(r"(?<!\\)[{}]", rest):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return rest[1 : brace.start()]
    return None


def same_math(reply: str, expected: str) -> bool:
    """Whether the reply's last box holds the expected answer, spelling aside."""
    given = last_boxed(reply)
    return given is not None and _canonical(given) == _canonical(expected)


def _canonical(latex: str) -> Fraction | str:
    for pattern, replacement in _LATEX:
        latex = re.sub(pattern, replacement, latex.strip())
    if re.fullmatch(r"-?\d{1,3}(,\d{3})+", latex):
        latex = latex.replace(",", "")
    is_rational = re.fullmatch(r"-?(\d{0,99}\.\d{1,99}|\d{1,99}(/[1-9]\d{0,99})?)", latex)
    return Fraction(latex) if is_rational else latex


def completed_program(stub: str, name: str, reply: str) -> str:
    """The stub, for its imports and helpers, and then the reply: a whole function or its body."""
    blocks = re.findall(r"```[^\n]*\n(.*?)(?:```|\Z)", reply, flags=re.DOTALL) or [reply]
    defining = [block for block in blocks if re.search(rf"def\s+{re.escape(name)}\b", block)]
    return f"{stub}\n{(defining or blocks)[0]}"
