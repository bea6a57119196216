"""Hold the stock while it stands above its price of a quarter ago."""

from common import SETTINGS, load_bars, report
from indicators import change

settings = SETTINGS["momentum"]
close = load_bars()["close"]
strong = change(close, settings["lookback"]) > 0
report(strong.astype(float).shift(settings["lag"]), close)
