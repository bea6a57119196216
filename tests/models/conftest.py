import os
from dataclasses import replace

import pytest

from pytest_backtest_audit.auditors.model import dispatch, services
from tests.models.desk import KEY, Desk
from tests.models.firm import Firm
from tests.models.server import serving


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture(autouse=True)
def official_server(monkeypatch, tmp_path):
    """Stands in for the providers' own endpoints, so that no test can reach a real one."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "GOOGLE_", "GEMINI_", "ANTHROPIC_", "AWS_", "CLOUD_ML_")):
            monkeypatch.delenv(name)
    # With these, no cloud's library seeks real credentials.
    absent = str(tmp_path / "absent")
    for name in (
        "GOOGLE_APPLICATION_CREDENTIALS",
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
    ):
        monkeypatch.setenv(name, absent)
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("DESK_KEY", KEY)
    monkeypatch.setattr(dispatch, "HEAD_START_SECONDS", 0)
    monkeypatch.setattr(dispatch, "FIRST_BACKOFF_SECONDS", 0.001)
    with serving() as server:
        for name, service in services.SERVICES.items():
            monkeypatch.setitem(services.SERVICES, name, replace(service, url=server.url))
        yield server


@pytest.fixture
def desk(tmp_path, server):
    return Desk(tmp_path, server, "openai")


@pytest.fixture
def gemini_desk(tmp_path, server):
    return Desk(tmp_path, server, "gemini")


@pytest.fixture
def claude_desk(tmp_path, server):
    return Desk(tmp_path, server, "anthropic")


@pytest.fixture(params=["openai", "gemini", "anthropic"])
def any_desk(request, tmp_path, server):
    return Desk(tmp_path, server, request.param)


@pytest.fixture
def firm(tmp_path, server, capsys, monkeypatch):
    root = tmp_path / "firm"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("AUDIT_BACKTESTS_AGENT_DIR", str(tmp_path / "mail"))
    return Firm(root, server, capsys)
