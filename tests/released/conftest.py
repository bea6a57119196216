import shutil

import pytest

from tests.released.files import FOLDER


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Work in a copy of one of the released folders."""

    def copy(name):
        monkeypatch.chdir(shutil.copytree(FOLDER / name, tmp_path / name))
        return tmp_path / name

    return copy
