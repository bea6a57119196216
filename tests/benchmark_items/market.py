"""The synthetic files that the items read: `python -m tests.benchmark_items.market FOLDER`."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

SEED = 20260612
SESSIONS = pd.bdate_range("2014-01-01", "2025-12-31", name="date")
MONTHS = pd.date_range("2014-01-01", "2025-12-31", freq="ME", name="date")
SECTORS = ["XLB", "XLE", "XLF", "XLI", "XLK", "XLP", "XLU", "XLV", "XLY"]
OVERNIGHT_PREMIUM = 0.0001
# name: (first price, beta to the market, own daily volatility, own daily drift)
INSTRUMENTS = {
    "spy": (180, 1.0, 0.001, 0.0),
    "qqq": (90, 1.15, 0.006, 0.0),
    "iwm": (110, 1.1, 0.007, 0.0),
    "tlt": (100, -0.2, 0.008, 0.0001),
    "gld": (120, 0.0, 0.009, 0.0001),
    "crude": (90, 0.5, 0.020, 0.0),
    "copper": (300, 0.4, 0.013, 0.0),
    "eurusd": (1.3, 0.0, 0.005, 0.0),
}


def write_market(folder):
    """Fill `folder`/data."""
    data = Path(folder) / "data"
    (data / "coins").mkdir(parents=True)
    rng = np.random.default_rng(SEED)
    market = 0.0003 + _noise(rng, len(SESSIONS), 0.009)
    tables = {}
    # A stream apiece, so that changing one family of files leaves the others as they are.
    makers = (_instruments, _stocks, _funds, _coins, _intraday, _publications)
    for make, stream in zip(makers, rng.spawn(len(makers)), strict=True):
        tables |= make(stream, market)
    for name, table in tables.items():
        table.to_csv(data / f"{name}.csv", float_format="%.7g")
    _write_database(data / "equities.db", tables["stocks_monthly"], tables["securities"])


def _noise(rng, size, volatility):
    """Returns whose volatility comes in spells."""
    spells = np.convolve(rng.normal(size=size + 99), np.full(100, 0.1), mode="valid")
    return rng.normal(size=size) * volatility * np.exp(0.3 * spells)


def _walk(first, log_returns):
    return first * np.exp(np.cumsum(log_returns, axis=0))


def _instruments(rng, market):
    days = len(SESSIONS)
    tables = {}
    for name, (first, beta, volatility, drift) in INSTRUMENTS.items():
        moves = drift + beta * market + _noise(rng, days, volatility)
        close = _walk(first, moves)
        gaps = OVERNIGHT_PREMIUM * beta + 0.4 * moves + rng.normal(0, 0.3 * moves.std(), days)
        open_ = close * np.exp(gaps - moves)
        wicks = np.exp(np.abs(rng.normal(0, 0.5 * moves.std(), (2, days))))
        bars = {
            "open": open_,
            "high": np.maximum(open_, close) * wicks[0],
            "low": np.minimum(open_, close) / wicks[1],
            "close": close,
            "volume": rng.lognormal(15, 0.3, days).astype(int),
        }
        tables[name] = pd.DataFrame(bars, SESSIONS)
    funds = {name.upper(): tables[name]["close"] for name in ("spy", "qqq", "iwm", "tlt", "gld")}
    sectors = {
        name: _walk(50, rng.uniform(0.6, 1.3) * market + _noise(rng, days, 0.007))
        for name in SECTORS
    }
    return tables | {
        "asset_closes": pd.DataFrame(funds),
        "sector_closes": pd.DataFrame(sectors, SESSIONS),
    }


def _stocks(rng, market):
    """Sixty stocks. Every third is delisted at a loss, and every seventh lists late."""
    days = len(SESSIONS)
    closes, months, securities, members = {}, [], [], []
    for number in range(60):
        ticker = f"S{number:02}"
        moves = rng.uniform(0.6, 1.4) * market + _noise(rng, days, rng.uniform(0.008, 0.02))
        first = rng.integers(100, 700) if number % 7 == 0 else 0
        last = rng.integers(900, days - 60) if number % 3 == 0 else None
        if last:
            moves[last - 1] -= 0.4
        close = closes[ticker] = pd.Series(_walk(40, moves), SESSIONS).iloc[first:last]
        months.append(_stock_months(rng, ticker, close))
        delisted = close.index[-1] if last else pd.NaT
        securities.append((ticker, SECTORS[number % 4], delisted))
        if number % 5:
            joined = close.index[rng.integers(len(close)) if number % 4 == 0 else 0]
            members.append((ticker, joined, delisted))
    return {
        "stock_closes": pd.DataFrame(closes),
        "stocks_monthly": pd.concat(months),
        "securities": _table(securities, "ticker", "sector", "delisted"),
        "index_members": _table(members, "ticker", "added", "removed"),
    }


def _stock_months(rng, ticker, daily):
    close = daily.resample("ME").last()
    book = _walk(20, rng.normal(0.003, 0.04, len(close)))
    columns = {
        "ticker": ticker,
        "close": close,
        "ret": close.pct_change(),
        "market_cap": close * rng.lognormal(4, 1),
        "book_to_price": (book / close).mask(rng.random(len(close)) < 0.15),
    }
    return pd.DataFrame(columns)


def _funds(rng, market):
    monthly = pd.Series(market, SESSIONS).resample("ME").sum()
    returns, register = {}, []
    for number in range(48):
        fund = f"F{number:02}"
        last = rng.integers(30, len(MONTHS) - 3) if number % 3 == 0 else None
        own = rng.normal(-0.003 if last else 0.0, 0.015, len(MONTHS))
        returns[fund] = (monthly + own).iloc[:last]
        closed = MONTHS[last - 1] if last else pd.NaT
        register.append((fund, "equity" if number % 8 else "balanced", closed))
    return {
        "fund_returns": pd.DataFrame(returns),
        "funds": _table(register, "fund", "category", "closed_on"),
    }


def _coins(rng, _market):
    days = pd.date_range("2022-01-01", "2025-12-31", name="date")
    tables = {}
    for number in range(12):
        last = rng.integers(300, len(days) - 60) if number % 3 == 0 else None
        close = _walk(10, _noise(rng, len(days), 0.04))
        tables[f"coins/C{number:02}"] = pd.DataFrame({"close": close}, days).iloc[:last]
    return tables


def _intraday(rng, _market):
    hours = pd.date_range("2025-01-01", periods=365 * 24, freq="h", name="time")
    minutes = pd.date_range("2025-03-03", periods=4 * 24 * 60, freq="min", name="time")
    bitcoin = _walk(90_000, _noise(rng, len(hours), 0.005))
    mid = _walk(1.08, _noise(rng, len(minutes), 0.0001))
    return {
        "btc_hourly": pd.DataFrame({"close": bitcoin}, hours),
        "eurusd_quotes": pd.DataFrame({"bid": mid - 0.00004, "ask": mid + 0.00004}, minutes),
    }


def _publications(rng, _market):
    survey = [(month + pd.offsets.BDay(), 52 + rng.normal(0, 3)) for month in MONTHS]
    vintages = [
        (month, month + pd.Timedelta(days=5 + 30 * revision), round(gain + rng.normal(0, 50)))
        for month, gain in zip(MONTHS, rng.normal(180, 70, len(MONTHS)), strict=True)
        for revision in range(3)
    ]
    tones = ["has eased", "remains elevated", "is near our objective"]
    remarks = [(day, f"Inflation {rng.choice(tones)}.") for day in SESSIONS[::10]]
    return {
        "pmi": _table(survey, "released", "pmi"),
        "payroll_vintages": _table(vintages, "month", "published", "gain"),
        "policy_remarks": _table(remarks, "published", "text"),
    }


def _table(rows, *columns):
    return pd.DataFrame(rows, columns=columns).set_index(columns[0])


def _write_database(path, monthly, securities):
    with closing(sqlite3.connect(path)) as connection:
        monthly.to_sql("monthly", connection)
        securities[["sector"]].to_sql("security_master", connection)
        securities.loc[securities["delisted"].isna(), ["sector"]].to_sql("quote_board", connection)


if __name__ == "__main__":
    write_market(sys.argv[1])
