"""The suite has the paper's shape, and each case points at what its twins disagree on."""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import combinations

import pytest

from pytest_backtest_audit.findings import Flaw
from tests.benchmark_items.pairs import PAIRS, ROOT, SIDES, each_side, every_pair

FIELDS = {"flaw", "also_accept", "difficulty", "style", "targets", "prose_targets", "why", "fix"}


def edits(flawed, clean):
    """Each run of lines that differs, as its line numbers in `flawed` and in `clean`."""
    matcher = SequenceMatcher(None, flawed.splitlines(), clean.splitlines(), autojunk=False)
    return [
        (range(start + 1, stop + 1), range(clean_start + 1, clean_stop + 1))
        for kind, start, stop, clean_start, clean_stop in matcher.get_opcodes()
        if kind != "equal"
    ]


def code_edits(pair):
    clean = pair.code("clean")
    return [
        (place, *edit)
        for place, text in pair.code("flawed").items()
        for edit in edits(text, clean[place])
    ]


def lines_of(target):
    first, last = target["lines"]
    return range(first, last + 1)


def targeted_code(pair):
    return {
        ((target["file"], target.get("cell")), line)
        for target in pair.case["targets"]
        for line in lines_of(target)
    }


def line_count(pair, side):
    return sum(len(text.splitlines()) for text in pair.code(side).values())


def test_there_are_96_items_and_a_parametric_group_of_12():
    assert Counter(pair.case.get("group") for pair in PAIRS) == {None: 48, "parametric": 6}
    assert {path for path in ROOT.iterdir() if path.is_dir()} == {pair.folder for pair in PAIRS}


@pytest.mark.parametrize("flaw", Flaw)
def test_each_class_has_two_pairs_of_each_difficulty_in_varied_styles(flaw):
    cases = [pair.case for pair in PAIRS if pair.case["flaw"] == flaw]

    difficulties = Counter(case["difficulty"] for case in cases)
    assert difficulties == {"obvious": 2, "moderate": 2, "subtle": 2}
    assert len({case["style"] for case in cases}) >= 4


def test_no_item_is_a_reworded_copy_of_another():
    lines = {
        pair.folder.name: set("\n".join(pair.code("flawed").values()).splitlines())
        for pair in PAIRS
    }
    for one, other in combinations(lines, 2):
        shared = len(lines[one] & lines[other]) / len(lines[one] | lines[other])
        assert shared < 0.3, (one, other)


@every_pair
def test_the_case_file_is_complete(pair):
    case = pair.case

    assert set(case) - {"group"} == FIELDS
    assert all(case[field] for field in FIELDS - {"also_accept"})
    assert re.fullmatch(rf"{case['flaw']}-0[1-6](-[a-z]+)+", pair.folder.name)
    assert set(case["also_accept"]) <= set(Flaw) - {case["flaw"]}
    assert ("group" in case) == (case["flaw"] == Flaw.PARAMETRIC_LOOKAHEAD)


@every_pair
@each_side
def test_an_item_is_a_short_project(pair, side):
    assert [path.stem for path in pair.files(side)].count("backtest") == 1
    assert 25 <= line_count(pair, side) <= 70


@every_pair
def test_twins_differ_in_one_small_place(pair):
    assert pair.code("flawed").keys() == pair.code("clean").keys()
    places, removed, added = zip(*code_edits(pair), strict=True)

    assert len(set(places)) == 1
    assert sum(map(len, removed)) <= 4
    assert sum(map(len, added)) <= 4
    assert removed[-1].stop - removed[0].start <= 4


@every_pair
def test_code_targets_cover_the_edit_and_little_else(pair):
    code, targeted = pair.code("flawed"), targeted_code(pair)
    edited = {(place, line) for place, removed, _ in code_edits(pair) for line in removed}

    assert edited
    assert edited <= targeted
    assert len(targeted) <= line_count(pair, "flawed") / 4
    for place, line in targeted:
        assert line >= 1
        assert code[place].splitlines()[line - 1].strip()


@every_pair
@each_side
def test_prose_has_one_sentence_a_line(pair, side):
    sentences = pair.prose(side).splitlines()

    assert 6 <= len(sentences) <= 12
    for sentence in sentences:
        assert re.fullmatch(r"[A-Z].*\.", sentence)
        assert not re.search(r"[.?!] ", sentence)


@every_pair
def test_prose_twins_differ_in_one_targeted_sentence(pair):
    [(removed, added)] = edits(*(pair.prose(side) for side in SIDES))
    targeted = {line for target in pair.case["prose_targets"] for line in lines_of(target)}

    assert len(removed) == len(added) == 1
    assert set(removed) <= targeted <= set(range(1, len(pair.prose("flawed").splitlines()) + 1))
    assert len(targeted) <= 3
