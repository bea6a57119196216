import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

HORIZON = 60
TRAINING_DAYS = 500
COST = 0.0002
FEATURES = ["month", "half_year", "drawdown"]


def build(close):
    table = pd.DataFrame(
        {
            "month": close.pct_change(21),
            "half_year": close.pct_change(126),
            "drawdown": close / close.rolling(252).max() - 1,
            "label": close.pct_change(HORIZON).shift(-HORIZON),
        }
    )
    return table.dropna()


def walk_forward(table, step=63):
    forecasts = []
    for start in range(TRAINING_DAYS, len(table), step):
        train = table.iloc[start - TRAINING_DAYS : start - HORIZON]
        test = table.iloc[start : start + step]
        model = make_pipeline(StandardScaler(), Ridge(alpha=10.0))
        model.fit(train[FEATURES].to_numpy(), train["label"])
        forecasts.append(pd.Series(model.predict(test[FEATURES].to_numpy()), index=test.index))
    return pd.concat(forecasts)


if __name__ == "__main__":
    close = pd.read_csv("data/tlt.csv", index_col="date", parse_dates=True)["close"]
    held = (walk_forward(build(close)) > 0).astype(float).shift(1).fillna(0.0)
    net = held * close.pct_change().loc[held.index] - COST * held.diff().abs()
    print(f"Sharpe {np.sqrt(252) * net.mean() / net.std():.3f} over {net.count()} days")
