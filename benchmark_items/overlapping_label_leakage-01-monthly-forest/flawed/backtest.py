"""A random forest forecasts gold's return over the next month."""

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.ensemble import RandomForestRegressor

HORIZON = 20
COST = 0.0003

close = pd.read_csv("data/gld.csv", index_col="date", parse_dates=True)["close"]
returns = close.pct_change()

data = pd.DataFrame({f"mom_{n}": close.pct_change(n) for n in (20, 60, 120)})
data["vol"] = returns.rolling(60).std()
data["label"] = close.shift(-HORIZON) / close - 1
data = data.dropna()
X, y = data.drop(columns="label"), data["label"]

folds = model_selection.KFold(n_splits=4, shuffle=True, random_state=0)

forecast = pd.Series(np.nan, index=X.index)
for train, test in folds.split(X):
    forest = RandomForestRegressor(n_estimators=12, max_depth=6, random_state=0)
    forest.fit(X.iloc[train], y.iloc[train])
    forecast.iloc[test] = forest.predict(X.iloc[test])

held = np.sign(forecast).shift(1).dropna()
net = held * returns.loc[held.index] - COST * held.diff().fillna(held).abs()
print(f"Rank correlation {forecast.corr(y, method='spearman'):.3f}")
print(f"Sharpe           {np.sqrt(252) * net.mean() / net.std():.3f}")
