import pandas as pd
close = pd.read_csv("prices.csv")["close"]
signal = close.shift(-1) > close
pnl = signal.shift(1) * close.pct_change()
