"""Economic series on the trading calendar."""

import pandas as pd


def load_survey(path):
    """Readings indexed by the day on which they were published."""
    table = pd.read_csv(path, parse_dates=["released"])
    return table.set_index("released")["pmi"].sort_index()


def on_calendar(series, sessions):
    combined = series.reindex(series.index.union(sessions))
    return combined.interpolate(method="time").reindex(sessions)
