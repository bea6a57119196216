"""Every origin ends as traded, cured, harmless or lost, and a lost one is a lead."""

import ast
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_backtest_audit.analysis.origins import Fate
from tests.analysis.carriers import CARRIERS, OPAQUE, carried
from tests.analysis.support import CLOSE, TRADE, analysed, errors, fates, findings, with_imports

SUITE = sorted((Path(__file__).parents[2] / "benchmark_items").glob("*/*/backtest.py"))
VENDOR = "import vendor\n"
ORIGINS = {
    "a centred window": "close.rolling(9, center=True).mean()",
    "a negative shift": "close.diff().abs().shift(-3)",
    "a backward fill": "close.where(ret > 0).bfill()",
    "a whole-sample statistic": "close - close.mean()",
    "a whole-sample rank": "close.rank()",
}
ENDINGS = {
    "signal = value > 1" + TRADE: Fate.TRADED,
    "value.plot()": Fate.HARMLESS,
    "print(value)": Fate.HARMLESS,
    "vendor.simulate(bars, value)": Fate.LOST,
    "(value > 1).astype(int).to_csv('feature.csv')": Fate.LOST,
}


def fate_of(code):
    """Of the first origin. The trade's own result is a statistic too."""
    ended = fates(with_imports(VENDOR + CLOSE + code))
    return ended[min(ended)]


def leads(code):
    return [finding for finding in findings(VENDOR + CLOSE + code) if finding.lead]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("origin", ORIGINS.values(), ids=list(ORIGINS))
def test_an_origins_fate_is_what_the_program_does_with_it(origin, ending):
    code = f"value = {origin}\n{ending}"
    assert fate_of(code) is ENDINGS[ending]
    assert len(leads(code)) == (ENDINGS[ending] is Fate.LOST)


@settings(max_examples=150)
@given(
    origin=st.sampled_from(list(ORIGINS.values())),
    chain=st.lists(st.sampled_from([*CARRIERS.values(), *OPAQUE.values()]), max_size=4),
)
def test_a_traded_origin_is_never_called_cured_or_harmless(origin, chain):
    code = f"{carried(origin, chain)}signal = value > 1{TRADE}"
    assert fate_of(code) in (Fate.TRADED, Fate.LOST), code
    assert any(f.lead or f.severity == "error" for f in findings(VENDOR + CLOSE + code)), code


def lines_that_plainly_look_ahead(code):
    for call in ast.walk(ast.parse(code)):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            arguments = ", ".join(map(ast.unparse, [*call.args, *call.keywords]))
            if (
                call.func.attr == "bfill"
                or (call.func.attr == "shift" and arguments.startswith("-"))
                or (call.func.attr == "rolling" and "center=True" in arguments)
            ):
                yield range(call.lineno, call.end_lineno + 1)


def test_no_origin_of_the_bundled_suite_vanishes():
    expected = 0
    for path in SUITE:
        files = {f.name: f.read_text("utf-8") for f in (path, *path.parent.glob("*.py"))}
        spans = list(lines_that_plainly_look_ahead(files[path.name]))
        if spans:
            found, coverage = analysed(files)
            cited = {span.line for finding in found for span in finding.evidence}
            ended = fates(files[path.name], files)
            assert all(any(line in ended for line in span) for span in spans), path
            for line, fate in ended.items():
                assert line in cited or fate in (Fate.CURED, Fate.HARMLESS), path
            assert Fate.LOST not in ended.values() or coverage.lost, path
            expected += len(spans)
    assert expected > 10


@pytest.mark.parametrize(
    ("code", "fate"),
    [
        ("signal = close.rolling(5, center=True).mean().shift(2) > close" + TRADE, Fate.CURED),
        ("vendor.run(close.rolling(5, center=True).mean().shift(2))", Fate.CURED),
        ("y = close.shift(-5) > close\nvendor.train(ret, y)", Fate.HARMLESS),
        ("up = close.shift(-5) > close\nRidge().fit(ret, up)\nvendor.log(up)", Fate.HARMLESS),
        ("vendor.tearsheet(close.shift(-5) / close - 1)", Fate.HARMLESS),
        ("vendor.run(ret > 0, fills=bars['open'].shift(-1))", Fate.HARMLESS),
        ("vendor.report({'sharpe': ret.mean() / ret.std()}, ret)", Fate.HARMLESS),
        ("unused = close.rolling(5, center=True).mean()", Fate.HARMLESS),
        ("future = close.shift(-1)\nsignal = future > close\nvendor.run(signal)", Fate.LOST),
    ],
)
def test_what_is_lagged_or_meant_to_look_ahead_is_no_lead(code, fate):
    assert fate_of(code) is fate
    assert bool(leads(code)) is (fate is Fate.LOST)


SMOOTH = "trend = close.rolling(9, center=True).mean()\n"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("vendor.Engine().add(close > trend)", "handed to `add`"),
        ("bars['trend'] = trend\nbars.to_parquet('features.parquet')", "saved to a file"),
        ("def gap():\n    return trend / close", "returned by `gap`"),
        (
            "for i in range(len(bars)):\n    if trend.iloc[i] > close.iloc[i]: vendor.go()",
            "no trade was found there",
        ),
    ],
)
def test_a_lead_stands_at_the_origin_and_says_where_it_was_lost(code, reason):
    text = with_imports(VENDOR + CLOSE + SMOOTH + code)
    (lead,), coverage = analysed({"backtest.py": text})
    (loss,) = coverage.lost
    assert (lead.severity, lead.lead, lead.rule) == ("warning", True, "lost-look-ahead")
    assert text.splitlines()[lead.evidence[0].line - 1] == SMOOTH.strip()
    assert reason in loss.reason and reason in lead.message
    assert loss.line == lead.evidence[-1].line > lead.evidence[0].line


def test_a_call_past_the_depth_limit_is_lost():
    chain = "".join(f"def f{n}(s): return f{n + 1}(s)\n" for n in range(120))
    code = f"{chain}def f120(s): return s.diff()\nsignal = f0(close) > 0{TRADE}"
    (lead,) = leads(code)
    assert "nested too deeply" in lead.message
    assert not leads(code.replace("f0(close)", "f30(close)"))


def test_a_call_past_the_repeat_limit_is_lost():
    body = "".join(f"    s = s + s.shift({n}).rolling(5).mean()\n" for n in range(1, 40))
    calls = " + ".join(["heavy(close)"] * 60)
    code = f"def heavy(s):\n{body}    return s\ndef total(): return {calls}\nsignal = total() > 0"
    (lead,) = leads(code + TRADE)
    assert "called too often" in lead.message


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("simulate", "vendor.simulate(bars, close > trend)"),
        ("vendor.desk.send", "from vendor.desk import send as go\ngo(close > trend)"),
        (
            "Book.route",
            "class Book:\n    def route(self, side): vendor.log()\nbook = Book()\n"
            "for i in range(len(bars)):\n    if trend.iloc[i] > close.iloc[i]: book.route('buy')",
        ),
    ],
)
def test_the_arguments_and_conditions_of_a_named_order_function_are_trades(name, call):
    def verdict(smooth, *names):
        text = with_imports(VENDOR + CLOSE + smooth + call)
        found, coverage = analysed({"backtest.py": text}, order_functions=names)
        return [(f.rule, f.severity) for f in found], len(coverage.trades)

    assert verdict(SMOOTH) == ([("lost-look-ahead", "warning")], 0)
    assert verdict(SMOOTH, name) == ([("centred-window", "error")], 1)
    assert verdict(SMOOTH.replace(", center=True", ""), name) == ([], 1)
    assert verdict(SMOOTH, name[1:])[1] == 0


def test_an_imported_backtest_is_judged_with_the_module_that_takes_its_result():
    study = CLOSE + SMOOTH + "pnl = (close > trend).shift(1) * ret\ndef lag(s): return s.shift(1)"
    assert errors("from study import pnl\nprint(pnl.sum())", study=study) == {"centred-window"}
    assert not errors(f"from study import lag\n{CLOSE}signal = lag(ret) > 0{TRADE}", study=study)


def test_each_call_of_a_shared_trading_function_is_a_path_of_its_own():
    run = "def run(signal): return (signal.shift(1) * ret).sum()\n"
    code = f"{CLOSE}{SMOOTH}{run}print(run(close > trend))\nprint(run(close < trend))"
    (finding,) = [f for f in findings(code) if f.severity == "error"]
    first, second = (path[-2].line for path in (finding.evidence, *finding.other_paths))
    assert second == first + 1
