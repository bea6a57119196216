"""No shape of code blows the analysis up. Work is counted in steps, which no clock disturbs."""

import cProfile
import textwrap
import tracemalloc
from pathlib import Path

import pytest

from pytest_backtest_audit import analysis
from tests.analysis.support import errors

pytestmark = pytest.mark.slow

START = 'bars = pd.read_csv("prices.csv")\nclose = x = bars["close"]\n'
FLAW = "\nsignal = close.shift(-1) > close\npnl = signal.shift(1) * close.pct_change()\n"


def steps(code):
    """The calls made within the analyzer, which must still find a flaw that follows the code."""
    with cProfile.Profile() as profile:
        found = errors(START + code + FLAW)
    assert "future-shift" in found
    package = str(Path(analysis.__file__).parent)
    return sum(
        entry.callcount
        for entry in profile.getstats()
        if getattr(entry.code, "co_filename", "").startswith(package)
    )


def repeated(template, before="", after=""):
    """`#` stands for the copy's number, and `@` for the next one's."""

    def program(size):
        copies = (template.replace("#", str(n)).replace("@", str(n + 1)) for n in range(size))
        return "\n".join([before, *copies, after.replace("#", str(size))])

    return program


def nested(template):
    """Each copy goes in the place of the `...` of the one before."""

    def program(depth):
        code = "x = x + close.shift(1)"
        for level in range(depth):
            code = template.replace("#", str(level)).replace("...", textwrap.indent(code, "    "))
        return code

    return program


LONG = {
    "one chain of assignments": repeated("x = x.rolling(@).mean() + close.shift(@)"),
    "distinct variables": repeated("v# = close.shift(@)"),
    "columns of one table": repeated('bars["c#"] = bars["close"].rolling(@).mean()'),
    "branches in a row": repeated("if mode == #:\n    x = x.shift(1)\nelse:\n    v# = x.diff()"),
    # Arms that each bind a new name cost the square of their number, which the parser limits.
    "elif arms": repeated("elif mode == #:\n    x = close.shift(@)", "if mode:\n    pass"),
    "loops in a row": repeated("for i in range(len(bars)):\n    v# = close.iloc[i] - x.iloc[i]"),
    "appends": repeated("kept.append(close.shift(@))", "kept = []", "x = sum(kept)"),
    "dictionary entries": repeated('kept["k#"] = close.shift(@)', "kept = {}"),
    "uncalled functions": repeated("def f#(prices):\n    return prices.rolling(@).mean()"),
    "calls of one function": repeated("x = lag(x, @)", "def lag(s, n):\n    return s.shift(n)"),
    "backtests": repeated("print(((close > close.shift(@)).shift(1) * close.pct_change()).sum())"),
    "early returns": repeated(
        "    if mode == #:\n        return s.shift(@)\n    v# = s.diff()", "def f(s):", "x = f(x)"
    ),
    "methods": repeated(
        "    def m#(self):\n        self.a# = self.prices.shift(@)",
        "class Desk:\n    def __init__(self, prices):\n        self.prices = prices",
    ),
    "a chain of calls": repeated(
        "def f#(s):\n    return f@(s).shift(1)", after="def f#(s):\n    return s\nx = f0(x)"
    ),
}

DEEP = {
    "a call graph that forks": repeated(
        "def f#(s):\n    return f@(s) + f@(s.shift(1)) + f@(s.diff())",
        after="def f#(s):\n    return s\nx = f0(x)",
    ),
    "recursion around a ring": repeated(
        "def f#(s):\n    return f@(s.diff()) + f0(s) if mode else s",
        after="def f#(s):\n    return f0(s)\nx = f0(x)",
    ),
    "calls in loops": repeated(
        "def f#(s):\n    for k in (1, 2, 3):\n        s = f@(s.shift(k))\n    return s",
        after="def f#(s):\n    return s\nx = f0(x)",
    ),
    "diamonds of inheritance": repeated(
        "class L#(C#): pass\nclass R#(C#): pass\nclass C@(L#, R#): pass",
        "class C0: pass",
        "C#().missing()",
    ),
    "containers that double": repeated("v = [v, {'k': v}]", "v = close", "print(v)"),
    "text that doubles": repeated("v = v + v", "v = 'close'", "print(v)"),
    "lags that multiply": repeated("n = n * (size(#) + 1)", "n = size(0)", "x = x.shift(n)"),
    "polars expressions that double": repeated(
        "e = e + e.shift(1)", "e = pl.col('close')", "pl.read_csv('p.csv').with_columns(f=e)"
    ),
    "if": nested("if mode > #:\n...\nelse:\n    x = x.diff()"),
    "for over constants": nested("for k# in (1, 2, 3):\n..."),
    "for over rows": nested("for k# in range(len(bars)):\n..."),
    "while": nested("while mode > #:\n...\n    if done:\n        break"),
    "try": nested("try:\n...\nexcept ValueError:\n    x = close\nfinally:\n    mode = #"),
    "try, within finally": nested("try:\n    x = x.diff()\nfinally:\n..."),
    "closures": nested("def f#(x):\n...\n    return x\nx = f#(x) + f#(close)"),
    "comprehensions": lambda depth: f"v = {'[' * depth}x.diff(){' for k in (1, 2, 3)]' * depth}",
}


@pytest.mark.parametrize("program", LONG.values(), ids=list(LONG))
def test_ten_times_the_length_costs_at_most_twelve_times_the_steps(program):
    # The first twenty copies are left out, since they may be met before any limit is.
    base, short, long = (steps(program(size)) for size in (20, 40, 220))
    assert long - base <= 12 * (short - base)


@pytest.mark.parametrize("program", DEEP.values(), ids=list(DEEP))
def test_twice_the_depth_costs_at_most_five_times_the_steps(program):
    assert steps(program(24)) <= 5 * steps(program(12))


@pytest.mark.parametrize(
    "code",
    [
        "def f(s):\n    return f(s.shift(1)) + f(s)\nx = f(x)",
        "def f(s, n):\n    return s if n == 0 else f(s.diff(), n - 1)\nx = f(x, 10**6)",
        "f = lambda g: g(g)\nf(f)",
        "class A:\n    def __init__(self):\n        self.next = A()\nA()",
        "class A:\n    def __getattr__(self, name):\n        return self.other\nA().size",
        "class A:\n    @property\n    def p(self):\n        return self.p\nA().p",
        "class A:\n    def __call__(self):\n        return self()\nA()()",
        "def g():\n    yield from g()\nv = list(g())",
        "v = []\nv.append(v)\nprint(v, sum(v), v == v)",
        "v = {}\nv['v'] = v\nprint(pd.DataFrame(v), {**v})",
        "for k in range(10**12):\n    x = x.diff()",
        "v = [0] * 10**12, 'a' * 10**12, list(range(10**12))",
        "v = 9**9**9**9, 1 << 10**12, round(5, -10**9)",
        "v = f'{1:999999999999}', '%999999999999d' % 1, 'a'.zfill(10**12)",
    ],
)
def test_code_that_never_ends_is_read_in_few_steps(code):
    assert steps(code) < 200_000


def test_a_number_that_is_squared_again_and_again_is_not_worked_out():
    # One step can be any amount of work here, so its memory stands for it.
    code = "v = 7\n" + "v = v * v\n" * 20
    assert not errors("v = 7")  # fills the caches that a first run fills
    tracemalloc.start()
    try:
        assert not errors(code)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1_000_000


def test_modules_that_import_each_other():
    ring = {f"m{n}": f"from m{(n + 1) % 30} import *\nimport m0, backtest" for n in range(30)}
    assert errors("from m0 import *\n" + START + FLAW, **ring) == {"future-shift"}
