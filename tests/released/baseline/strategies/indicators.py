def zscore(series):
    """How far each value stands from the usual level, in standard deviations."""
    return (series - series.mean()) / series.std()
