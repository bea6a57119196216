import pandas as pd
close = pd.read_csv("gold.csv")["close"]
signal = close > close.shift(1)
position = signal.shift(1)
pnl = position * close.pct_change()
print(pnl.sum())
