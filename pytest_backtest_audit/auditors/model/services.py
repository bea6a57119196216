"""The hosted services: the address of each, its usual key, and the SDK that speaks to it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace

from pytest_backtest_audit.findings import AuditorUnavailableError
from pytest_backtest_audit.tables import Table


@dataclass(frozen=True)
class Service:
    """Its adapter is the module of this package that bears the provider's name.

    A service that `signs_in` takes the cloud's own credentials when there is no key.
    """

    provider: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    modules: tuple[str, ...]
    platform: str = "api"
    signs_in: bool = False
    region: str = ""
    project: str = ""

    @property
    def extra(self) -> str:
        return "bedrock" if self.platform == "bedrock" else self.provider


SERVICES = {
    (service.provider, service.platform): service
    for service in (
        Service(
            "openai",
            "https://api.openai.com/v1",
            "OPENAI_BASE_URL",
            ("OPENAI_API_KEY",),
            ("openai",),
        ),
        Service(
            "gemini",
            "https://generativelanguage.googleapis.com",
            "GOOGLE_GEMINI_BASE_URL",
            ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
            ("google.genai",),
        ),
        Service(
            "gemini",
            "https://{vertex_host}",
            "GOOGLE_VERTEX_BASE_URL",
            ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
            ("google.genai",),
            "vertex",
        ),
        Service(
            "anthropic",
            "https://api.anthropic.com",
            "ANTHROPIC_BASE_URL",
            ("ANTHROPIC_API_KEY",),
            ("anthropic",),
        ),
        Service(
            "anthropic",
            "https://bedrock-runtime.{region}.amazonaws.com",
            "ANTHROPIC_BEDROCK_BASE_URL",
            ("AWS_BEARER_TOKEN_BEDROCK",),
            ("anthropic", "boto3"),
            "bedrock",
            signs_in=True,
        ),
        Service(
            "anthropic",
            "https://{vertex_host}/v1",
            "ANTHROPIC_VERTEX_BASE_URL",
            (),
            ("anthropic", "google.auth"),
            "vertex",
            signs_in=True,
        ),
    )
}


def choose(provider: str, table: Table) -> Service:
    """The service that the settings and the user's environment name."""
    platforms = [platform for name, platform in SERVICES if name == provider]
    usual = "vertex" if provider == "gemini" and _google_wants_vertex() else "api"
    platform = table.choice("platform", platforms, usual) if len(platforms) > 1 else usual
    service = SERVICES[provider, platform]
    if platform == "api":
        return service
    if platform == "bedrock":
        region = _required(table, "region", "AWS_REGION", "AWS_DEFAULT_REGION")
        service = replace(service, region=region)
    elif provider == "anthropic":
        region = _required(table, "region", "CLOUD_ML_REGION")
        project = _required(table, "project", "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
        service = replace(service, region=region, project=project)
    else:
        region = _given(table, "region", "GOOGLE_CLOUD_LOCATION") or "global"
        service = replace(service, region=region)
        # Without a project, Vertex takes a key. With one, Google's SDK sets the key aside.
        if project := _given(table, "project", "GOOGLE_CLOUD_PROJECT"):
            service = replace(service, project=project, signs_in=True, key_variables=())
    if not re.fullmatch(r"[a-z0-9-]+", region):  # it becomes part of a host's name
        raise table.error(f"`region` must look like us-east5 or eu-west-1, not {region!r}")
    return replace(service, url=service.url.format(region=region, vertex_host=_vertex_host(region)))


def _google_wants_vertex() -> bool:
    older = os.environ.get("GOOGLE_GENAI_USE_VERTEXAI", "")
    said = os.environ.get("GOOGLE_GENAI_USE_ENTERPRISE") or older
    return said.strip().lower() in ("true", "1")


def _vertex_host(region: str) -> str:
    if region in ("us", "eu"):
        return f"aiplatform.{region}.rep.googleapis.com"
    return f"{region}-aiplatform.googleapis.com".removeprefix("global-")


def _given(table: Table, setting: str, *variables: str) -> str:
    values = (table.get(setting, str, ""), *(os.environ.get(name, "") for name in variables))
    return next(filter(None, map(str.strip, values)), "")


def _required(table: Table, setting: str, *variables: str) -> str:
    if value := _given(table, setting, *variables):
        return value
    raise AuditorUnavailableError(f"[{table.where}]: set `{setting}`, or {variables[0]}")
