import os

import pytest

from tests.ci.repos import Repo
from tests.models.server import serving


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """The user's git settings must not show through."""
    for name in list(os.environ):
        if name.startswith("GIT_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


@pytest.fixture
def repo(tmp_path, plain_environment):
    return Repo.create(tmp_path / "repo")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("DESK_KEY", "test-key")
    with serving() as server:
        yield server
