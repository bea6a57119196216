import pytest

from tests.calibration.team import Team
from tests.models.server import serving


@pytest.fixture
def team(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with serving() as server:
        yield Team(tmp_path, server, capsys)
