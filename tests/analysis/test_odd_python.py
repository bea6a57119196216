"""Odd but legal Python never crashes the analyzer, nor hides a flaw that follows it."""

import builtins
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.analysis.support import audit, errors, with_imports

START = 'bars = pd.read_csv("prices.csv")\nx = bars["close"]\n'
FLAW = """
prices = pd.read_csv("other.csv")["close"]
pnl = (prices.shift(-1) > prices).shift(1) * prices.pct_change()
"""

# Separated by blank lines. Many would fail if they were run; all of them compile.
ODDITIES = r'''
first, *middle, (a, [b, *c]), last = x

() = []; [] = (); *everything, = 1,

a = b = bars["c"] = bars.d = x

a, b = 1, 2, 3
a, b, *c = [1]

a: int; bars.d: "T" = 1; bars["c"]: float = 2

x @= x; x //= 0; x **= -1; x <<= 1; x %= 0; unbound += 1

del x, (bars["a"], [bars.b]), bars[1:2], never_bound

print(1 / 0, 1 // 0, 1 % 0, 0 ** -1, (-8) ** 0.5, 1 << -1, 1e308 * 10, 2.0 ** 10_000, ~1.5)

print(0xFF, 0o7, 0b1, 1_0.0_1, 1e999, 2j, 00, 1., .5e-3, 0XaB, 1E3J)

x.shift(1e999), x.shift(float("nan")), x.shift(0.5), x.shift("1"), x.shift(2j), x.shift(True)

int(1e999), int("x"), float(""), round(float("nan")), range(0, 5, 0), range(1.5)

print(1 < "a", None > 2, [] + 1, -"a", "a" * 1.5, 1 in 2, 2j < 1, x < x <= 3 != x is not None)

[1][5], ()[0], {}["k"], "abc"[9], [1, 2][::0], [1]["a"], None[0], [1, 2][0.5:]

x[...], x[None], x[()], x[:, :, ...], x[::], x[*x], x.iloc[1:2, ::3, None], x.loc[()]

print(b"\xff" rb"\d", "\N{DEGREE SIGN}" '\ud800', u"a", """\
""", "a" f"{x}" "b")

f"{x!r:>{x}.{x}} {x=} {{}} {'a' if x else 'b'} {(lambda: 1)()} {x:%Y-%m} {(y := 2)} {*x,}"

"%d %s" % ("a",), "%(k)s" % {}, "{} {9} {k}".format(1), "{".format(), "%" % 1, f"{1:zz}"

bars.loc["2020-13-45":"0000-00-00"], bars["9999-99"], pd.Timestamp(2020, 13, 45), pd.Timedelta("")

import datetime as dt
dt.date(0, 0, 0), dt.date(9999, 12, 31) + dt.timedelta(days=10**9), dt.datetime.strptime("", "%")

bars.filter(regex="(["), bars.query("@ ` ("), bars.eval("= ="), x.resample(""), x.rolling(-1).sum()

{[]: 1, {}: 2, x: 3, None: 4, (1, [2]): 5, **x, **{}}, {*x, [], *()}

größe = 价格 = x; match = case = type = _ = größe

[(y := a) + b for a in x if a if y for b in a], {k: v for k, v in x}, (a for a in ())

[0 for bars.a in x], [0 for bars["a"] in x], [0 for () in x], [lambda: a for a in x]

for bars["a"], *bars.b in x: continue
else: pass

for a in 5: pass
for a, b in [1, (2,), "abc"]: pass
for a in (): pass

for a in (items := [1, 2]): items.append(a)
for a in (table := {1: 2}): table[a + 1] = table.pop(a)

while (a := x): break
else: a = 1

for a in x:
    try: continue
    except (A, B) as error: break
    except: raise
    else: pass
    finally: del a

try: import fast
except* ImportError as group: fast = None

with open(a) as (b, c), x as bars.d, x: pass
with (x as a, x as b,): pass

match x, 1:
    case [1 | 2 as a, *rest] if a: pass
    case {"k": -1 + 2j, pd.NA: None, **rest}: pass
    case pd.Series(b, name="a" "b") | (b, _): pass
    case _: pass

assert x, x; assert not x; ...; pass; "text"

if x: raise SystemExit from None

async def f(a, /, b=x, *c, d, e=1, **g):
    async with a as b:
        async for c in b: yield [await d async for d in c]
f(1, d=2)

def f():
    sent = yield
    return (yield from sent), (yield)
a, b = f(); next(f()); f().send(1)

def f(a, b): return a, *b
f(), f(1, 2, 3), f(1, a=1), f(z=1), f(*x, **bars), f(*5, **None), f(*[], *[1], **{1: 2})

def f():
    global x, made
    x = made = 1
    def g():
        nonlocal late
        del late
    g(); late = 1
f()

@x[0].y(1)
@(lambda f: None)
@staticmethod
def f(a=lambda b=[]: b, *args: *x) -> 1 / 0: ...
f()

class A(*x, metaclass=type, **bars): a = b = [c for c in x]
class B(5, None): pass
class A(A): pass
A().a, B(1), A.__mro__, type("C", (A,), {})()

class A:
    def m(): return super().m()
    def n(*args): return super(A, args).n
    @classmethod
    def c(): pass
    @property
    def p(): pass
    @p.setter
    def p(self): pass
    __init__ = __getitem__ = __iter__ = __enter__ = __len__ = 5
a = A(); a.m(), a.n(), A.n(), A.c(), a.p, a[0], list(a), len(a); a.p = 1

from dataclasses import dataclass, field
@dataclass
class A:
    a: int = field(default_factory=5)
    b: "A" = field()
A(1, 2, 3), A(c=1)

super(), super().a, None(), 5(), "a"(), x()(), (lambda: (yield))(), None.a.b

from . import a; from ... import b; from .missing import *; import backtest, os.path as p, a.b.c

exec("x = 1"); eval("("); globals()["x"] = locals(); __import__("os"); setattr(x, 1, 2)

len = list = print = range = None; len(x), range(3)

import backtrader as bt, backtesting, freqtrade.strategy as ft
class A(bt.Strategy): params = 5; next = None
class B(bt.Strategy):
    params = ((), ("a",), (1, 2, 3))
    def next(): pass
class C(backtesting.Strategy): init = next = x
class D(ft.IStrategy):
    def populate_indicators(self): pass
    def populate_entry_trend(self, *args): return 5
bt.Cerebro().addstrategy(); backtesting.Backtest().optimize()
'''

ARGUMENTS = "x bars 0 -3 0.5 None 'a' [] [x,x] (1,2) {} {'a':x} len *x **bars axis=x Thing Thing()"
RECEIVERS = {
    "": builtins,
    "np.": np,
    "pd.": pd,
    "pl.": pl,
    "x.": pd.Series,
    "bars.": pd.DataFrame,
    "bars.groupby('a').": pd.api.typing.DataFrameGroupBy,
    "x.rolling(5).": pd.api.typing.Rolling,
    "x.resample('W').": pd.api.typing.Resampler,
    "bars.index.": pd.DatetimeIndex,
    "pl.read_csv('a').": pl.DataFrame,
    "pl.col('a').": pl.Expr,
    "[x, 1].": list,
    "[].": list,
    "{'a': x}.": dict,
    "{1}.": set,
    "'a,b'.": str,
}


def assert_survives(code):
    compile(with_imports(START + code), "backtest.py", "exec")
    assert "future-shift" in errors(START + code + FLAW)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("code", ODDITIES.strip().split("\n\n"), ids=lambda code: code[:40])
def test_odd_syntax(code):
    assert_survives(code)


@pytest.mark.parametrize("receiver", RECEIVERS)
def test_every_public_call_with_arguments_that_make_no_sense(receiver):
    draw = random.Random(0)

    def arguments(count):
        drawn = draw.sample(ARGUMENTS.split(), count)
        return ", ".join(sorted(drawn, key=lambda text: (text == "**bars", "=" in text)))

    owner = RECEIVERS[receiver]
    names = [n for n in dir(owner) if n[0].islower() and n not in ("exit", "quit")]
    calls = [f"{receiver}{name}({arguments(count)})" for name in names for count in (0, 2)]
    assert_survives("class Thing: pass\n" + "\n".join(calls))


@pytest.mark.parametrize("text", ["", "\n\n", "# a comment", '"""A docstring."""', "\f\n", "pass;"])
def test_a_module_with_nothing_in_it(text):
    assert audit({"backtest.py": text}) == []
