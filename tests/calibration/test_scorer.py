from dataclasses import replace
from pathlib import Path

import pytest
from scipy.stats import binomtest

from pytest_backtest_audit.calibration import fixes
from pytest_backtest_audit.calibration.cases import Case, Difficulty, Item, Span, Surface
from pytest_backtest_audit.calibration.log import Answer
from pytest_backtest_audit.calibration.scorer import Outcome, Rate, Score, mark
from pytest_backtest_audit.findings import Evidence, Finding, Flaw, Severity
from pytest_backtest_audit.sources import Source

LOOKAHEAD, SNOOPING = Flaw.LOOKAHEAD_BIAS, Flaw.DATA_SNOOPING


def item(flaw=LOOKAHEAD, *, flawed=True, also=(), lines=60, target=(5, 6), level="obvious"):
    case = Case("case", flaw, frozenset([flaw, *also]), Difficulty(level))
    source = Source.from_bytes(Path("b.py"), "b.py", b"x = 1\n" * lines)
    targets = (Span("b.py", None, *target),) if flawed else ()
    return Item(case, Surface.CODE, flawed, (source,), targets)


def finding(flaw=LOOKAHEAD, spans=((5, 5),), fix="Lag it by a bar.", confidence=0.9, path="b.py"):
    evidence = tuple(Evidence(path, first, last, "") for first, last in spans)
    return Finding(flaw, "rule", Severity.ERROR, confidence, "auditor", "message", fix, evidence)


def marked(subject, *findings, **answer):
    return mark(subject, Answer(findings, **answer))


def paper_score(true_positives, false_positives):
    flaws = [flaw for flaw in list(Flaw)[:8] for _ in range(6)]
    return Score(
        tuple(
            marked(item(flaw, flawed=flawed), *[finding(flaw)] * (number < accused))
            for flawed, accused in ((True, true_positives), (False, false_positives))
            for number, flaw in enumerate(flaws)
        )
    )


@pytest.mark.parametrize(
    ("count", "interval"),
    [
        (10, (11.7, 34.3)),
        (0, (0.0, 7.4)),
        (38, (65.7, 88.3)),
        (8, (8.7, 29.6)),
        (42, (75.3, 94.1)),
        (1, (0.4, 10.9)),
        (5, (4.5, 22.2)),
        (6, (5.9, 24.7)),
    ],
)
def test_wilson_intervals_are_the_papers(count, interval):
    assert tuple(round(100 * end, 1) for end in Rate(count, 48).interval) == interval


@pytest.mark.parametrize("total", [1, 2, 7, 48, 104])
def test_wilson_intervals_are_scipys(total):
    for count in range(total + 1):
        expected = binomtest(count, total).proportion_ci(method="wilson")
        assert Rate(count, total).interval == pytest.approx(tuple(expected), rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("found", "alarms", "utilities"),
    [(48, 0, (1.00, 1.00)), (42, 0, (0.88, 0.88)), (48, 8, (0.83, 0.67)), (48, 38, (0.21, -0.58))],
)
def test_utilities_are_those_of_the_papers_table_2(found, alarms, utilities):
    score = paper_score(found, alarms)
    assert (round(score.utility(1), 2), round(score.utility(2), 2)) == utilities


def test_threads_and_the_mild_penalty_are_the_papers():
    assert round(paper_score(35, 45).threads, 1) == 93.8
    assert round(paper_score(48, 38).utility(0.25), 2) == 0.80


def test_macro_recall_weighs_classes_equally():
    found = [marked(item(), finding())] * 3
    score = Score((*found, marked(item(SNOOPING, level="subtle")), marked(item(flawed=False))))
    assert (score.recall.value, score.macro_recall, score.utility(1)) == (0.75, 0.5, 0.5)
    assert {flaw: part.recall for flaw, part in score.by_class().items()} == {
        LOOKAHEAD: Rate(3, 3),
        SNOOPING: Rate(0, 1),
    }
    assert score.by_difficulty()["subtle"].recall == Rate(0, 1)


def test_recall_needs_an_accepted_class_but_evidence_does_not():
    wrong = marked(item(), finding(SNOOPING))
    assert (wrong.outcome, wrong.evidence, wrong.all_three) == (Outcome.WRONG_CLASS, True, False)
    accepted = marked(item(also=[SNOOPING]), finding(SNOOPING, fix="Use a holdout."))
    assert (accepted.outcome, accepted.all_three) == (Outcome.DETECTED, True)


def test_a_warning_is_neither_a_detection_nor_a_false_alarm():
    warning = replace(finding(), severity=Severity.WARNING)
    assert marked(item(), warning).outcome is Outcome.MISSED
    assert marked(item(flawed=False), warning).outcome is Outcome.PASSED


@pytest.mark.parametrize(
    ("spans", "credit"),
    [
        ([(6, 6)], True),
        ([(40, 40), (3, 8)], True),
        ([(7, 7)], False),
        ([(1, 25)], False),
        ([(1, 60)], False),
        ([(1, 10**12)], False),
        ([(line, line) for line in range(1, 61)], False),
    ],
)
def test_evidence_must_hit_the_target_and_little_else(spans, credit):
    assert marked(item(), finding(spans=spans)).evidence is credit


def test_citing_the_whole_of_a_short_file_earns_nothing():
    assert not marked(item(lines=7), finding(spans=[(1, 7)])).evidence


def test_a_finding_for_every_line_earns_nothing():
    findings = [finding(spans=[(line, line)]) for line in range(1, 61)]
    assert not marked(item(), *findings).evidence


def test_a_long_target_may_be_cited_whole():
    assert marked(item(target=(5, 40)), finding(spans=[(5, 40)])).evidence


def test_evidence_in_another_file_earns_nothing():
    assert not marked(item(), finding(path="other.py")).evidence


def test_all_three_must_come_from_one_finding():
    both = marked(item(), finding(fix="Be careful."), finding(spans=[(30, 30)]))
    assert (both.correct, both.evidence, both.fix, both.all_three) == (True, True, True, False)


@pytest.mark.parametrize("flaw", Flaw)
@pytest.mark.parametrize(
    "advice",
    ["", "Review the methodology and fix the flagged code.", "Remove the bias, then test again."],
)
def test_generic_advice_earns_no_fix_credit(flaw, advice):
    assert not fixes.is_specific(advice, flaw)


def test_a_remedy_for_another_class_earns_no_fix_credit():
    assert not marked(item(), finding(fix="Charge commission and slippage.")).fix


def test_a_failed_audit_is_never_a_pass():
    marks = tuple(marked(item(flawed=side), errors=("timed out",)) for side in (True, False))
    score = Score(marks)
    assert {mark.outcome for mark in marks} == {Outcome.FAILED}
    assert (score.recall.value, score.fpr.value, score.parse_rate.value) == (0, 1, 0)


def test_false_positives_are_binned_by_the_surest_accusation():
    clean = item(flawed=False)
    marks = (
        marked(clean, finding(confidence=0.0)),
        marked(clean, finding(confidence=0.85), finding(confidence=0.1)),
        marked(clean, finding(confidence=0.86)),
        marked(item(), finding(confidence=1.0)),
        marked(clean),
    )
    assert list(Score(marks).by_confidence().values()) == [
        Rate(1, 1),
        Rate(0, 0),
        Rate(1, 1),
        Rate(1, 2),
    ]
