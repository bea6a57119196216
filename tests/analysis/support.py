"""Source text in, findings out. The analyzer reads the code and never runs it."""

import re
import textwrap
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest_backtest_audit.analysis.analyzer import analyse, interpret
from pytest_backtest_audit.analysis.conventions import Conventions
from pytest_backtest_audit.analysis.origins import Fate
from pytest_backtest_audit.analysis.verdicts import verdicts_on
from pytest_backtest_audit.findings import Severity
from pytest_backtest_audit.sources import Project

# The usual start and end of a small backtest.
BARS = 'bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)\n'
CLOSE = BARS + 'close = bars["close"]\nret = close.pct_change()\n'
OUTSIDE = 'pd.read_csv("spy.csv", index_col="date", parse_dates=True)["close"]'
TRADE = "\nprint((1 + signal.shift(1) * ret).prod())\n"

_WHOLE_MODULES = {
    "np": "numpy",
    "pd": "pandas",
    "pl": "polars",
    "sm": "statsmodels.api",
    "vbt": "vectorbt",
    "yf": "yfinance",
}
_NAMES = {
    "openai": "OpenAI",
    "scipy.signal": "butter filtfilt lfilter",
    "scipy.stats": "false_discovery_control ttest_1samp",
    "sklearn.linear_model": "LinearRegression LogisticRegression Ridge",
    "sklearn.model_selection": "KFold TimeSeriesSplit cross_val_score train_test_split",
    "sklearn.neural_network": "MLPRegressor",
    "sklearn.preprocessing": "StandardScaler",
}
_IMPORTS = {alias: f"import {module} as {alias}" for alias, module in _WHOLE_MODULES.items()} | {
    name: f"from {module} import {name}"
    for module, names in _NAMES.items()
    for name in names.split()
}


# In a case, <<flawed|repaired>> marks where the twins differ.
_CHOICE = re.compile(r"<<(.*?)\|(.*?)>>")


def flawed(twins):
    return _CHOICE.sub(r"\1", twins)


def repaired(twins):
    return _CHOICE.sub(r"\2", twins)


def with_imports(code):
    """The dedented code from line 2 on, below one line with the customary imports that it uses."""
    code = textwrap.dedent(code).lstrip("\n")
    used = set(re.findall(r"\w+", code))
    return "; ".join(line for name, line in _IMPORTS.items() if name in used) + "\n" + code


@contextmanager
def _project(files):
    with TemporaryDirectory() as folder:
        for name, text in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        project = Project(Path(folder))
        yield project.read(next(iter(files))), project


def analysed(files, **conventions):
    """The findings and coverage of the first of a project's files, which are given by name."""
    with _project(files) as (source, project):
        return analyse(source, project, Conventions(**conventions))


def audit(files):
    return analysed(files)[0]


def fates(code, other_files=()):
    """The fate of the origins on each line of a backtest."""
    with _project({"backtest.py": code, **dict(other_files)}) as (source, project):
        ledger = interpret(source, project, Conventions())
        verdicts_on(ledger)
        steps = [
            (o.step, o.fate) for o in ledger.origins.values() if o.step.parsed.source is source
        ]
        gravest_last = sorted(steps, key=lambda each: each[1] in (Fate.TRADED, Fate.LOST))
        return {step.parsed.locate(step.node, "").line: fate for step, fate in gravest_last}


def findings(code, **other_modules):
    """The findings on `backtest.py`, which may import the other modules by their names."""
    modules = {"backtest": code, **other_modules}
    return audit({f"{name}.py": with_imports(text) for name, text in modules.items()})


def error_rules(found):
    return {finding.rule for finding in found if finding.severity is Severity.ERROR}


def errors(code, **other_modules):
    """The ids of the rules that would fail the gate."""
    return error_rules(findings(code, **other_modules))


def accusations(code):
    """The errors, and a fill at the signal's close, which is a warning unless it is forbidden."""
    found = findings(code)
    return error_rules(found) | {f.rule for f in found if f.rule == "same-close-fill"}


def assert_told_apart(rule, twins):
    """`lead: RULE` expects a lead, where no trade is in sight."""
    if rule.startswith("lead: "):
        assert {f"lead: {f.rule}" for f in findings(flawed(twins)) if f.lead} == {rule}
        assert not any(finding.lead for finding in findings(repaired(twins)))
    else:
        assert rule in accusations(flawed(twins))
    assert accusations(repaired(twins)) == set()
