from helpers import rises
import pandas as pd
close = pd.read_csv("prices.csv")["close"]
signal = rises(close)
pnl = signal.shift(1) * close.pct_change()
