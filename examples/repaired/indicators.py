def zscore(series):
    """How far each value stands from the usual level, in standard deviations."""
    past = series.rolling(250)
    return (series - past.mean()) / past.std()
