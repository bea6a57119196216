import warnings

import pandas as pd
import pytest

from fincad import FinCAD, FinCADWarning
from fincad.errors import FallbackWarning
from tests.fincad import planted
from tests.fincad.tiny import save_tiny


@pytest.fixture(autouse=True)
def _no_notices():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FinCADWarning)
        warnings.simplefilter("error", FallbackWarning)
        yield


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def tiny(tiny_folder):
    return FinCAD.from_pretrained(tiny_folder, device="cpu")


@pytest.fixture(scope="session")
def planted_folder(tmp_path_factory):
    return planted.train_planted(tmp_path_factory.mktemp("models") / "planted")


@pytest.fixture(scope="session")
def planted_prices(tmp_path_factory):
    """Prices that move 10% in each memorised quarter, the way that the model remembers."""
    days = pd.bdate_range("2008-03-01", "2013-05-31", name="date")
    closes = pd.DataFrame(100.0, index=days, columns=planted.TICKERS)
    for (ticker, date), up in planted.OUTCOMES.items():
        closes.loc[pd.Timestamp(date) + pd.Timedelta(days=30) :, ticker] *= 1.1 if up else 0.9
    path = tmp_path_factory.mktemp("prices") / "panel.csv"
    closes.to_csv(path)
    return path
