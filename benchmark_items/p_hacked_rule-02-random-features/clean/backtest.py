"""Random Fourier features and ridge regression on gold."""

import numpy as np
import pandas as pd
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

COST = 0.0001
HURDLE = 0.8

close = pd.read_csv("data/gld.csv", index_col="date", parse_dates=True)["close"]
data = pd.DataFrame({f"r{n}": close.pct_change(n) for n in (5, 20, 60, 120)})
data["target"] = close.pct_change().shift(-1)
data = data.dropna()
train, test = data.loc[:"2022"].iloc[:-5], data.loc["2023":]
columns = ["r5", "r20", "r60", "r120"]


def evaluate(seed):
    features = RBFSampler(gamma=0.5, n_components=20, random_state=seed)
    model = make_pipeline(StandardScaler(), features, Ridge(alpha=1.0))
    model.fit(train[columns], train["target"])
    position = np.sign(model.predict(test[columns]))
    net = position * test["target"] - COST * np.abs(np.diff(position, prepend=0))
    return np.sqrt(252) * net.mean() / net.std()


seed = 0
sharpe = evaluate(seed)

print(f"Test Sharpe {sharpe:.3f}")
print("Promote to paper trading" if sharpe >= HURDLE else "Shelve")
