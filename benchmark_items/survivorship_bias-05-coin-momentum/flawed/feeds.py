"""Daily exchange archives: one file for every coin ever listed, ending at its last trade."""

from pathlib import Path

import pandas as pd


def usable(bars, until):
    return not bars.empty and until - bars.index.max() <= pd.Timedelta(days=3)


def load_closes(folder, until):
    closes = {}
    for path in sorted(Path(folder).glob("*.csv")):
        bars = pd.read_csv(path, index_col="date", parse_dates=True)
        if usable(bars, until):
            closes[path.stem] = bars.loc[:until, "close"]
    return pd.DataFrame(closes).sort_index()
