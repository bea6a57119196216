import tomllib
from collections import Counter
from pathlib import Path

from pytest_backtest_audit.calibration import fixes
from pytest_backtest_audit.calibration.cases import Surface
from pytest_backtest_audit.calibration.loader import load_suite

FLOOR = tomllib.loads((Path(__file__).parent / "static-floor.toml").read_text())


def test_the_static_auditor_keeps_its_recall_and_raises_no_new_false_alarm(team):
    (run,) = team.command("calibrate", "--auditor", "static", "--format", "json").runs
    found, alarms, audited = run["true_positives"], run["false_positives"], run["parse_rate"]
    assert audited == 1
    assert found >= FLOOR["fewest-true-positives"]
    assert alarms <= FLOOR["most-false-positives"]


def test_each_surface_has_96_items_and_a_separate_parametric_group():
    suite = load_suite()
    for surface in Surface:
        items = suite.select(surface)
        assert Counter(item.case.group for item in items) == {"": 96, "parametric": 12}
        assert len({item.key for item in items}) == len(items)


def test_the_suites_own_remedies_earn_fix_credit():
    cases = {item.case for item in load_suite().items}
    assert [case.fix for case in cases if not fixes.is_specific(case.fix, case.flaw)] == []
