"""An altered copy, read back as a script would read it, has the same past and the chosen move."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from pytest_backtest_audit.causality.steering import Course
from pytest_backtest_audit.proof.data.market import Market
from tests.proof.scripts import bars

PRICES = bars(120)
FLAT = PRICES.reset_index()
BAR = 70


def save_database(path):
    with closing(sqlite3.connect(path)) as database:
        FLAT.to_sql("daily bars", database, index=False)


def load_database(path):
    with closing(sqlite3.connect(path)) as database:
        return pd.read_sql('select * from "daily bars"', database)


def save_for_nasdaq(path):
    money = PRICES.drop(columns="Volume").map(" ${:.4f}".format)
    money[::-1].to_csv(path, date_format="%m/%d/%Y")


def save_for_europe(path):
    table = PRICES.to_csv(sep=";", decimal=",", date_format="%d/%m/%Y", lineterminator="\r\n")
    path.write_bytes(f"Börse\r\n\r\n{table}\r\n".encode("cp1252"))


FORMATS = {
    "plain.csv": (PRICES.to_csv, pd.read_csv),
    "packed.csv.gz": (PRICES.to_csv, pd.read_csv),
    "packed.zip": (PRICES.to_csv, pd.read_csv),
    "marked.csv": (lambda p: PRICES.to_csv(p, encoding="utf-8-sig"), pd.read_csv),
    "zoned.csv": (PRICES.tz_localize("America/New_York").to_csv, pd.read_csv),
    "three-headers.csv": (
        pd.concat({"X": PRICES}, axis=1, names=["Ticker", "Price"]).swaplevel(axis=1).to_csv,
        lambda p: pd.read_csv(p, skiprows=[1, 2]),
    ),
    "newest-first.csv": (
        save_for_nasdaq,
        lambda p: pd.read_csv(p, index_col=0)[::-1].map(lambda cell: float(cell.strip(" $"))),
    ),
    "semicolons.csv": (
        save_for_europe,
        lambda p: pd.read_csv(p, sep=";", decimal=",", skiprows=2, encoding="cp1252"),
    ),
    "serial-dates.csv": (
        PRICES.set_axis((PRICES.index - pd.Timestamp("1899-12-30")).days)
        .rename_axis("Date")
        .to_csv,
        pd.read_csv,
    ),
    "prices.parquet": (PRICES.to_parquet, pd.read_parquet),
    "prices.feather": (FLAT.to_feather, pd.read_feather),
    "prices.pkl": (lambda p: pd.to_pickle({"X": PRICES}, p), lambda p: pd.read_pickle(p)["X"]),
    "prices.xlsx": (PRICES.to_excel, pd.read_excel),
    "prices.db": (save_database, load_database),
    "prices.json": (lambda p: FLAT.to_json(p, orient="records", date_format="iso"), pd.read_json),
}


def altered(path, course):
    market = Market([path], (), str)
    (folder := path.parent / f"copy {course.seed}").mkdir()
    return market, market.write(course, folder)[str(path)]


@pytest.mark.parametrize("name", FORMATS)
def test_each_format(tmp_path, name):
    save, load = FORMATS[name]
    save(tmp_path / name)
    market, copy = altered(tmp_path / name, Course(1, BAR, move=-1))
    table = load(copy)
    closes, real = table["Close"].to_numpy(), PRICES["Close"].to_numpy()
    assert (market.when(BAR), market.doubts) == (f"{PRICES.index[BAR]:%Y-%m-%d}", [])
    assert closes[:BAR] == pytest.approx(real[:BAR], rel=1e-12)
    assert closes[BAR] / closes[BAR - 1] == pytest.approx(0.88)
    assert table["Open"].iloc[BAR] == pytest.approx(closes[BAR - 1])
    assert not np.isclose(closes[BAR:], real[BAR:]).any()
    assert (table["High"] >= table[["Open", "Close"]].max(axis=1) * (1 - 1e-9)).all()


def test_a_column_of_returns_goes_on_agreeing_with_its_prices(tmp_path):
    PRICES.assign(change=PRICES["Close"].pct_change() * 100).to_csv(tmp_path / "prices.csv")
    table = pd.read_csv(altered(tmp_path / "prices.csv", Course(0))[1])[1:]
    assert table["change"][1:].to_numpy() == pytest.approx(table["Close"].pct_change()[1:] * 100)


def test_half_of_a_panel_moves_the_other_way(tmp_path):
    closes = pd.DataFrame({name: bars(120, seed)["Close"] for seed, name in enumerate("ABCD")})
    closes.rename_axis(columns="ticker").stack().rename("close").to_csv(tmp_path / "panel.csv")
    copy = altered(tmp_path / "panel.csv", Course(1, BAR, move=1, split=3))[1]
    moves = pd.read_csv(copy).pivot(index="Date", columns="ticker")["close"].pct_change()
    assert sorted(moves.iloc[BAR]) == pytest.approx([-0.12, -0.12, 0.12, 0.12])


@pytest.mark.parametrize("name", ["with prices", "alone"])
def test_signals_that_were_saved_are_a_doubt(tmp_path, name):
    signal = (PRICES["Close"].diff() > 0).astype(int)
    saved = PRICES.assign(signal=signal) if name == "with prices" else signal.rename("x")
    PRICES.to_csv(tmp_path / "prices.csv")
    saved.to_csv(tmp_path / "saved.csv")
    (doubt,) = Market(sorted(tmp_path.iterdir()), (), lambda path: path.name).doubts
    assert doubt.startswith("saved.csv")


def test_one_bad_cell_does_not_spare_its_column(tmp_path):
    text = PRICES.to_csv().replace(str(PRICES["Open"].iloc[0]), "#REF!", 1)
    (tmp_path / "prices.csv").write_text(text)
    opens = pd.read_csv(altered(tmp_path / "prices.csv", Course(1, BAR, move=1))[1])["Open"]
    assert opens[0] == "#REF!"
    assert float(opens[BAR + 1]) == pytest.approx(1.12 * PRICES["Close"].iloc[BAR - 1], rel=1e-3)
