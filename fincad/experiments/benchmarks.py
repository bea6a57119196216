"""Read GSM8K, MMLU-Pro, MATH, FinEval and HumanEval from local files in their published layouts."""

import json
import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from fincad.errors import FinCADError
from fincad.experiments import grading, sandbox
from fincad.tables import read_parquet, read_table, read_text

Record: TypeAlias = Mapping[str, Any]

_SUFFIXES = (".json", ".jsonl", ".parquet", ".csv")


@dataclass(frozen=True)
class Problem:
    question: str
    task: str
    """How to answer. FinCAD's prior branch sees this, and not the question."""
    is_correct: Callable[[str], bool]


@dataclass(frozen=True)
class Layout:
    benchmark: str
    fields: tuple[str, ...]
    problem: Callable[[Record], Problem]
    max_new_tokens: int
    runs_code: bool = False


def _gsm8k(record: Record) -> Problem:
    expected = grading.final_number(record["answer"]) if "####" in record["answer"] else None
    if expected is None:
        raise ValueError("the answer does not end in #### and a number")
    task = "Solve it step by step, and end with a line of the form: #### <number>"
    return Problem(record["question"], task, lambda reply: grading.final_number(reply) == expected)


def _math(record: Record) -> Problem:
    expected = (
        str(record["answer"]) if "answer" in record else grading.last_boxed(record["solution"])
    )
    if not expected:
        raise ValueError("the solution has no \\boxed answer")
    task = "Solve it step by step, and put the final answer in \\boxed{}."
    return Problem(record["problem"], task, lambda reply: grading.same_math(reply, expected))


def _lettered(question: str, options: Sequence[str], expected: str) -> Problem:
    letters, expected = string.ascii_uppercase[: len(options)], expected.strip().upper()
    if expected not in list(letters):
        raise ValueError(f"the answer, {expected!r}, is not the letter of an option")
    listed = "".join(f"{letter}. {text}\n" for letter, text in zip(letters, options, strict=True))
    task = f"{listed}\nReply with the letter of the correct option."
    return Problem(question, task, lambda reply: grading.chosen_letter(reply, letters) == expected)


def _mmlu_pro(record: Record) -> Problem:
    return _lettered(record["question"], list(record["options"]), record["answer"])


def _fineval_exam(record: Record) -> Problem:
    return _lettered(record["question"], [record[letter] for letter in "abcd"], record["answer"])


def _fineval(record: Record) -> Problem:
    """The query holds its own options, which are letters or labels such as `positive`."""
    expected = str(record["answer"]).strip()
    choices = list(map(str, record["choices"]))
    if re.fullmatch("[A-J]", expected) and all(len(choice) == 1 for choice in choices):
        return Problem(
            record["query"],
            "Reply with the letter of the correct option.",
            lambda reply: grading.chosen_letter(reply, "ABCDEFGHIJ") == expected,
        )
    if expected.lower() not in [choice.lower() for choice in choices]:
        raise ValueError("the answer is no letter or listed choice: only multiple choice is graded")
    return Problem(
        record["query"],
        f"Reply with one of: {', '.join(choices)}.",
        lambda reply: grading.chosen_label(reply, choices) == expected.lower(),
    )


def _humaneval(record: Record) -> Problem:
    stub, name = record["prompt"], record["entry_point"]
    tests = f"{record['test']}\n\ncheck({name})\n"
    return Problem(
        f"```python\n{stub}```",
        "Write the whole Python function, in one code block.",
        lambda reply: sandbox.passes(f"{grading.completed_program(stub, name, reply)}\n\n{tests}"),
    )


# The first layout whose fields a record has is its layout.
LAYOUTS = (
    Layout("humaneval", ("prompt", "test", "entry_point"), _humaneval, 512, runs_code=True),
    Layout("mmlu-pro", ("question", "options", "answer"), _mmlu_pro, 64),
    Layout("fineval", ("query", "answer"), _fineval, 64),
    Layout("fineval", ("question", "a", "b", "c", "d", "answer"), _fineval_exam, 64),
    Layout("math", ("problem", "solution"), _math, 512),
    Layout("math", ("problem", "answer"), _math, 512),
    Layout("gsm8k", ("question", "answer"), _gsm8k, 256),
)


def read_benchmark(path: Path, benchmark: str | None = None) -> tuple[Layout, list[Problem]]:
    """The problems of a file, or of all the files below a folder."""
    below = (file for file in path.rglob("*") if _suffix(file) in _SUFFIXES and file.is_file())
    layouts = [layout for layout in LAYOUTS if benchmark in (None, layout.benchmark)]
    problems = []
    for file in sorted(below) if path.is_dir() else [path]:
        records = {place: _fields(written) for place, written in _records(file)}
        defaults = {"choices": _labels(records.values())}
        for place, record in records.items():
            layout, problem = _problem(f"{file}, {place}", record, defaults, layouts)
            layouts = [each for each in layouts if each.benchmark == layout.benchmark]
            problems.append(problem)
    if not problems:
        raise FinCADError(f"{path} holds no problems")
    return layouts[0], problems


def _fields(written: object) -> Record:
    fields = written.items() if isinstance(written, dict) else ()
    return {str(key).strip().lower(): value for key, value in fields if value is not None}


def _labels(records: Iterable[Record]) -> list[str]:
    """The answers of a file that has only a few short ones, for records that list no choices."""
    answers = sorted({str(record.get("answer")).strip() for record in records})
    return answers if 1 < len(answers) <= 20 and max(map(len, answers)) <= 40 else []


def _problem(
    place: str, record: Record, defaults: Record, layouts: Sequence[Layout]
) -> tuple[Layout, Problem]:
    for layout in layouts:
        if record.keys() >= set(layout.fields):
            if not str(record[layout.fields[0]]).strip():
                raise FinCADError(f"{place}: the {layout.fields[0]} is empty")
            try:
                return layout, layout.problem({**defaults, **record})
            except (ValueError, TypeError, AttributeError) as error:
                raise FinCADError(f"{place}, read as {layout.benchmark}: {error}") from None
    wanted = "; ".join(f"{layout.benchmark} has {', '.join(layout.fields)}" for layout in layouts)
    raise FinCADError(f"{place}: the fields {list(record)} fit no layout: {wanted}")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _records(path: Path) -> Iterator[tuple[str, object]]:
    """Each record, with its place in the file."""
    if _suffix(path) == ".parquet":
        records = read_parquet(path).to_dict("records")
        yield from ((f"row {row}", record) for row, record in enumerate(records, 1))
    elif _suffix(path) == ".csv":
        yield from _csv_records(path)
    else:
        values = _json_values(path)
        records = [each for value in values for each in (value if type(value) is list else [value])]
        yield from ((f"record {number}", record) for number, record in enumerate(records, 1))


def _csv_records(path: Path) -> Iterator[tuple[str, object]]:
    table = read_table(path)
    known = {field for layout in LAYOUTS for field in layout.fields}
    # A title may stand above the header.
    headings = table.cells.head(50).apply(lambda cells: len(known & set(cells.str.lower())), axis=1)
    header = table.cells.loc[headings.idxmax()]
    body = table.cells.loc[header.name + 1 :]
    table.check_width(body, header.index[header != ""].max())
    for row, *cells in body.itertuples():
        yield f"row {row}", dict(zip(header, cells, strict=True))


def _json_values(path: Path) -> Iterator[Any]:
    """One value after another, which covers both JSON and JSON lines."""
    text, decoder, end = read_text(path), json.JSONDecoder(), 0
    while start := re.compile(r"\S").search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise FinCADError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None
        yield value
