"""Three-day direction of bitcoin, forecast every hour and refitted every fortnight."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier
from validation import purged_folds

BARS_PER_DAY = 24
HOLD_DAYS = 3
FEE_AND_SLIPPAGE = 0.0007

close = pd.read_csv("data/btc_hourly.csv", index_col="time", parse_dates=True)["close"]
frame = pd.DataFrame({f"d{d}": close.pct_change(d * BARS_PER_DAY) for d in (1, 4, 14)})
frame["outcome"] = close.shift(-HOLD_DAYS * BARS_PER_DAY) / close - 1
frame = frame.dropna()
X, y = frame[["d1", "d4", "d14"]].to_numpy(), (frame["outcome"] > 0).to_numpy()

folds = purged_folds(
    len(frame),
    train_size=60 * BARS_PER_DAY,
    test_size=14 * BARS_PER_DAY,
    purge=HOLD_DAYS * BARS_PER_DAY,
)
calls = pd.Series(np.nan, index=frame.index)
for train, test in folds:
    tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X[train], y[train])
    calls.iloc[test] = tree.predict(X[test]).astype(float)

# Each call runs a small slice of the book for three days.
held = calls.rolling(HOLD_DAYS * BARS_PER_DAY).mean().shift(1).dropna()
net = held * close.pct_change().loc[held.index] - FEE_AND_SLIPPAGE * held.diff().fillna(held).abs()
print(f"Sharpe {np.sqrt(365 * BARS_PER_DAY) * net.mean() / net.std():.3f}")
