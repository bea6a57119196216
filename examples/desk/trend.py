"""Hold the stock while its average price is rising."""

from common import SETTINGS, load_bars, report
from indicators import smooth

close = load_bars()["close"]
rising = smooth(close, SETTINGS["trend"]["window"]).diff() > 0
report(rising.astype(float).shift(1), close)
