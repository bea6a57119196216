"""Trend forecasts on a common scale: 10 is an average conviction and 20 the most allowed."""

AVERAGE = 10.0
CAP = 20.0


def crossover(close, fast):
    gap = close.ewm(span=fast).mean() - close.ewm(span=4 * fast).mean()
    return gap / close.diff().ewm(span=36, min_periods=36).std()


def rescale(raw):
    size = raw.abs()
    scalar = AVERAGE / size.expanding().mean()
    return (raw * scalar).clip(-CAP, CAP)


def combined(close, speeds=(8, 16, 32)):
    return sum(rescale(crossover(close, fast)) for fast in speeds) / len(speeds)
