"""A backend for models behind an HTTP API. Its SDK is imported only when a request must go."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pytest_backtest_audit.auditors.model import services
from pytest_backtest_audit.auditors.model.auditor import ModelAuditor
from pytest_backtest_audit.auditors.model.backend import Answer, Request
from pytest_backtest_audit.auditors.model.endpoint import Endpoint
from pytest_backtest_audit.auditors.model.settings import ModelSettings
from pytest_backtest_audit.auditors.protocol import Context
from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.config import AuditorSettings
from pytest_backtest_audit.findings import AuditorUnavailableError

if TYPE_CHECKING:
    from pytest_backtest_audit.auditors.model.dispatch import Dispatcher


def create(entry: AuditorSettings, context: Context) -> ModelAuditor:
    table = entry.table()
    settings = ModelSettings.read(table)
    service = services.choose(entry.provider, table)
    endpoint = Endpoint.read(table, service)
    table.finish()
    if not context.dry_run:
        if not all(map(_installed, service.modules)):
            from fincad.installing import how_to_add

            raise AuditorUnavailableError(
                f"auditor `{entry.name}` lacks its SDK. {how_to_add(service.extra)}"
            )
        if endpoint.key_variables and not (endpoint.key or endpoint.signs_in):
            keyless = service.platform == "vertex" and not service.project
            raise AuditorUnavailableError(
                f"auditor `{entry.name}` has no key: "
                f"{' or '.join(endpoint.key_variables)} is not set, or is empty"
                + ("; to sign in to Vertex AI instead, set GOOGLE_CLOUD_PROJECT" if keyless else "")
            )
    return ModelAuditor(entry, settings, RemoteBackend(settings, endpoint), context)


def _installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent package is missing too
        return False


class RemoteBackend:
    charges = True

    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        self.destination = endpoint.url
        extras = endpoint.extra_body
        self.identity: Mapping[str, str | float | None] = (
            {"extra_body": cache_key(extras)[:16]} if extras else {}
        )
        self._settings = settings
        self._endpoint = endpoint

    def complete(self, requests: Iterable[Request]) -> Generator[Answer, None, None]:
        return self._dispatcher.complete(requests)

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        from pytest_backtest_audit.auditors.model.dispatch import Dispatcher

        adapter = import_module(f"{__package__}.{self._endpoint.service.provider}")
        return Dispatcher(adapter.Adapter(self._settings, self._endpoint), self._endpoint)
