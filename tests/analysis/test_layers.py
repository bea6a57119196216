"""Each layer of the analyzer imports only what lies below it."""

import ast
from pathlib import Path

import pytest

from pytest_backtest_audit import analysis

ROOT = Path(analysis.__file__).parent
# To the engine, facts are something to carry and join, never to look into.
JOINS = ("domains.merging.blend", "domains.merging.either")
OPAQUE = ("domains.facts.", "domains.linear.", "domains.trails.", *JOINS)
ALLOWED = {
    "domains": ("domains.",),
    "engine": ("engine.", "values.", "joins.", *OPAQUE),
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(analysis.__name__):
            for alias in node.names:
                yield f"{node.module}.{alias.name}".removeprefix(f"{analysis.__name__}.")


@pytest.mark.parametrize("layer", ALLOWED)
def test_a_layer_imports_nothing_from_above(layer):
    names = {
        (path.name, name) for path in (ROOT / layer).glob("*.py") for name in imported_by(path)
    }
    assert names
    assert {each for each in names if not each[1].startswith(ALLOWED[layer])} == set()


def test_rules_read_the_record_and_never_the_running_program():
    names = {name for path in (ROOT / "rules").glob("*.py") for name in imported_by(path)}
    assert names
    assert not [name for name in names if name.startswith(("engine.", "semantics.", "run."))]
