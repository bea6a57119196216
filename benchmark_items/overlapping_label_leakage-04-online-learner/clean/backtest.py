"""Recursive least squares on EUR/USD, updated every day."""

import numpy as np
import pandas as pd

HORIZON = 10
WARM_UP = 250
COST = 0.0001


class RecursiveLeastSquares:
    def __init__(self, size, memory=0.99):
        self.beta = np.zeros(size)
        self.precision = np.eye(size) * 100.0
        self.memory = memory

    def learn(self, x, y):
        gain = self.precision @ x / (self.memory + x @ self.precision @ x)
        self.beta = self.beta + gain * (y - x @ self.beta)
        self.precision = (self.precision - np.outer(gain, x @ self.precision)) / self.memory

    def predict(self, x):
        return x @ self.beta


price = np.log(pd.read_csv("data/eurusd.csv")["close"])
X = np.column_stack([price.diff(n).fillna(0.0) for n in (5, 20, 60)])
labels = (price.shift(-HORIZON) - price).to_numpy()

model = RecursiveLeastSquares(X.shape[1])
side = np.zeros(len(price))
for t in range(HORIZON, len(price) - HORIZON):
    newest = t - HORIZON
    model.learn(X[newest], labels[newest])
    if t >= WARM_UP:
        side[t] = np.sign(model.predict(X[t]))

held = pd.Series(side).shift(1)
net = (held * price.diff() - COST * held.diff().abs()).iloc[WARM_UP:]
print(f"Sharpe {np.sqrt(252) * net.mean() / net.std():.3f}")
