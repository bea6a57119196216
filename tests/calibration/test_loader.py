import json
import shutil

import pytest

from pytest_backtest_audit.calibration.cases import Span, Surface
from pytest_backtest_audit.calibration.loader import load_suite
from pytest_backtest_audit.findings import Flaw, UsageError
from tests.calibration.team import write_case


def refusal(folder):
    with pytest.raises(UsageError) as raised:
        load_suite(folder)
    return str(raised.value)


def target(**changes):
    return {"targets": [{"file": "backtest.py", "lines": [3, 3]} | changes]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"flaw": None}, "`flaw` must be one of lookahead_bias"),
        ({"flaw": "lookahead"}, "did you mean `lookahead_bias`"),
        ({"also_accept": ["snooping"]}, "`also_accept` has an unknown value"),
        ({"also_acept": []}, "did you mean `also_accept`"),
        ({"difficulty": "hard"}, "`difficulty` has an unknown value"),
        ({"why": ["a"]}, "`why` must be text"),
        ({"targets": []}, "`targets` is missing"),
        ({"targets": ["backtest.py:3"]}, "`targets[0]` must be like"),
        (target(file="../clean/backtest.py"), "`targets[0].file` must name a file in flawed/"),
        (target(cell=2), "`targets[0].cell` must be left out"),
        (target(lines=[4, 3]), "`targets[0].lines` must be [first, last], from 1 to 6"),
        (target(lines=[0, 1]), "`targets[0].lines`"),
        (target(lines=[3, 7]), "`targets[0].lines`"),
        (target(lines=[1, 2, 3]), "`targets[0].lines`"),
        (target(lines="3-4"), "`targets[0].lines`"),
        ({"prose_targets": [{"lines": [9, 9]}]}, "`prose_targets[0].lines`"),
    ],
)
def test_a_malformed_case_names_its_file_and_field(tmp_path, fields, message):
    case = write_case(tmp_path / "a", **fields)
    assert str(case / "case.yaml") in refusal(tmp_path)
    assert message in refusal(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"flaw: [", "is not valid YAML"),
        (b"why: caf\xe9", "is not valid YAML"),
        (b"", "expected the fields"),
        (b"#" * 100_001, "larger than 100,000 bytes"),
    ],
    ids=["syntax", "encoding", "empty", "huge"],
)
def test_an_unreadable_case_file_is_refused(tmp_path, content, message):
    (write_case(tmp_path / "a") / "case.yaml").write_bytes(content)
    assert message in refusal(tmp_path)


@pytest.mark.parametrize("missing", ["case.yaml", "clean/backtest.py", "clean.md"])
def test_a_missing_part_is_named(tmp_path, missing):
    case = write_case(tmp_path / "a")
    (case / missing).unlink()
    assert str(case / missing.partition("/")[0]) in refusal(tmp_path)


def test_identical_twins_are_refused(tmp_path):
    case = write_case(tmp_path / "a")
    shutil.copy(case / "flawed/backtest.py", case / "clean")
    assert "are the same" in refusal(tmp_path)


def test_a_folder_with_nothing_to_score_is_refused(tmp_path):
    assert "has no paired case" in refusal(tmp_path)
    assert "is not a folder" in refusal(tmp_path / "absent")
    write_case(tmp_path / "a", group="extra")
    assert "no main suite" in refusal(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_case_as_people_type_and_save_it_loads_the_same(tmp_path, encoding):
    write_case(tmp_path / "tidy" / "a")
    case = write_case(tmp_path / "typed" / "a")
    typed = (
        "Flaw: Lookahead Bias\nalso-accept:\n\nDifficulty: OBVIOUS\nowner: desk 4\n"
        "targets: {File: .\\backtest.py, lines: 3}\nprose_targets: [{lines: [2]}]\n"
    )
    (case / "case.yaml").write_text(typed, encoding, newline="\r\n")
    for path in [*case.glob("*/*.py"), *case.glob("*.md")]:
        path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    (case / "flawed/.ipynb_checkpoints").mkdir()
    (case / "flawed/.ipynb_checkpoints/old.py").write_text("x = 1")

    tidy, loose = (load_suite(tmp_path / name) for name in ("tidy", "typed"))
    assert loose.digest == tidy.digest
    assert [(i.case, i.key, i.targets) for i in loose.items] == [
        (i.case, i.key, i.targets) for i in tidy.items
    ]


def test_a_notebook_target_counts_lines_within_its_cell(tmp_path):
    case = write_case(tmp_path / "a", **target(file="study.ipynb", cell=2, lines=[2, 2]))
    cells = [{"cell_type": "markdown", "source": "x"}, {"cell_type": "code", "source": "a\nb"}]
    (case / "flawed/study.ipynb").write_text(json.dumps({"cells": cells}))
    flawed = load_suite(tmp_path).items[0]
    assert flawed.targets == (Span("study.ipynb", 2, 2, 2),)
    assert [flawed.lines[line] for line in flawed.lines_in(*flawed.targets)] == ["b"]

    write_case(case, **target(file="study.ipynb", cell=1))
    assert "`targets[0].cell` must be one of [2]" in refusal(tmp_path)


def test_a_sample_takes_whole_pairs_from_each_class_in_turn():
    sample = load_suite().select(Surface.CODE, sample=8)
    assert sorted((item.case.flaw, item.flawed) for item in sample) == sorted(
        (flaw, side) for flaw in list(Flaw)[:8] for side in (False, True)
    )
