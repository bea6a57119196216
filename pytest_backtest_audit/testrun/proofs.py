"""Add a test for each script in the `prove` setting."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_backtest_audit.findings import ModuleResult
from pytest_backtest_audit.gate import runs
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.problems import PROBLEMS, describe
from pytest_backtest_audit.proof.request import Request
from pytest_backtest_audit.reports.escaping import printable
from pytest_backtest_audit.reports.files import destinations
from pytest_backtest_audit.sources.project import absolute
from pytest_backtest_audit.testrun.items import conclude_item
from pytest_backtest_audit.testrun.selection import Selection
from pytest_backtest_audit.testrun.summary import OUTCOME

ITEM_NAME = "prove"


class Proofs:
    def __init__(
        self, config: pytest.Config, selection: Selection, open_gate: Callable[[], Session]
    ) -> None:
        try:
            self._gate = gate = open_gate()
            destinations(gate.options.reports)
            _ = gate.ratchet
        except PROBLEMS as error:
            raise pytest.UsageError(describe(error)) from error
        if not gate.settings.prove:
            raise pytest.UsageError(
                '--audit-prove needs scripts to run: add prove = ["backtest.py"] to '
                "[tool.audit-backtests] in pyproject.toml"
            )
        self._requests: dict[Path, list[Request]] = defaultdict(list)
        for request in gate.settings.prove:
            self._requests[absolute(gate.settings.root / request.script)].append(request)
        cwd = config.invocation_params.dir
        self._typed = [absolute(cwd / path.partition("::")[0]) for path in selection.paths]

    def _file(self, path: Path, session: pytest.Session) -> ProofFile:
        return ProofFile.from_parent(
            session, path=path, gate=self._gate, requests=self._requests[path]
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        """Imported as a test module, a script would run with no guard."""
        found = yield
        if file_path not in self._requests:
            return found
        others = [each for each in found if not isinstance(each, pytest.Module)]
        own = [self._file(file_path, parent.session)] if file_path in self._typed else []
        return [*own, *others]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        for path in self._requests:
            is_below = not self._typed or any(typed in path.parents for typed in self._typed)
            if is_below and path not in self._typed:
                items.extend(self._file(path, session).collect())


class ProofFile(pytest.File):
    def __init__(self, *, gate: Session, requests: Sequence[Request], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._gate, self._requests = gate, requests

    def collect(self) -> Iterator[ProofItem]:
        for number, request in enumerate(self._requests, 1):
            name = f"{ITEM_NAME}[{number}]" if len(self._requests) > 1 else ITEM_NAME
            yield ProofItem.from_parent(self, name=name, gate=self._gate, request=request)


class ProofItem(pytest.Item):
    def __init__(self, *, gate: Session, request: Request, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._gate, self._proof = gate, request
        self.add_marker("backtest_proof")

    def runtest(self) -> None:
        gate = self._gate
        request = replace(self._proof, limits=replace(self._proof.limits, jobs=gate.options.jobs))
        try:
            result = runs.prove(gate, request, gate.settings.root)
        except PROBLEMS as error:
            result = ModuleResult(gate.project.name(self.path), errors=(describe(error),))
        self.stash[OUTCOME] = {"ran": [result.to_json()]}
        conclude_item(result, gate)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"proof of {printable(self._gate.project.name(self.path))}"
