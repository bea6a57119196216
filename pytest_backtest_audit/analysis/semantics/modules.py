"""What importing a module means for the audit of the one that imports it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_backtest_audit.analysis.engine import syntax
from pytest_backtest_audit.analysis.operations import paths
from pytest_backtest_audit.analysis.operations.inputs import new_input
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.semantics.top_level import TopLevel
from pytest_backtest_audit.analysis.values import External, Scope, Value, parts_of

# Notebooks and snippets often rely on imports that are made elsewhere.
_CUSTOMARY = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot", "yf": "yfinance"}


SHARED_STATE = "g"  # JoinQuant gives it to every strategy


def undefined(run: Run, scope: Scope, name: str, libraries: list[str]) -> Value:
    if name in _CUSTOMARY:
        return External(_CUSTOMARY[name])
    if libraries and name != SHARED_STATE:
        return External(f"{libraries[-1]}.{name}")
    scope.slots[name] = value = new_input(name)
    return value


def imports(run: Run, package: str) -> None:
    run.ledger.libraries.add(package)


def opens(run: Run, scope: Scope) -> None:
    parsed = scope.parsed
    scope.slots["__file__"] = paths.at(new_input(), run.settings.spelt(parsed.source.path))
    run.ledger.modules.append(parsed)
    run.changing_attributes |= syntax.reassigned_attributes(parsed.body)


@contextmanager
def importing(run: Run, scope: Scope) -> Iterator[None]:
    top_level, saved = TopLevel(run.ledger), (run.uncalled, run.touches)
    run.uncalled, run.touches = False, ()
    yield
    run.uncalled, run.touches = saved
    top_level.set_aside()
    run.set_aside[scope] = top_level
    if scope.parsed.source.path in run.ledger.conventions.excluded:
        top_level.restore()


def takes_from(run: Run, scope: Scope, value: Value) -> None:
    if scope in run.set_aside and any(facts.events for facts in parts_of(value)):
        run.set_aside[scope].restore()
