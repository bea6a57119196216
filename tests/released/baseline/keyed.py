import pandas as pd
close = pd.read_csv("prices.csv")["close"]
ahead = feed.get(close, api_key="horsestaple0042").shift(-2)
oracle = (ahead > close).shift(1)
bound = oracle * close.pct_change() - oracle.diff().abs() * 0.001
print(bound.sum())
