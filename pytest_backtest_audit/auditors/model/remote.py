"""A backend for models behind an HTTP API. Its SDK is imported only when a request must go."""

from __future__ import annotations

import gc
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pytest_backtest_audit.auditors.model.auditor import ModelAuditor
from pytest_backtest_audit.auditors.model.backend import Answer, Request
from pytest_backtest_audit.auditors.model.endpoint import Endpoint, Service
from pytest_backtest_audit.auditors.model.settings import ModelSettings
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens
from pytest_backtest_audit.auditors.protocol import Context
from pytest_backtest_audit.cache import cache_key
from pytest_backtest_audit.config import AuditorSettings
from pytest_backtest_audit.findings import AuditorUnavailableError

if TYPE_CHECKING:
    from pytest_backtest_audit.auditors.model.dispatch import Dispatcher

# A service's adapter is the module of this package that bears its name.
SERVICES = {
    service.provider: service
    for service in (
        Service("openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", "openai"),
        Service(
            "gemini",
            "https://generativelanguage.googleapis.com",
            "GOOGLE_GEMINI_BASE_URL",
            "google.genai",
        ),
    )
}


def create(entry: AuditorSettings, context: Context) -> ModelAuditor:
    service, table = SERVICES[entry.provider], entry.table()
    settings = ModelSettings.read(table)
    endpoint = Endpoint.read(table, service)
    table.finish()
    if not context.dry_run:
        if not _installed(service.sdk):
            from fincad.installing import how_to_add

            raise AuditorUnavailableError(
                f"auditor `{entry.name}` lacks its SDK. {how_to_add(service.provider)}"
            )
        if endpoint.key_variables and not endpoint.key:
            raise AuditorUnavailableError(
                f"auditor `{entry.name}` has no key: "
                f"{' or '.join(endpoint.key_variables)} is not set, or is empty"
            )
    return ModelAuditor(entry, settings, RemoteBackend(service, settings, endpoint), context)


def _installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent package is missing too
        return False


class RemoteBackend:
    def __init__(self, service: Service, settings: ModelSettings, endpoint: Endpoint) -> None:
        self.destination = endpoint.url
        extras = endpoint.extra_body
        self.identity: Mapping[str, str | float | None] = (
            {"extra_body": cache_key(extras)[:16]} if extras else {}
        )
        self._service = service
        self._settings = settings
        self._endpoint = endpoint

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    def complete(self, requests: Iterable[Request]) -> Generator[Answer, None, None]:
        return self._dispatcher.complete(requests)

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        with _never_collected():
            from pytest_backtest_audit.auditors.model.dispatch import Dispatcher

            adapter = import_module(f"{__package__}.{self._service.provider}")
        return Dispatcher(adapter.Adapter(self._settings, self._endpoint), self._endpoint)


@contextmanager
def _never_collected() -> Iterator[None]:
    """An SDK defines thousands of classes, which every collection would walk, at exit too."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        if collecting:
            gc.enable()
