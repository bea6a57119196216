"""The pluggy hook through which every auditor is registered, the built-in ones too."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib import import_module

import pluggy

from pytest_backtest_audit.auditors.protocol import Auditor, Context, Provider
from pytest_backtest_audit.config import AuditorSettings
from pytest_backtest_audit.tables import unknown

ENTRY_POINT_GROUP = "audit_backtests"
hookspec = pluggy.HookspecMarker(ENTRY_POINT_GROUP)
hookimpl = pluggy.HookimplMarker(ENTRY_POINT_GROUP)

# Each is imported on first use, from under `pytest_backtest_audit`.
_BUILT_IN = {
    "static": "auditors.static:StaticAuditor",
    "openai": "auditors.model.remote:create",
    "gemini": "auditors.model.remote:create",
    "anthropic": "auditors.model.remote:create",
    "agent": "auditors.model.agent:create",
    "local": "auditors.local.backend:create",
}


class Hooks:
    @hookspec
    def audit_backtests_providers(self) -> Mapping[str, Provider]:
        """Map each name that `provider = "..."` may take to a function that builds its auditor."""
        raise NotImplementedError


class _BuiltIn:
    @hookimpl
    def audit_backtests_providers(self) -> Mapping[str, Provider]:
        return {name: _on_first_use(target) for name, target in _BUILT_IN.items()}


def _on_first_use(target: str) -> Provider:
    def provider(settings: AuditorSettings, context: Context) -> Auditor:
        module, attribute = target.split(":")
        build: Provider = getattr(import_module(f"pytest_backtest_audit.{module}"), attribute)
        return build(settings, context)

    return provider


@cache
def plugin_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager(ENTRY_POINT_GROUP)
    manager.add_hookspecs(Hooks)
    manager.register(_BuiltIn(), "built-in")
    return manager


def providers(*, installed: bool = True) -> dict[str, Provider]:
    if installed:
        plugin_manager().load_setuptools_entrypoints(ENTRY_POINT_GROUP)
    # The latest plugin answers first, so the built-in names win.
    answers = plugin_manager().hook.audit_backtests_providers()
    return {name: provider for answer in answers for name, provider in answer.items()}


def create_auditor(settings: AuditorSettings, context: Context) -> Auditor:
    # Scanning installed packages is slow, and most runs need none of them.
    known = providers(installed=settings.provider not in _BUILT_IN)
    if settings.provider not in known:
        raise settings.table().error(unknown("provider", settings.provider, known))
    return known[settings.provider](settings, context)
