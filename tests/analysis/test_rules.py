"""Each rule against its own three examples, and the page of the manual that shows them."""

import difflib
import re

import pytest

from docs import write_rules
from pytest_backtest_audit.analysis.rules import RULES
from pytest_backtest_audit.findings import Flaw, Severity
from tests.analysis.support import error_rules, findings, with_imports

each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))


def own_findings(rule):
    found = [finding for finding in findings(rule.flawed) if finding.rule == rule.id]
    assert found
    return found


def lines_near_the_repair(rule):
    """The lines that the repair changes, and those one assignment away from them."""
    before, after = (with_imports(code).splitlines() for code in (rule.flawed, rule.repaired))
    edits = difflib.SequenceMatcher(None, before, after).get_opcodes()
    changed = [
        line for kind, i, j, k, m in edits if kind != "equal" for line in before[i:j] + after[k:m]
    ]

    def feeds(source, reader):
        target = re.match(r"\s*([\w, ]+) = ", source)
        return target and set(re.findall(r"\w+", target[1])) & set(re.findall(r"\w+", reader))

    return {
        number
        for number, line in enumerate(before, 1)
        if any(line == other or feeds(line, other) or feeds(other, line) for other in changed)
    }


@each_rule
def test_the_flawed_example_is_found_once_at_the_rules_level(rule):
    found = [(finding.flaw, finding.severity) for finding in own_findings(rule)]
    assert found == [(rule.flaw, rule.severity)]


@each_rule
def test_the_flawed_example_fails_no_other_rule(rule):
    assert error_rules(findings(rule.flawed)) <= {rule.id}


@each_rule
def test_evidence_marks_code_on_one_or_two_lines(rule):
    lines = with_imports(rule.flawed).splitlines()
    for span in own_findings(rule)[0].evidence:
        assert span.path == "backtest.py"
        assert 1 < span.line <= span.end_line <= min(span.line + 1, len(lines))
        assert lines[span.line - 1][span.column].strip()
        assert lines[span.end_line - 1][span.end_column - 1].strip()
        assert span.label


@each_rule
def test_evidence_leads_to_the_repair(rule):
    cited = {span.line for span in own_findings(rule)[0].evidence}
    assert cited & lines_near_the_repair(rule)


@each_rule
@pytest.mark.parametrize("example", ["repaired", "lookalike"])
def test_the_sound_examples_pass(rule, example):
    found = findings(getattr(rule, example))
    assert [f for f in found if f.severity is Severity.ERROR or f.rule == rule.id] == []


@each_rule
def test_the_examples_are_three_different_programs(rule):
    examples = {rule.flawed, rule.repaired, rule.lookalike}
    assert len(examples) == 3
    for code in examples:
        compile(with_imports(code), rule.id, "exec")


def test_every_flaw_class_has_a_rule():
    assert {rule.flaw for rule in RULES.values()} == set(Flaw)


def test_the_manual_is_current():
    current = write_rules.PAGE.read_text(encoding="utf-8") == write_rules.page()
    assert current, "run `python docs/write_rules.py`"
