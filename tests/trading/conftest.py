import pytest

from tests.trading import planted_trader


@pytest.fixture(autouse=True)
def _scratch_directory(tmp_path, monkeypatch):
    """The commands save their decisions in the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def planted_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted-trader")
    planted_trader.train(folder)
    return folder


@pytest.fixture(scope="session")
def planted(planted_folder):
    from fincad import FinCAD

    return FinCAD.from_pretrained(planted_folder)


@pytest.fixture
def price_file(tmp_path):
    path = tmp_path / "acme.csv"
    planted_trader.BARS.to_csv(path)
    return path
