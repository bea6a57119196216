import numpy as np
import pandas as pd
from playbook import rule_for

COST = 0.0004
WARM_UP = 120

bars = pd.read_csv("data/crude.csv", parse_dates=["date"])
bars["move"] = bars["close"].pct_change()
bars["volatility"] = bars["move"].rolling(40).std() * np.sqrt(252)
closes = bars["close"].to_numpy()

targets = np.zeros(len(bars))
for day in bars.iloc[WARM_UP:].itertuples():
    rule = rule_for(day)
    direction = np.sign(day.close - closes[day.Index - rule.lookback])
    targets[day.Index] = rule.sign * direction * min(1.0, 0.20 / day.volatility)

held = pd.Series(targets).shift(1)
net = (held * bars["move"] - COST * held.diff().abs()).iloc[WARM_UP:]
print(f"Sharpe {np.sqrt(252) * net.mean() / net.std():.3f}")
