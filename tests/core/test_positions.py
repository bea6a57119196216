import inspect

import libcst as cst
import pytest
from libcst.metadata import MetadataWrapper, PositionProvider

from pytest_backtest_audit.sources import Project, positions, project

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


def test_a_node_from_another_file_cannot_be_located(tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    files = Project(tmp_path)
    with pytest.raises(LookupError, match=r"not part of a\.py"):
        files.parse(files.read("a.py")).locate(cst.Name("x"), "origin")
