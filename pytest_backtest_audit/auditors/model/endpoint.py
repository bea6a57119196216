"""Where a remote auditor's requests go, and which key may go with them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from pytest_backtest_audit.auditors.model.services import Service
from pytest_backtest_audit.auditors.model.settings import bounded
from pytest_backtest_audit.tables import Table

_MOST_CONCURRENCY = 256


@dataclass(frozen=True)
class Endpoint:
    """With no `key_variables`, the server is taken to need no key."""

    service: Service
    url: str
    official: bool
    key_variables: tuple[str, ...]
    key: str = field(repr=False)
    concurrency: int
    timeout: float
    retries: int
    extra_body: Mapping[str, Any]

    @classmethod
    def read(cls, table: Table, service: Service) -> Endpoint:
        # Someone who points the SDK elsewhere does not expect their code to go to its maker.
        url = _url(table, os.environ.get(service.url_variable) or service.url)
        official = urlsplit(url)[:2] == urlsplit(service.url)[:2]
        variables = _key_variables(table, service.key_variables if official else ())
        key = next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")
        if not (key.isascii() and key.isprintable()):
            raise table.error(f"{' or '.join(variables)} holds characters that no key has")
        return cls(
            service=service,
            url=url,
            official=official,
            key_variables=variables,
            key=key,
            concurrency=int(bounded(table, "concurrency", 8, 1, _MOST_CONCURRENCY)),
            timeout=bounded(table, "timeout", 300.0, 0.1, 86_400),
            retries=int(bounded(table, "max-retries", 4, 0)),
            extra_body=json.loads(json.dumps(table.get("extra-body", dict, {}), default=str)),
        )

    @property
    def signs_in(self) -> bool:
        """A cloud's credentials, like a usual key, go only to that cloud's own host."""
        return self.official and self.service.signs_in and not self.key


def _url(table: Table, default: str) -> str:
    url = table.get("base-url", str, default).strip().rstrip("/")
    # The messages leave the value out, since it may hold a key.
    malformed = table.error("`base-url` must look like http://localhost:8000/v1")
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise malformed
    except ValueError:
        raise malformed from None
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise table.error("`base-url` takes no credentials or query; name a key in `api-key-env`")
    return url


def _key_variables(table: Table, usual: tuple[str, ...]) -> tuple[str, ...]:
    name = table.get("api-key-env", str)
    if name is None:
        return usual
    conventional = re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", name)
    if not conventional and name not in os.environ:
        raise table.error("`api-key-env` takes the name of an environment variable, not the key")
    return (name,)
