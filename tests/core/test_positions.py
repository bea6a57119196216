import inspect

import libcst as cst
import pytest
from libcst.metadata import MetadataWrapper, PositionProvider

from pytest_backtest_audit.sources import Project, positions, project
from pytest_backtest_audit.sources.lexical import logical_lines
from pytest_backtest_audit.sources.line_finder import LineFinder, opening_text

VARIED = '''\
# a comment first

@decorated(1)
async def run(close, *, window: int = (5), **rest) -> "Séries":
\t"""Two
\tlines."""
\ttrend = (close
\t\t.rolling(window,   center=True)  # why
\t\t.mean()); other = [x for x in trend if not x]
\ttry:
\t\tyield f"{trend!r:>{window}} é" "more"
\texcept (KeyError, ValueError) as error:
\t\tpass
\tif a < b <= c: return \\
\t\tlambda x: x[1:, ::2]
\telif a: del a
\telse:
\t\tmatch a:
\t\t\tcase {"k": [1, *_]} | None: pass

class Last(Base, metaclass=Meta): x: int = 1'''


@pytest.mark.parametrize("code", [VARIED, inspect.getsource(project)], ids=["varied", "ours"])
def test_positions_agree_with_libcsts_provider_on_every_node(code):
    module = cst.parse_module(code)
    expected = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    ours = positions.Positions(module)
    nodes = [n for n in expected if isinstance(n, cst.BaseExpression | cst.BaseStatement | cst.Arg)]
    assert len(nodes) > 50
    for node in nodes:
        start, end = expected[node].start, expected[node].end
        assert ours.of(node) == (start.line, start.column, end.line, end.column), node


@pytest.mark.parametrize("code", [VARIED, inspect.getsource(project)], ids=["varied", "ours"])
def test_finding_by_line_agrees_with_libcsts_provider(code):
    module = cst.parse_module(code)
    expected = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    finder = LineFinder(module, code, logical_lines(code))
    nodes = [node for node in reversed(list(expected)) if opening_text(node)]
    assert len(nodes) > 50
    for node in nodes:
        start, end = expected[node].start, expected[node].end
        found = finder.find(node, opening_text(node))
        assert found == (start.line, start.column, end.line, end.column), node


@pytest.mark.parametrize(
    "above",
    ["\f\n", "x = f\"{d['(']}\"\n", "x = ((((((1,\n2))))))\n", "# far(1)\n", "far(1)\n" * 3],
    ids=["form feed", "bracket in a string", "deep brackets", "comment", "same text"],
)
def test_a_node_is_located_whatever_stands_above_it(tmp_path, above):
    (tmp_path / "a.py").write_text(f"{above}y = far(1)\n")
    files = Project(tmp_path)
    parsed = files.parse(files.read("a.py"))
    span = parsed.locate(parsed.body[-1].body[0].value, "")
    assert (span.line, span.column, span.end_column) == (above.count("\n") + 1, 4, 10)


def test_a_node_from_another_file_cannot_be_located(tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    files = Project(tmp_path)
    with pytest.raises(LookupError, match=r"not part of a\.py"):
        files.parse(files.read("a.py")).locate(cst.Name("x"), "origin")
