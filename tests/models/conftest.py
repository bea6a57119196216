import os
from dataclasses import replace

import pytest

from pytest_backtest_audit.auditors.model import dispatch, remote
from tests.models.desk import KEY, Desk
from tests.models.server import serving


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture(autouse=True)
def official_server(monkeypatch):
    """Stands in for the providers' own endpoints, so that no test can reach a real one."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DESK_KEY", KEY)
    monkeypatch.setattr(dispatch, "FIRST_BACKOFF_SECONDS", 0.001)
    with serving() as server:
        for name, service in remote.SERVICES.items():
            monkeypatch.setitem(remote.SERVICES, name, replace(service, url=server.url))
        yield server


@pytest.fixture
def desk(tmp_path, server):
    return Desk(tmp_path, server, "openai")


@pytest.fixture
def gemini_desk(tmp_path, server):
    return Desk(tmp_path, server, "gemini")


@pytest.fixture(params=["openai", "gemini"])
def any_desk(request, tmp_path, server):
    return Desk(tmp_path, server, request.param)
