"""Only the method tells twins apart: no name, comment, safeguard word or length does."""

import ast
import io
import re
import tokenize

import pytest

from tests.benchmark_items.pairs import PAIRS, SIDES, cells, each_side, every_pair

GIVEAWAY = re.compile(
    r"\b(look ?ahead|leak|bias|surviv|snoop|overfit|hack|cheat|peek|hindsight|cherry|rigged|flaw"
    r"|clean|bug|wrong|mistake|(in)?correct|(im)?proper|(in)?valid\b|(un)?realistic|(un)?safe"
    r"|honest|naive\b(?! bayes)|oracle|future\b|full sample|overlap|fix(ed|me)?\b|todo|noqa|audit)"
)
SAFEGUARD = re.compile(
    r"\b(purge|embargo|slippage|commission|borrow|delist|walk forward|point in time|bonferroni)"
)


def words(text):
    """Lower-case words, with snake_case, camelCase and hyphens taken apart."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)).lower()


def commentary(pair, side):
    """Comments, docstrings and Markdown cells."""
    found = [text for path in pair.files(side) for text in cells(path, "markdown").values()]
    for code in pair.code(side).values():
        tokens = tokenize.generate_tokens(io.StringIO(code).readline)
        found += [token.string for token in tokens if token.type == tokenize.COMMENT]
        found += [
            ast.get_docstring(node) or ""
            for node in ast.walk(ast.parse(code))
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        ]
    return found


def code_surface(pair, side):
    names = [path.name for path in pair.files(side)]
    return "\n".join([*names, *pair.code(side).values(), *commentary(pair, side)])


def prose_surface(pair, side):
    return pair.prose(side)


each_surface = pytest.mark.parametrize("surface", [code_surface, prose_surface])


@pytest.mark.parametrize(
    "text", ["future_ret = 1", "class LeakyScaler:", "# Look-ahead!", "USE_SURVIVORS", "clean.py"]
)
def test_a_giveaway_is_noticed_however_it_is_spelled(text):
    assert GIVEAWAY.search(words(text))


@every_pair
@each_side
@each_surface
def test_nothing_names_a_flaw_or_passes_a_verdict(pair, side, surface):
    assert not GIVEAWAY.search(words(surface(pair, side)))


@every_pair
def test_twins_have_the_same_commentary(pair):
    assert commentary(pair, "flawed") == commentary(pair, "clean")


@every_pair
@each_surface
def test_twins_mention_the_same_safeguards(pair, surface):
    flawed, clean = (set(SAFEGUARD.findall(words(surface(pair, side)))) for side in SIDES)

    assert flawed == clean


@every_pair
def test_every_clean_control_has_costs_to_tempt_a_false_alarm(pair):
    code = words("\n".join(pair.code("clean").values()))

    assert re.search(r"\b(cost|fee|commission|slippage|round trip)", code)


@each_surface
def test_length_is_a_poor_guide_to_the_side(surface):
    longer = [len(surface(pair, "clean")) - len(surface(pair, "flawed")) for pair in PAIRS]

    assert sum(gap > 0 for gap in longer) <= len(PAIRS) * 2 / 3
    assert sum(gap < 0 for gap in longer) <= len(PAIRS) * 2 / 3
