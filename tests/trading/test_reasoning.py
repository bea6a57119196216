import gzip
import json
from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest

from fincad import FinCADError
from fincad.experiments import grading, sandbox
from fincad.experiments.benchmarks import read_benchmark
from fincad.experiments.reasoning import compare
from tests.trading.market import command, command_json

GSM8K = {"question": "What is 600 + 600?", "answer": "600+600=<<600+600=1200>>1200\n#### 1,200"}
MMLU_PRO = {"question": "Which is even?", "options": ["1", "2", "3"], "answer": "B"}
MATH = {"problem": "Halve 1.", "level": "Level 1", "solution": "It is $\\boxed{\\frac{1}{2}}$."}
HUMANEVAL = {
    "task_id": "HumanEval/0",
    "prompt": 'import math\n\n\ndef root(x):\n    """The square root."""\n',
    "entry_point": "root",
    "test": "def check(candidate):\n    assert candidate(9) == 3\n",
}


def saved(name, *records):
    path, lines = Path(name), "".join(json.dumps(record) + "\n" for record in records)
    path.parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".parquet"):
        pd.DataFrame(records).to_parquet(path)
    elif name.endswith(".csv"):
        pd.DataFrame(records).to_csv(path, index=False)
    elif name.endswith(".gz"):
        path.write_bytes(gzip.compress(lines.encode()))
    else:
        path.write_text(json.dumps(records[0], indent=2) if name.endswith(".json") else lines)
    return Path(path.parts[0])


@pytest.mark.parametrize(
    ("benchmark", "name", "record", "right", "wrong"),
    [
        ("gsm8k", "test.jsonl", GSM8K, "So it is $1,200.", "#### 200"),
        ("mmlu-pro", "test.parquet", MMLU_PRO, "B. 2 is divisible", "A because b"),
        ("math", "test/algebra/1.json", MATH, "\\boxed{0.5}", "\\boxed{2}"),
        ("math", "500.jsonl", {"problem": "?", "answer": "0"}, "\\boxed{0}", "0"),
        ("fineval", "cfa.parquet", {"query": "A, B or C?", "answer": "C"}, "(C)", "A"),
        (
            "fineval",
            "fpb.parquet",
            {"query": "Mood?", "answer": "risky", "choices": ["risky", "not risky"], "gold": 0},
            "Risky.",
            "It is not risky.",
        ),
        (
            "fineval",
            "val.csv",
            {"id": 0, "question": "?", "A": "w", "B": "x", "C": "y", "D": "z", "answer": "D"},
            "答案是D",
            "C",
        ),
        ("humaneval", "h.jsonl.gz", HUMANEVAL, "    return math.sqrt(x)", "    return x"),
    ],
)
def test_published_layouts(benchmark, name, record, right, wrong):
    layout, (problem,) = read_benchmark(saved(name, record))
    assert layout.benchmark == benchmark
    assert problem.is_correct(right)
    assert not problem.is_correct(wrong)


def test_a_table_may_have_a_title_but_no_shifted_or_blank_question():
    path, text = Path("exam.csv"), "Term 1\n\nQuestion,A,B,C,D,Answer\nWhich?,w,x,y,z,D\n"
    path.write_text(text)
    (problem,) = read_benchmark(path)[1]
    assert (problem.question, problem.is_correct("D")) == ("Which?", True)
    for row, message in (("Rate, or?,w,x,y,A,D", "more cells"), (",w,x,y,z,D", "is empty")):
        path.write_text(text + row)
        with pytest.raises(FinCADError, match=f"row 5: .*{message}"):
            read_benchmark(path)


def test_fineval_labels_are_taken_from_the_file_where_no_choices_are_listed():
    records = [{"query": "Mood?", "answer": label} for label in ("positive", "negative")]
    _, (problem, _) = read_benchmark(saved("fpb.parquet", *records))
    assert problem.is_correct("Positive, I think")
    assert not problem.is_correct("Negative rather than positive")


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([GSM8K, {"text": "hello"}], r"record 2: the fields \['text'\] fit no layout"),
        ([GSM8K, MATH], "record 2: .* fit no layout"),
        ([GSM8K | {"answer": "1200"}], "does not end in ####"),
        ([MMLU_PRO | {"answer": "J"}], "not the letter of an option"),
        ([{"query": "Summarise.", "answer": "A long text"}], "only multiple choice"),
        ([], "holds no problems"),
    ],
)
def test_faulty_files(records, message):
    with pytest.raises(FinCADError, match=message):
        read_benchmark(saved("test.jsonl", *records))


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("3 + 4 = 7\n#### 1,234.50 dollars, 2 each", Fraction("1234.5")),
        ("#### Step one\nIt fell to -$5.", -5),
        ("It is 10-3", 3),
        ("No idea", None),
    ],
)
def test_final_number(reply, number):
    assert grading.final_number(reply) == number


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("I think the answer is (C), since a bond is debt.", "C"),
        ("A bond is debt. Option B is wrong. Answer: **D**", "D"),
        ("B) because option A fails", "B"),
        ("The correct option is E.", "E"),
        ("c", "C"),
        ("A careful reading finds nothing. I'm unsure", None),
    ],
)
def test_chosen_letter(reply, letter):
    assert grading.chosen_letter(reply, "ABCDEFGHIJ") == letter


@pytest.mark.parametrize(
    ("given", "expected", "same"),
    [
        ("\\dfrac12", "\\frac{1}{2}", True),
        ("x = 90^\\circ", "90", True),
        ("\\left( 1, \\sqrt2 \\right)", "(1,\\sqrt{2})", True),
        ("10000 \\text{ cm}", "10,\\!000", True),
        ("\\text{east}", "\\text{west}", False),
        ("(1,200)", "1200", False),
    ],
)
def test_same_math(given, expected, same):
    assert grading.same_math(f"Not \\boxed{{7}} but \\boxed{{{given}}}", expected) is same


@pytest.mark.parametrize(
    ("code", "passes"),
    [
        ("def root(x):\n    return math.sqrt(x)\nif __name__ == '__main__':\n    input()", True),
        ("def root(x):\n    pass", False),
        ("raise SystemExit(0)", False),
        ("import os\nos._exit(0)", False),
        ("while True:\n    pass", False),
        ("import time\ntime.sleep(60)", False),
        ("data = bytes(2**31)\nroot = math.sqrt", False),
        ("open('big', 'wb').write(bytes(2**22))\nroot = math.sqrt", False),
        ("import os\nos.environ['A_SECRET']\nroot = math.sqrt", False),
    ],
)
def test_humaneval_calls_its_tests_within_limits(monkeypatch, code, passes):
    monkeypatch.setenv("A_SECRET", "1")
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 1)
    monkeypatch.setattr(sandbox, "WALL_SECONDS", 1 if "sleep" in code else 30)
    _, (problem,) = read_benchmark(saved("h.jsonl", HUMANEVAL))
    assert problem.is_correct(f"Here:\n```python\n{code}\n```\nDone.") is passes


def test_humaneval_needs_its_flag(capsys):
    path = saved("h.jsonl", HUMANEVAL)
    status, _, err = command(capsys, "reasoning", path, "--model", "m", "--strength", "1")
    assert status == 2
    assert "--allow-code-execution" in err


def test_the_interval_is_paired():
    changed = [(True, False)] * 12 + [(False, True)] * 2
    result = compare(changed + [(True, True)] * 50 + [(False, False)] * 36)
    assert (result.baseline, result.fincad, result.change) == (0.62, 0.52, -0.1)
    assert result.interval == pytest.approx((-0.1725, -0.0236), abs=1e-4)
    assert result.p_value == pytest.approx(2 * (1 + 14 + 91) / 2**14)
    low, high = compare([(True, True)] * 10).interval
    assert low < 0 < high


@pytest.mark.model
def test_the_strength_changes_one_arm_only(capsys, planted_folder):
    path = saved("test.jsonl", *(MMLU_PRO | {"question": f"Question {n}?"} for n in range(5)))

    def replies(strength):
        options = ("--strength", strength, "--limit", 3, "--max-new-tokens", 8, "--replies", "r")
        report = command_json(capsys, "reasoning", path, "--model", planted_folder, *options)
        records = [json.loads(line) for line in Path("r").read_text().splitlines()]
        assert report["problems"] == len(records) == 3
        return [[record[arm] for record in records] for arm in ("baseline", "fincad")]

    (baseline, unchanged), (same_baseline, changed) = replies(0), replies(50)
    assert baseline == unchanged == same_baseline != changed
