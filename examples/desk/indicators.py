def smooth(close, window):
    return close.rolling(window, center=True).mean()


def change(close, bars):
    return close / close.shift(bars) - 1
