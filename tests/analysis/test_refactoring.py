"""A rewriting that leaves the computation alone leaves the verdict alone."""

import ast
from functools import cache
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pytest_backtest_audit.analysis.rules import RULES
from tests.analysis import refactoring
from tests.analysis.support import audit, error_rules, with_imports

pytestmark = pytest.mark.slow

# Words that mean something in a backtest, to be given to the wrong variables.
MISLEADING = """
    future label target signal position weights returns profit price high low train test fee cost
    commission best score prediction tomorrow history stop entry cash result seed universe date
"""
NAMES = {
    "meaningless": [f"v{number}" for number in range(100)],
    "misleading": MISLEADING.split(),
}
IMPORTS = {
    "from shared import helper": "helper",
    "from shared import helper as step": "step",
    "from shared import *": "helper",
    "import shared": "shared.helper",
}
SUITE = Path(__file__).parents[2] / "benchmark_items"
SCRIPTS = [
    path for path in sorted(SUITE.glob("*/*/backtest.py")) if len([*path.parent.glob("*.py")]) == 1
]


def examples_of(rule):
    return [with_imports(code) for code in (rule.flawed, rule.repaired, rule.lookalike)]


def each_rule(test):
    """A few seeded draws for each rule, every one of them tried on all three of its examples."""
    few = settings(max_examples=3, phases=[Phase.generate])
    drawn = few(given(random=st.randoms(use_true_random=True))(test))
    return pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))(drawn)


@cache
def verdict(code):
    return error_rules(audit({"backtest.py": code}))


def extracted(code, random):
    """The program less a run of statements or an expression, and the function that has it."""
    runs = refactoring.statement_runs(code)
    if runs and random.random() < 0.5:
        return refactoring.with_statements_extracted(code, *random.choice(runs))
    which = random.randrange(len(refactoring.expressions(code)))
    return refactoring.with_expression_extracted(code, which)


@pytest.mark.parametrize("names", NAMES.values(), ids=list(NAMES))
@each_rule
def test_renaming_variables(rule, names, random):
    for code in examples_of(rule):
        old = refactoring.variables(code)
        new = dict(zip(old, random.sample(names, len(old)), strict=True))
        rewritten = refactoring.renamed(code, new)
        assert verdict(rewritten) == verdict(code), rewritten


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: "-".join(path.parts[-3:-1]))
def test_renaming_the_variables_of_a_complete_backtest(path):
    code = path.read_text(encoding="utf-8")
    new = dict(zip(refactoring.variables(code), NAMES["meaningless"], strict=False))
    assert verdict(refactoring.renamed(code, new)) == verdict(code)


@each_rule
def test_extracting_a_helper(rule, random):
    for code in examples_of(rule):
        rest, helper = extracted(code, random)
        assert verdict(helper + rest) == verdict(code), helper + rest


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_extracting_each_comparison_of_a_flawed_example(rule):
    code = with_imports(rule.flawed)
    for which, expression in enumerate(refactoring.expressions(code)):
        if isinstance(expression, ast.Compare):
            rest, helper = refactoring.with_expression_extracted(code, which)
            assert verdict(helper + rest) == verdict(code), helper + rest


@each_rule
def test_moving_a_helper_to_another_module(rule, random):
    for code in examples_of(rule):
        rest, helper = extracted(code, random)
        statement, callee = random.choice(list(IMPORTS.items()))
        files = {
            "backtest.py": f"{statement}\n{rest.replace('helper(', f'{callee}(')}",
            "shared.py": refactoring.imports_of(code) + helper,
        }
        assert error_rules(audit(files)) == verdict(code), "\n".join(files.values())


@each_rule
def test_converting_to_a_notebook(rule, random):
    for code in examples_of(rule):
        notebook = refactoring.as_notebook(code, random.sample(range(12), random.randrange(12)))
        assert error_rules(audit({"backtest.ipynb": notebook})) == verdict(code), notebook
