"""Sector-neutral value: long the cheapest third of each sector, short the dearest."""

import sqlite3
from contextlib import closing

import pandas as pd

# monthly:         one row a stock and month, delisting returns included
# security_master: every ticker ever issued, with its sector at listing
# quote_board:     the same fields for the tickers quoted at the last nightly load
QUERY = """
    SELECT m.date, m.ticker, m.ret, m.book_to_price, s.sector
    FROM monthly AS m
    JOIN quote_board AS s ON s.ticker = m.ticker
    ORDER BY m.date, m.ticker
"""
TRADING_COST = 0.0010
MONTHLY_BORROW = 0.0005

with closing(sqlite3.connect("data/equities.db")) as connection:
    panel = pd.read_sql(QUERY, connection, parse_dates=["date"])

# book_to_price uses the latest accounts published by each date.
rank = panel.groupby(["date", "sector"])["book_to_price"].rank(pct=True)
panel["side"] = (rank > 2 / 3).astype(int) - (rank <= 1 / 3).astype(int)

sides = panel.pivot(index="date", columns="ticker", values="side").fillna(0)
returns = panel.pivot(index="date", columns="ticker", values="ret")
held = sides.div(sides.abs().sum(axis=1), axis=0).shift(1).fillna(0.0)

trading = TRADING_COST * held.diff().abs().sum(axis=1)
borrow = MONTHLY_BORROW * held.clip(upper=0).abs().sum(axis=1)
net = (held * returns).sum(axis=1) - trading - borrow
print(f"Mean month {net.mean():.3%}  Sharpe {net.mean() / net.std() * 12**0.5:.3f}")
