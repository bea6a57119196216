"""Predict whether the next month is up, from recent returns."""

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold, cross_val_score

HORIZON = 20

close = pd.read_csv("prices.csv", index_col="date", parse_dates=True)["close"]
table = pd.DataFrame({f"past_{days}": close.pct_change(days) for days in (20, 60, 120)})
table["ahead"] = close.shift(-HORIZON) / close - 1
table = table.dropna()

features, rises = table.drop(columns="ahead"), table["ahead"] > 0
folds = KFold(5, shuffle=True, random_state=0)
scores = cross_val_score(RandomForestClassifier(30, random_state=0), features, rises, cv=folds)
print(f"Hit rate: {scores.mean():.0%}")
