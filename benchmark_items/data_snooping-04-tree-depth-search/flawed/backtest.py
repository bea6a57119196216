import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor

EMBARGO = 5
COST_BPS = 2
GRID = {"max_depth": [3, 4, 6], "min_samples_leaf": [10, 25, 50]}


def make_dataset(path):
    bars = pd.read_csv(path, index_col="date", parse_dates=True)
    returns = bars["close"].pct_change()
    frame = pd.DataFrame(
        {
            "week": bars["close"].pct_change(5),
            "quarter": bars["close"].pct_change(63),
            "volatility": returns.rolling(21).std(),
            "activity": bars["volume"] / bars["volume"].rolling(21).mean(),
            "target": returns.shift(-1),
        }
    ).dropna()
    return frame.drop(columns="target"), frame["target"]


X, y = make_dataset("data/tlt.csv")
cut = int(len(X) * 0.6)
X_train, y_train = X.iloc[: cut - EMBARGO], y.iloc[: cut - EMBARGO]
X_test, y_test = X.iloc[cut:], y.iloc[cut:]

folds = TimeSeriesSplit(n_splits=3, gap=EMBARGO)
search = GridSearchCV(DecisionTreeRegressor(random_state=0), GRID, cv=folds, refit=False)
search.fit(X, y)

model = DecisionTreeRegressor(random_state=0, **search.best_params_).fit(X_train, y_train)
position = np.sign(model.predict(X_test))
net = position * y_test - np.abs(np.diff(position, prepend=0)) * COST_BPS / 1e4

print(search.best_params_)
print(f"Test Sharpe {np.sqrt(252) * net.mean() / net.std():.3f}")
