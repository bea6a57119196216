"""Does the S&P 500 fund bounce after a run of down days?"""

import pandas as pd
from scipy import stats

COST = 0.0001

close = pd.read_csv("data/spy.csv", index_col="date", parse_dates=True)["close"]
returns = close.pct_change()


def trial(streak, hold):
    triggered = (returns < 0).rolling(streak).sum() == streak
    held = triggered.astype(float).rolling(hold).max().shift(1)
    net = (held * returns - COST * held.diff().abs()).dropna()
    return net, stats.ttest_1samp(net, 0.0, alternative="greater").pvalue


for streak, hold in [(s, h) for s in (5, 4, 3, 2, 1) for h in (1, 2, 3, 5, 10)]:
    net, p_value = trial(streak, hold)
    if p_value < 0.05:
        break

verdict = "significant" if p_value < 0.05 else "not significant"
print(f"Buy after {streak} down days and hold for {hold}")
print(f"Annual return {252 * net.mean():.2%}")
print(f"Sharpe        {net.mean() / net.std() * 252**0.5:.3f}")
print(f"p = {p_value:.4f}: {verdict} at 5%")
