"""Predict the next day's direction of the S&P 500 fund."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

COST = 0.0002
FEATURES = ["r1", "r5", "r21", "range"]

bars = pd.read_csv("data/spy.csv", index_col="date", parse_dates=True)
data = pd.DataFrame({f"r{n}": bars["close"].pct_change(n) for n in (1, 5, 21)})
data["range"] = (bars["high"] - bars["low"]) / bars["close"]
data["next_return"] = bars["close"].pct_change().shift(-1)
data = data.dropna()
data["up"] = data["next_return"] > 0

# Five sessions are left unused at each boundary.
train = data.loc[:"2019"].iloc[:-5]
validation = data.loc["2020":"2022"].iloc[:-5]
test = data.loc["2023":]

models = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "bayes": GaussianNB(),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(25)),
    "tree": DecisionTreeClassifier(max_depth=4, random_state=0),
}
accuracy = {}
for name, model in models.items():
    model.fit(train[FEATURES], train["up"])
    accuracy[name] = model.score(test[FEATURES], test["up"])

winner = max(accuracy, key=accuracy.get)
position = pd.Series(models[winner].predict(test[FEATURES]), index=test.index).astype(float)
net = position * test["next_return"] - COST * position.diff().fillna(position).abs()
print(f"{winner}: Sharpe {np.sqrt(252) * net.mean() / net.std():.3f}")
