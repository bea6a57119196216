"""The settings, prices and accounting that the strategies share."""

from pathlib import Path

import pandas as pd
import yaml

HERE = Path(__file__).parent
SETTINGS = yaml.safe_load((HERE / "settings.yaml").read_text())
COST = SETTINGS["cost_bps"] / 10_000


def load_bars():
    return pd.read_csv(HERE / SETTINGS["prices"], index_col="date", parse_dates=True)


def report(position, close):
    pnl = position * close.pct_change() - position.diff().abs() * COST
    print(f"Sharpe ratio: {pnl.mean() / pnl.std() * 252**0.5:.2f}")
