import pandas as pd
close = pd.read_csv("corn.csv")["close"]
signal = close.shift(-1) > close
position = signal.shift(1)
pnl = position * close.pct_change()
print(pnl.sum())
