def rises(series):
    return series.shift(-1) > series
