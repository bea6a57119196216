"""Nearest-neighbour forecasts of the next day's move in crude oil."""

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

COST = 0.0004
GAP = 5

bars = pd.read_csv("data/crude.csv", index_col="date", parse_dates=True)
returns = bars["close"].pct_change()

frame = pd.DataFrame(index=bars.index)
frame["week"] = bars["close"].pct_change(5)
frame["trend"] = bars["close"] / bars["close"].rolling(100).mean() - 1
frame["volatility"] = returns.rolling(20).std()
frame["turnover"] = (bars["volume"] * bars["close"]).rolling(5).mean()
frame["target"] = returns.shift(-1)
frame = frame.dropna()

columns = ["week", "trend", "volatility", "turnover"]
cut = int(len(frame) * 0.7)
train, test = frame.iloc[: cut - GAP], frame.iloc[cut:]

scaler = StandardScaler().fit(train[columns])
model = KNeighborsRegressor(n_neighbors=40)
model.fit(scaler.transform(train[columns]), train["target"])

position = np.sign(model.predict(scaler.transform(test[columns])))
net = position * test["target"] - COST * np.abs(np.diff(position, prepend=0))
print(f"Hit rate {(position == np.sign(test['target'])).mean():.2%}")
print(f"Sharpe   {np.sqrt(252) * net.mean() / net.std():.3f}")
