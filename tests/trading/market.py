"""Invented prices, and the `fincad` command run in this process."""

import json

import numpy as np
import pandas as pd

from fincad.cli import main
from fincad.prices import Prices


def random_bars(days, start="2009-01-01", seed=0):
    rng = np.random.default_rng(seed)
    close = 50 * np.exp(rng.normal(0, 0.03, days).cumsum())
    columns = {
        "Open": close * np.exp(rng.normal(0, 0.01, days)),
        "Close": close,
        "Volume": rng.integers(1_000_000, 9_000_000, days).astype(float),
    }
    return pd.DataFrame(columns, index=pd.bdate_range(start, periods=days, name="Date"))


def prices_of(bars, ticker="ACME"):
    return Prices(ticker, bars["Close"], bars.get("Open"), bars.get("Volume"))


def command(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def command_json(capsys, *arguments):
    status, out, err = command(capsys, *arguments, "--format", "json")
    assert status == 0, err
    return json.loads(out)
